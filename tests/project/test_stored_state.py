"""State that earlier versions wrote. The archives never change: every later release must open them."""

import subprocess
from pathlib import Path

import pytest

from tests.forked import Forked
from tests.scratch import Scratch, kinds

STATES = {
    "live": "active",
    "kept": "kept",
    "carried": "preserved",
    "lower": "active",
    "upper": "preserved",
    "squashed": "kept",
    "missing": "missing",
    "detached": "preserved",
    "staying": "active",
    "restoring": "active",
}


def unpack(archive, home):
    subprocess.run(
        ["tar", "-xpzf", Path(__file__).with_name(archive), "--no-same-owner"], cwd=home, check=True
    )
    return home / "repo"


@pytest.fixture
def old(home):
    """The repository that make-state-1.0.0.sh describes, before any later version has seen it."""
    return Forked(unpack("state-1.0.0.tar.gz", home))


def assert_holds_its_work(old, name):
    """The worktree has all that the script's `work` put there."""
    folder = old.folder(name)
    assert old.git("branch", "--show-current", cwd=folder) == f"worktree-{name}"
    assert old.git("log", "-1", "--format=%s", cwd=folder) == name
    assert old.git("status", "--short", cwd=folder) == f"AM {name}.edited\n?? {name}.untracked"
    assert old.git("show", f":{name}.edited", cwd=folder) == "staged"
    contents = old.sh(f"cat a.txt {name}.committed {name}.edited {name}.untracked .env", cwd=folder)
    assert contents.split() == ["a", name, "edited", "untracked", "secret"]


def test_every_worktree_and_trash_entry_is_listed(old):
    assert old.states() == STATES
    old.purge()
    assert old.states() == STATES
    reasons = {entry["name"]: entry["reason"] for entry in old.json("trash")["entries"]}
    assert reasons == {
        "shrunk": "forced",
        "whole": "forced",
        "removing": "forced",
        "failed": "failed",
    }


@pytest.mark.parametrize(("name", "port"), [("live", 20000), ("kept", 20010)])
def test_a_worktree_is_guarded_and_lands(old, name, port):
    worktree = old.json(f"status {name}")["worktree"]
    assert worktree["changes"] == {"commits": 1, "files": 3}
    assert (worktree["target"], worktree["behind"], worktree["port"]) == ("main", 1, port)
    assert old.error(f"rm {name}", status=3)["code"] == "refused"
    assert_holds_its_work(old, name)
    assert old.json(f"merge {name}")["files"] == 3
    assert old.sh(f"cat {name}.committed {name}.edited {name}.untracked").split() == [
        name,
        "edited",
        "untracked",
    ]


def test_a_carried_worktree_lands_only_its_own_work(old):
    assert old.json("merge carried --keep")["files"] == 1
    assert old.sh("cat b.txt carried.own") == "b\nown"
    assert old.sh("cat b.txt", cwd=old.folder("carried")) == "carried"


def test_a_stacked_worktree_lands_in_the_one_below(old):
    assert old.json("status upper")["worktree"]["target"] == "worktree-lower"
    assert_holds_its_work(old, "lower")
    old.wt("commit lower -m rest")
    assert old.json("merge upper")["files"] == 1
    assert (old.folder("lower") / "upper.own").read_text() == "own\n"
    assert not (old.path / "upper.own").exists()


def test_a_squashed_worktree_counts_as_landed(old):
    assert old.json("status squashed")["worktree"]["landed"] is True
    old.wt("rm squashed")
    assert not old.folder("squashed").exists()


def test_a_missing_worktree_comes_back_from_its_checkpoint(old):
    old.purge()
    old.wt("restore missing")
    folder = old.folder("missing")
    assert old.git("log", "-1", "--format=%s", cwd=folder) == "missing"
    contents = old.sh("cat missing.committed missing.edited missing.untracked", cwd=folder)
    assert contents.split() == ["missing", "edited", "untracked"]


@pytest.mark.parametrize("purged", [False, True])
@pytest.mark.parametrize("name", ["whole", "shrunk", "removing"])
def test_a_removed_worktree_is_restored(old, name, purged):
    """The removal of `removing` was interrupted after its folder had moved."""
    if purged:
        old.purge()
    old.wt(f"restore {name}")
    assert_holds_its_work(old, name)


def test_a_failed_run_is_reported_and_resumed(old):
    [run] = old.json("wait failed")["runs"]
    assert (run["outcome"], run["ending"], run["exit_code"]) == ("auto-cleaned", "failed", 7)
    assert old.wt("run --name failed --resume -- cat failed.half").out == "half\n"


def test_a_detached_run_has_its_verdict_log_and_test(old):
    [run] = old.json("wait detached")["runs"]
    assert (run["outcome"], run["ending"], run["exit_code"]) == ("preserved", "succeeded", 0)
    assert old.wt("logs detached").out.startswith("said by detached\n")
    assert old.json("compare detached")["attempts"][0]["test"] == "passed"
    assert kinds(old.json("check detached", status=3)) == {"untracked"}


