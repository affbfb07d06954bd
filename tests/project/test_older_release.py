"""The real release 1.1, run on a repository that 1.2 has used, loses nothing."""

from tests.forked import Forked
from tests.project.test_stored_state import ADDED_BY_1_2, assert_its_work_goes_on, unpack
from tests.project.test_upgrade import Installation
from tests.scratch import UNTIL_GO, eventually, picture

PRUNE = "git reflog expire --expire=now --all; git gc -q --prune=now"
# `restore` enters a worktree, and may give it another port.
MAY_CHANGE = ("activity", "state", "port")


def account(repo):
    """What 1.2 says of each worktree, their files and snapshots, and the files that only it knows."""
    listed = repo.json("list")
    assert listed["warnings"] == []
    found = {"waiting": listed["waiting"], "trash": sorted(repo.trashed())}
    for worktree in listed["worktrees"]:
        name = worktree["name"]
        found |= {f"{name} {key}": worktree[key] for key in worktree.keys() - MAY_CHANGE}
        found[f"{name} files"] = picture(repo.folder(name))
    patterns = [each for each in ADDED_BY_1_2.split() if each != "agentwt/pairs.json"]
    for pattern in [*patterns, "worktrees/*/agentwt/log"]:
        found |= {path: path.read_bytes() for path in repo.path.glob(f".git/{pattern}")}
    return found


def snapshots(repo):
    """The lines of all timelines."""
    logs = repo.state.glob("timelines/*/log")
    return {(log, line) for log in logs for line in log.read_text().splitlines()}


def test_each_of_its_commands_leaves_all_that_1_2_has_stored(home):
    repo = Forked(unpack("state-1.2.0.tar.gz", home))
    old = Installation(repo, "1.1")
    old.each("list", "gc")  # which sweeps `later`, a task that was killed in the queue
    before, earlier_snapshots = account(repo), snapshots(repo)
    landing = [each for each in repo.json("undo --list")["operations"] if "one" in each["names"]]

    def assert_nothing_is_lost():
        repo.sh(PRUNE)
        assert account(repo) == before
        assert snapshots(repo) >= earlier_snapshots

    old.each("rm -f failed held told pushed drafted editing unheard installed heir", "gc")
    repo.sh(PRUNE)
    old.each("undo", "rm -f held drafted", "gc", "restore held", "restore drafted")
    assert_nothing_is_lost()

    for name in ("low", "held", "drafted", "heir"):
        old.each(f"rename {name} other", f"rename other {name}")
    assert_nothing_is_lost()

    old.each("merge held", "merge drafted", "merge low", "gc")
    repo.sh(PRUNE)
    old.each("undo low", "undo drafted", "undo held")
    assert_nothing_is_lost()

    old.each(f"undo {landing[0]['id']}")
    assert (repo.git("log", "--format=%s"), repo.trashed()) == ("first", ["dropped"])
    old.each(f"undo {repo.json('undo --list')['operations'][0]['id']}")
    assert_nothing_is_lost()
    assert_its_work_goes_on(repo)


def test_its_gc_shrinks_what_1_2_has_just_removed(repo):
    """The fixture holds the chores of 1.2 back."""
    old = Installation(repo, "1.1")
    repo.git("config", "agentwt.own.command", "sh")
    repo.wt("ask --name w --agent own 'touch bad'")
    repo.wt("land w --test 'test ! -e bad'", status=4)
    before = account(repo)
    repo.wt("rm w -f")
    old.each("gc")
    assert list(repo.state.glob("trash/*/shrunk"))
    repo.sh(PRUNE)
    repo.wt("undo")
    assert account(repo) == before


def test_a_queue_of_1_2_outlasts_it_and_takes_its_merge_for_a_landing(repo):
    old = Installation(repo, "1.1")
    repo.git("config", "agentwt.own.command", "sh")
    repo.git("config", "agentwt.agent", "own")
    repo.agent("commit first.txt first", "--name first")
    repo.wt("ask --name asks --detach 'echo Shall I?'")
    repo.wt("ask --name next --after first --detach", f"{UNTIL_GO}; cp first.txt copy")
    repo.wt("wait asks")
    eventually(lambda: list(repo.state.glob("locks/ticket-after-*")))
    old.each("list", "gc")
    repo.sh(PRUNE)
    old.each("merge first")
    repo.go()
    repo.wt("wait next")
    assert (repo.folder("next") / "copy").read_text() == "first\n"
    assert [each["answer"] for each in repo.json("list")["waiting"]] == ["Shall I?"]
