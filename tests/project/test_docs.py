"""The manual says what the product does."""

import re
import sys
from typing import get_args

import anyio

from docs import manual
from git_agent_wt import __version__
from git_agent_wt.agents.mcp_server import server
from git_agent_wt.errors import Code
from git_agent_wt.git.config import settings
from git_agent_wt.guard.findings import Kind
from tests.scratch import PROJECT

PAGE = (PROJECT / "man/git-agentwt.1").read_text().replace("\\-", "-")
SECTIONS = dict(part.split("\n", 1) for part in PAGE.split("\n.SH ")[1:])


def items(section):
    return [item.partition("\n")[::2] for item in SECTIONS[section].split(".TP\n.B ")[1:]]


def test_the_man_page_is_up_to_date():
    page = (PROJECT / "man/git-agentwt.1").read_text()
    assert manual.updated(page) == page, "run make man"


def test_the_table_of_mcp_tools_has_every_argument():
    """A verb's new option reaches its tool unless `without` names it, so this is the reminder."""
    section = (
        (PROJECT / "docs/agents.md").read_text().partition("## MCP tools")[2].split("\n## ")[0]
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


def test_the_readmes_sessions(repo):
    def steady(text):
        return [
            re.sub(r"\b([\d.]+s|[0-9a-f]{7,8})\b", "*", line).split()
            for line in text.splitlines()
            if line
        ]

    sessions = re.findall(r"(?s)```console\n(.*?)```", (PROJECT / "README.md").read_text())
    steps = re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)", "".join(sessions))
    assert len(steps) > 4
    for line, shown in steps:
        assert steady(repo.sh(f"exec 2>&1; {line}", status=None)) == steady(shown)


def test_the_readmes_other_commands(repo):
    repo.sh("git config agentwt.test true")
    repo.hook("claude", 'echo "$$" >>a.txt', "../home/bin")
    blocks = re.findall(r"(?s)```sh\n(.*?)```", (PROJECT / "README.md").read_text())
    script = "".join(block for block in blocks if not block.startswith("make"))
    said = repo.sh("PATH=~/bin:$PATH\n" + script.replace("git agentwt ui", "git agentwt list"))
    assert "landed 1 of 1 on main" in said and repo.git("show", "main:a.txt") == "a"
    assert (len(repo.states()), repo.json("pool")["ready"]) == (3, 2)


def test_the_screenshot(repo, home):
    repo.run(sys.executable, PROJECT / "docs/screenshot.py", home / "dashboard.svg")
    drawn = (home / "dashboard.svg").read_text()
    assert "waiting" in drawn and "lru_cache" in drawn and 'url("http' not in drawn


def test_the_python_example(repo):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (PROJECT / "docs/agents.md").read_text())
    assert repo.run(sys.executable, "-c", example).out.endswith("conflicts in ('hello.txt',)\n")


def test_the_demo(repo):
    played = repo.run("sh", PROJECT / "docs/demo.sh").out
    assert "merged lru into main" in played and "\nAn hour of work\n" in played


def test_the_architecture_names_modules_that_exist():
    named = re.findall(r"`([a-z_/]+(?:\.py|/))`", (PROJECT / "docs/architecture.md").read_text())
    homes = [PROJECT / "git_agent_wt", PROJECT, PROJECT / "tests", PROJECT / "tests/project"]
    modules = [name for name in named if name.endswith(".py")]
    assert len(modules) > 40
    assert [name for name in modules if not any((home / name).exists() for home in homes)] == []
