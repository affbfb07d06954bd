import os
import re
import shlex

import pytest

from git_agent_wt.cli.root import find, root
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.verbs import VERBS
from tests.scratch import REMOTE, UNTIL_GO, git_shim, without_progress

WORKTREE = """
name path branch base target state owner group port created command exit_code changes behind landed
conflicts title agent activity git_dir common_dir attention ours test target_conflicts pushed bytes
wiped why conflicts_with tests fix_rounds fix_tokens fix_cost_usd pull_request removal
paused delivery listens left_running unpushed
"""
RUN = "worktree outcome exit_code trash_id warnings ending reason ignored landing"
ATTEMPT = """
name outcome state exit_code seconds files insertions deletions test conflicts overlaps
trash_id error agent tests attention why fix_rounds
"""
AGENT = "name prompt answer session tokens cost_usd"
RESULT = "name outcome path branch trash_id findings ignored untouched"
MERGE = "commit files target conflicts results operation name"
SNAPSHOT = "number time cause label head files left_out changed changed_count lost"
OPERATION = "id kind names time owner undone"

# Programs depend on these keys: a release may add to them, and never takes one away. They run in order.
SHAPES = [
    ("enter w", {"": "worktree", "worktree": WORKTREE, "worktree.changes": "commits files"}),
    ("run --name w --resume -- touch new", {"": RUN, "worktree": WORKTREE}),
    (
        "ask --name w --agent own hello",
        {"": RUN, "worktree.agent": AGENT, "worktree.activity": "time state label"},
    ),
    ("status w", {"": "worktree", "worktree": WORKTREE}),
    ("path w", {"": "path"}),
    (
        "list",
        {"": "worktrees others setting_up failed waiting landed cost_usd", "worktrees": WORKTREE},
    ),
    ("diff w", {"": "diff files"}),
    (
        "review w -c ::More --dry-run",
        {"": "name tests comments prompt sent", "comments": "path line text code removed"},
    ),
    (
        "check w",
        {
            "": "error findings",
            "error": "code message hint",
            "findings": "kind message paths commits processes",
        },
    ),
    ("snapshot w", {"": "name snapshot files is_new"}),
    ("timeline w", {"": "name snapshots", "snapshots": SNAPSHOT}),
    (
        "rewind w:1",
        {"": "name snapshot files paths chosen restored operation dropped_commits unignored"},
    ),
    ("commit w -m Work", {"": "commit files name operation"}),
    ("sync w", {"": "commit files conflicts name source operation"}),
    ("push w", {"": "name branch remote remote_branch commit commits files operation url opened"}),
    ("switch w", {"": "name path created"}),
    ("rename w v", {"": "worktree operation", "worktree": WORKTREE}),
    ("rename v w", {}),
    ("exit w", {"": "results", "results": RESULT}),
    ("rm w -f", {"": "results", "results": RESULT}),
    ("trash", {"": "entries", "entries": "id name reason removed expires bytes"}),
    ("restore w", {"": "worktree", "worktree": WORKTREE}),
    ("merge w", {"": MERGE, "results": RESULT}),
    ("fanout --name f -- touch other", {"": "group attempts", "attempts": ATTEMPT}),
    ("compare", {"": "attempts", "attempts": ATTEMPT}),
    ("wait f", {"": "worktrees runs landings", "worktrees": WORKTREE, "runs": RUN}),
    ("stop f", {"": "worktrees runs landings"}),
    ("logs f", {"": "log"}),
    (
        "land f --no-test --dry-run",
        {
            "": "landings target commit operation operations test_runs flaky target_fails results",
            "landings": "name outcome with why hint conflicts output fix_rounds flaky",
        },
    ),
    ("apply f", {"": MERGE}),
    ("undo", {"": "undone restored removed operation commit", "undone": OPERATION}),
    ("undo --list", {"": "operations", "operations": OPERATION}),
    ("gc", {"": "results"}),
    ("pool", {"": "size ready installations installation_bytes"}),
    ("init --inside", {"": "settings applied", "settings": "key value why"}),
    ("doctor", {"": "problems", "problems": "area severity message fix"}),
    ("install man", {"": "results", "results": "target outcome path note"}),
    ("uninstall all", {"": "results remains"}),
]


def test_the_json_keys(repo):
    repo.sh(REMOTE)
    repo.git("config", "agentwt.own.command", "cat")
    reporting = {
        name
        for name in root.list_commands(None)
        if any("--json" in each.opts for each in find(name).params)
    }
    assert {line.split()[0] for line, _ in SHAPES} == reporting
    for line, shapes in SHAPES:
        reply = repo.json(line, status=None)
        for place, keys in shapes.items():
            value = reply
            for key in filter(None, place.split(".")):
                value = value[key][0] if isinstance(value[key], list) else value[key]
            assert set(value) == set(keys.split()) | (
                set() if place else {"schema", "ok", "warnings"}
            ), line


@pytest.mark.parametrize(
    "line", ["list --bogus", "bogus", "exit w --keep --remove", "wait --timeout soon", "status"]
)
def test_misuse_is_one_json_object_too(repo, line):
    assert repo.error(line, status=2)["code"] == "usage"


def test_control_characters_are_escaped(repo):
    repo.agent(
        "printf x >'\x1b[2Jfile'; git add -A; git commit -qm '\x1b]0;title\x07'; touch '\x1b[1m'"
    )
    said = repo.sh("git agentwt list; git agentwt status w; fails git agentwt rm w 2>&1")
    assert "\x1b" not in said and "\\x1b]0;title\\x07" in said and "untracked  \\x1b[1m" in said


