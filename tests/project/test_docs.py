"""The manual says what the product does."""

import os
import pty
import re
import subprocess
import sys
import termios
from contextlib import suppress
from typing import get_args

import anyio

from docs import manual
from git_agent_wt import __version__
from git_agent_wt.agents.mcp_server import server
from git_agent_wt.errors import Code
from git_agent_wt.git.config import settings
from git_agent_wt.guard.findings import Kind
from tests.scratch import PROJECT, executable, without_progress

PAGE = (PROJECT / "man/git-agentwt.1").read_text().replace("\\-", "-")
SECTIONS = dict(part.split("\n", 1) for part in PAGE.split("\n.SH ")[1:])
README = (PROJECT / "README.md").read_text()
_INSTALLING, WITH_CLAUDE_W, _TRYING, OTHER_COMMANDS = re.findall(r"(?s)```sh\n(.*?)```", README)


def items(section):
    return [item.partition("\n")[::2] for item in SECTIONS[section].split(".TP\n.B ")[1:]]


def test_the_man_page_is_up_to_date():
    page = (PROJECT / "man/git-agentwt.1").read_text()
    assert manual.updated(page) == page, "run make man"


def test_the_table_of_mcp_tools_has_every_argument():
    """A verb's new option reaches its tool unless `without` names it, so this is the reminder."""
    section = (
        (PROJECT / "docs/scripting.md").read_text().partition("## MCP tools")[2].split("\n## ")[0]
    )
    rows = re.findall(r"(?m)^\| `(\w+)` \|(.*?)\|", re.sub(r"\(.*?\)", "", section))
    documented = {tool: set(re.findall(r"`(\w+)\??`", arguments)) for tool, arguments in rows}
    tools = anyio.run(server.list_tools)
    assert documented == {tool.name: set(tool.input_schema["properties"]) for tool in tools}


def test_the_man_page_has_every_setting_finding_and_error_code():
    assert {title for title, _ in items("CONFIGURATION")} == set(settings())
    assert {title for title, _ in items("THE GUARD")} == set(get_args(Kind))
    assert set(re.findall(r"(?m)^([a-z-]+)  ", SECTIONS["ERROR CODES"])) == set(get_args(Code))
    assert f'"git agentwt {__version__}"' in PAGE


def steady(text):
    """Its words, without the times and ids that differ from run to run."""
    return " ".join(re.sub(r"\b([\d.]+[sh]|[0-9a-f]{7,8})\b", "*", without_progress(text)).split())


def sessions(page):
    """Each command of the page's console blocks, with its output."""
    blocks = re.findall(r"(?s)```console\n(.*?)```", page)
    return re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", "".join(blocks))


def test_the_session_of_the_safety_page(repo):
    steps = sessions((PROJECT / "docs/safety.md").read_text())
    assert len(steps) > 4
    for line, shown in steps:
        assert steady(repo.sh(f"exec 2>&1; {line}", status=None)) == steady(shown)


def on_a_terminal(*command):
    """What the command shows on a screen of 80 columns, without colours."""
    keyboard, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    shown = b""
    with subprocess.Popen(command, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        with open(keyboard, "rb", buffering=0) as screen, suppress(OSError):
            while chunk := screen.read(4096):
                shown += chunk
    assert process.returncode == 0, shown
    return re.sub(r"\r|\x1b\[[\d;]*[mt]|\x1b\].*?\a", "", shown.decode())


def test_the_readmes_day_is_the_demos(home):
    """Rows come in the order in which the tasks ended, so each is looked for by itself."""
    played = on_a_terminal("sh", PROJECT / "docs/demo.sh")
    steps = sessions(README)
    assert len(steps) == 4
    for line, shown in steps:
        output = steady(played.partition(f"$ {line}\n")[2].partition("\n$ ")[0])
        rows = re.findall(r"(?m)^\S.*\n(?: .*\n)*", shown)
        assert [row for row in rows if steady(row) not in output] == [], output
    assert '\nRevert "Add an emoji mode"\nDrop the old currencies\n' in played


def test_the_readmes_worktree_of_another_tool(repo, home):
    """`make clients` plays this with the real Claude Code."""
    making = "git worktree add -q .claude/worktrees/$2 -b worktree-$2"
    executable(home / "bin/claude", f"{making}; echo mended >.claude/worktrees/$2/login.txt")
    repo.git("config", "agentwt.test", "test -f login.txt")
    *landing, undoing = WITH_CLAUDE_W.splitlines()
    repo.sh("PATH=~/bin:$PATH\n" + "\n".join(landing))
    assert repo.sh("cat login.txt; ls .claude/worktrees") == "mended"
    repo.sh(undoing)
    assert repo.sh("git ls-files login.txt; ls .claude/worktrees") == "login"


def test_the_readmes_other_commands(repo, home):
    executable(home / "bin/claude", 'echo "$AGENTWT_NAME" >a.txt')
    repo.sh("git config agentwt.test true; git agentwt init --check --yes")
    repo.sh("PATH=~/bin:$PATH\n" + OTHER_COMMANDS.replace("git agentwt ui", "git agentwt list"))
    assert repo.git("show", "main:a.txt") == "add-a-cache-2"
    assert len(repo.states()) == 1


def test_links_lead_somewhere():
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^#)]*)#?(.*?)\)", page.read_text()):
            text = (page.parent / (file or page.name)).read_text()
            headings = re.findall(r"(?m)^#+ (.*)", text.lower())
            anchors = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
            assert not anchor or anchor in anchors, f"{page.name} links to {file}#{anchor}"


def test_the_screenshot(repo, home):
    repo.run(sys.executable, PROJECT / "docs/screenshot.py", home / "dashboard.svg")
    drawn = (home / "dashboard.svg").read_text()
    assert "waiting" in drawn and "lru_cache" in drawn and 'url("http' not in drawn


def test_the_python_example(repo):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (PROJECT / "docs/scripting.md").read_text())
    assert repo.run(sys.executable, "-c", example).out.endswith("conflicts in ('hello.txt',)\n")


def test_the_architecture_names_modules_that_exist():
    pages = "".join(
        (PROJECT / "docs" / name).read_text() for name in ("architecture.md", "storage.md")
    )
    named = re.findall(r"`([a-z_/]+(?:\.py|/))`", pages)
    homes = [PROJECT / "git_agent_wt", PROJECT, PROJECT / "tests", PROJECT / "tests/project"]
    modules = [name for name in named if name.endswith(".py")]
    assert len(modules) > 40
    assert [name for name in modules if not any((home / name).exists() for home in homes)] == []