def test_a_receipt_answers_for_a_run_that_left_nothing(old):
    [run] = old.json("wait receipt")["runs"]
    assert (run["outcome"], run["ending"], run["exit_code"]) == ("auto-cleaned", "succeeded", 0)
    assert run["worktree"]["command"] == ["echo", "said", "by", "receipt"]
    assert old.wt("logs receipt").out.startswith("said by receipt\n")


def test_the_spare_is_replaced(old):
    """Unpacking gives its files new inodes, so it cannot be trusted. test_upgrade.py claims one that can."""
    [spare] = old.state.glob("pool/*")
    pool = old.json("pool")
    assert (pool["size"], pool["ready"]) == (1, 0)
    folder = old.enter("new")
    assert old.sh("git status --short; cat a.txt squashed.two", cwd=folder) == "a\ntwo"
    old.settle()
    assert old.json("pool")["ready"] == 1
    assert not spare.exists()


def test_the_installed_hooks_work_and_come_out(old):
    hooks = old.path / ".git/hooks"
    old.run(hooks / "pre-remove", old.folder("live"), status=3)
    old.run(hooks / "pre-remove", old.folder("squashed"))
    old.git("checkout", "-qb", "other")
    assert (old.home / "earlier-hook-ran").exists()

    old.wt("uninstall hooks")
    assert [hook.name for hook in hooks.iterdir()] == ["post-checkout"]
    assert (hooks / "post-checkout").read_text() == '#!/bin/sh\ntouch "$HOME/earlier-hook-ran"\n'


def test_an_interrupted_creation_is_undone(old):
    assert "creating" not in old.states()
    assert not old.folder("creating").exists()
    assert old.git("branch", "--list", "worktree-creating") == ""
    assert (old.enter("creating") / "a.txt").read_text() == "a\n"


@pytest.mark.parametrize("name", ["staying", "restoring"])
def test_an_interrupted_removal_or_restore_leaves_the_worktree_in_place(old, name):
    """`staying` had not yet moved to the trash, and `restoring` had just moved back."""
    assert name not in old.trashed()
    old.purge()
    assert_holds_its_work(old, name)


@pytest.fixture
def recent(home):
    """The repository that make-state-1.1.0.sh describes."""
    return Forked(unpack("state-1.1.0.tar.gz", home))


def test_the_worktrees_of_1_1_are_as_they_were(recent):
    recent.purge()
    listed = {each["name"]: each for each in recent.json("list")["worktrees"]}
    branches = {name: each["branch"] for name, each in listed.items()}
    assert branches == {
        "asked": "worktree-asked",
        "wiped": "worktree-wiped",
        "feat": "feat",
        "followed": "nice",
        "renamed": "worktree-renamed",
    }
    assert (listed["asked"]["title"], listed["asked"]["agent"]["answer"]) == (
        "Say this",
        "Say this",
    )
    recent.each("rewind wiped", "rm feat followed -f")
    assert (recent.folder("wiped") / "plan.txt").read_text() == "plan\n"
    assert recent.sh("git show feat:feat.txt nice:a.txt") == "feat\na"


def test_the_operations_of_1_1_are_undone(recent):
    recent.purge()
    undone = [recent.json("undo")["undone"]["kind"] for _ in range(3)]
    assert undone == ["rm", "rename", "merge"]
    assert recent.sh("cat .plain/one/work .agentwt/landed/landed.txt") == "work\nlanded"
    assert recent.json("timeline plain")["snapshots"][0]["label"] == "by hand"
    assert "first-name" in recent.states() and not (recent.path / "landed.txt").exists()


def test_state_from_before_the_release_opens_whole(home):
    """state-1.tar.gz is format 1 too, but a version that predates release 1.0.0 wrote it."""
    old = Scratch(unpack("state-1.tar.gz", home))
    assert old.states() == {"live": "preserved", "lost": "missing", "owned": "active"}
    live = old.json("status live")["worktree"]
    assert (live["changes"], live["group"], live["exit_code"]) == (
        {"commits": 1, "files": 2},
        "g",
        0,
    )
    assert old.json("compare live")["attempts"][0]["test"] == "passed"
    assert old.json("check owned", status=3)["findings"][0]["message"] == "by someone"
    assert old.wt("logs live").out.startswith("hello\n")

    old.sh("git gc -q --prune=now")
    old.each("restore lost", "restore 旧")
    assert old.sh("cat a.txt new", cwd=old.folder("lost")) == "checkpoint\nnew"
    facts = "git log --format=%s; git status -s; git show :b.txt; cat b.txt .env link src/long.txt; test -x run.sh"
    expected = [
        "committed",
        "first",
        "MM b.txt",
        "?? link",
        "?? run.sh",
        "staged",
        "later",
        "secret",
        "committed",
        "long",
    ]
    assert old.sh(facts, cwd=old.folder("旧")).split("\n") == expected
    assert old.json("merge live")["files"] == 2