def test_a_closed_pipe_is_no_error_message(real):
    real.enter()
    reader, writer = os.pipe()
    os.close(reader)
    listing = real.start("list", stdout=writer)
    os.close(writer)
    assert (without_progress(listing.communicate()[1]), listing.returncode) == ("", 141)


def test_a_slow_step_is_one_line_on_a_pipe(real):
    real.wt("run --name w --detach -- sh -c", UNTIL_GO)
    waiting = real.start("wait w")
    assert waiting.stderr.readline() == "waiting for w…\n"
    real.go()
    assert waiting.communicate()[1] == ""


def test_help_fits_and_every_example_parses(real):
    daily, everything = (real.wt(line).out.splitlines() for line in ("-h", "help --all"))
    assert len(daily) < 24 and max(map(len, daily + everything)) <= 80
    assert {line.split()[0] for line in everything if line} >= set(root.list_commands(None))
    assert "--discard-others" in real.wt("help merge").out
    assert "did you mean merge?" in real.wt("marge", status=2).err
    for name in root.list_commands(None):
        find(name).make_context(name, shlex.split(VERBS[name].example), obj=Terminal())


def test_an_option_means_the_same_everywhere():
    """But for `push --pr` and `list --size`, beside `enter --pr N` and `pool --size N`."""
    meanings = {}
    for name in root.list_commands(None):
        for option in find(name).params:
            for spelling in option.opts if option.param_type_name == "option" else ():
                meanings.setdefault(spelling, set()).add(
                    "flag" if option.is_flag or option.count else option.type.name
                )
    assert [spelling for spelling, kinds in meanings.items() if len(kinds) > 1] == [
        "--pr",
        "--size",
    ]


MOST_GIT_CALLS = {
    "enter w": 7,
    "status w": 4,
    "path w": 0,
    "switch w": 0,
    "__complete rm w": 0,
    "list": 7,
    "exit w --remove": 7,
    "run -- true": 16,
    "land done --test true": 45,
    "undo": 39,
}


def test_the_number_of_git_calls(real, home):
    real.enter("other", "commit a.txt mine; touch new")
    # The background process is told apart by its directory.
    counting = git_shim(real, '[ "$PWD" = / ] || echo >>~/calls')
    counts = {}
    for line in MOST_GIT_CALLS:
        if line.startswith("land"):
            real.agent("echo edited >b.txt; touch added", "--name done")
            real.settle()
        (home / "calls").write_text("")
        real.wt(line, env=counting)
        counts[line] = len((home / "calls").read_text())
        real.settle()
    assert counts == MOST_GIT_CALLS


def test_a_launcher_that_ignores_its_children_hides_no_failure(real):
    real.enter("w", "touch new")
    launcher = (
        "import os, signal, sys; signal.signal(signal.SIGCHLD, signal.SIG_IGN); "
        "os.execvp(sys.argv[1], sys.argv[1:])"
    )
    real.run(
        "python", "-c", launcher, "git-agentwt", "land", "w", "--test", "test ! -e new", status=4
    )
    assert not (real.path / "new").exists()


def test_the_quick_commands_import_nothing_slow(real):
    real.enter()
    allowed = dict.fromkeys(["-h", "--version", "merge -h", "path w", "switch w"], {"click"})
    allowed |= {"__complete me": set(), "__complete rm w": set(), "hook agent": {"click"}}
    slow = {"click", "sh", "filelock", "mcp", "dataclasses"}
    for line, expected in allowed.items():
        said = real.wt(line, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
        assert {row.split()[-1] for row in said.splitlines()} & slow == expected, line


def test_no_command_gives_more_than_three_hints(repo):
    said = repo.wt("fanout --task 'a=touch a' --task 'b=touch b' --task c=false").err
    assert said.count("hint:") == 3 and "logs c" in said
    repo.sh("git branch feat")
    said = repo.wt("run --name feat -- sh -c 'touch new; false'", status=1).err
    assert said.count("hint:") == 3


@pytest.mark.parametrize(
    ("line", "most_modules", "spared"),
    [
        ("path w", 43, {"guard", "history", "landing", "runs", "timeline", "trash", "workspace"}),
        ("enter new", 61, {"guard", "status", "history", "landing", "runs", "timeline", "trash"}),
        ("list", 70, {"history", "landing", "runs", "timeline", "trash"}),
        ("gc", 111, {"runs", "setup"}),
        ("rm w", 77, {"changes", "landing", "runs", "timeline"}),
        ("run -- true", 122, {"landing", "setup"}),
    ],
)
def test_short_commands_load_few_modules(real, line, most_modules, spared):
    real.enter()
    said = real.wt(line, env={"PYTHONVERBOSE": "1"}).err
    ours = set(re.findall(r"(?m)^import 'git_agent_wt\.(\S+)'", said))
    assert {name.partition(".")[0] for name in ours} & spared == set()
    assert 0 < len(ours) <= most_modules


def test_the_help_of_ask_has_its_everyday_options_first(repo):
    everyday, _, rare = repo.wt("ask -h").out.partition("Less common:")
    assert "--land" in everyday and "--tasks" in everyday and "--sparse" not in everyday
    assert "--sparse" in rare and "--help" in rare and "--fix" not in rare
