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
from tests.scratch import PROJECT, executable, without_progress

PAGE = (PROJECT / "man/git-agentwt.1").read_text().replace("\\-", "-")
SECTIONS = dict(part.split("\n", 1) for part in PAGE.split("\n.SH ")[1:])
README = (PROJECT / "README.md").read_text()
DAY, _INSTALLING, OTHER_COMMANDS = re.findall(r"(?s)```sh\n(.*?)```", README)
AGENT_OF_THE_DAY = """
case $AGENTWT_NAME:$(cat) in
drop-node-6:*"Yes, drop it"*) echo dropped >node.txt ;;
drop-node-6:*) echo 'Really?' ;;
rename-signer:*"Keep the old name"*) git checkout -q main tests; echo signer >>names.txt ;;
rename-signer:*) echo sealer >names.txt; echo 'grep sealer names.txt' >tests/names.sh ;;
*) echo done >"$AGENTWT_NAME.txt" ;;
esac
[ -z "$(git status -s)" ] || echo '<commit-message>Do the task</commit-message>'
"""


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


def test_the_readmes_sessions(repo):
    def steady(text):
        return [
            re.sub(r"\b([\d.]+s|[0-9a-f]{7,8})\b", "*", line).split()
            for line in without_progress(text).splitlines()
            if line
        ]

    sessions = re.findall(r"(?s)```console\n(.*?)```", README)
    steps = re.findall(r"(?m)^\$ ((?:.*\\\n)*.*)\n((?:[^$].*\n)*)", "".join(sessions))
    assert len(steps) > 4
    for line, shown in steps:
        assert steady(repo.sh(f"exec 2>&1; {line}", status=None)) == steady(shown)


def test_the_readmes_day(repo, home):
    executable(home / "bin/claude", AGENT_OF_THE_DAY)
    executable(home / "bin/comment", 'echo "Keep the old name" | cat - "$1" >~/new; cp ~/new "$1"')
    repo.sh("""
    commit names.txt signer; commit tests/names.sh 'grep signer names.txt'
    commit TODO.md "$(printf -- '- %s\\n' 'Add docs' 'Drop Node 6' 'Rename signer')"
    git config agentwt.test 'sh tests/names.sh'
    """)
    hand_over, look, *rest = DAY.splitlines()

    def play(line):
        return repo.sh(f"export PATH=~/bin:$PATH GIT_EDITOR=comment; {line}")

    repo.wt("wait", *play(hand_over).split())
    rows = [line.split()[:2] for line in play(look).splitlines()[1:-1]]
    assert rows == [["drop-node-6", "waiting"], ["rename-signer", "waiting"]]
    play("\n".join(rest))
    assert repo.sh("cat add-docs.txt node.txt names.txt").split() == [
        "done",
        "dropped",
        "sealer",
        "signer",
    ]
    repo.wt("undo")
    assert (repo.sh("cat names.txt"), list(repo.states())) == ("signer", ["rename-signer"])


def test_the_readmes_other_commands(repo, home):
    executable(home / "bin/claude", 'echo "$AGENTWT_NAME" >a.txt')
    repo.sh("git config agentwt.test true; git agentwt init --check --yes")
    repo.sh("PATH=~/bin:$PATH\n" + OTHER_COMMANDS.replace("git agentwt ui", "git agentwt list"))
    assert repo.git("show", "main:a.txt") == "add-a-cache-2"
    assert (len(repo.states()), repo.json("pool")["ready"]) == (1, 2)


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


def test_the_demo(repo):
    played = repo.run("sh", PROJECT / "docs/demo.sh").out
    assert "Should Windows XP go too?" in played
    assert re.search(r"(?s)greet: .*not found.* failed .* landed +after 1 round of repair", played)
    before, after = (
        log.splitlines() for log in re.findall(r"(?s)\$ git log .*?\n(.*?)\n\n", played)
    )
    assert len(before) == 3 and after == before[1:]


def test_the_architecture_names_modules_that_exist():
    pages = "".join(
        (PROJECT / "docs" / name).read_text() for name in ("architecture.md", "storage.md")
    )
    named = re.findall(r"`([a-z_/]+(?:\.py|/))`", pages)
    homes = [PROJECT / "git_agent_wt", PROJECT, PROJECT / "tests", PROJECT / "tests/project"]
    modules = [name for name in named if name.endswith(".py")]
    assert len(modules) > 40
    assert [name for name in modules if not any((home / name).exists() for home in homes)] == []
