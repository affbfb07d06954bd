"""State that earlier versions wrote. The archives never change: every later release must open them."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.forked import Forked
from tests.scratch import REMOTE, Scratch, executable, kinds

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


def test_a_damaged_checkpoint_keeps_its_ref_and_stops_no_upgrade(old):
    old.sh("""ref=$(git for-each-ref --count=1 --format='%(refname)' refs/agentwt/checkpoint)
    tree=$(printf '100644 blob %040d\\tlost\\n' 1 | git mktree --missing)
    git update-ref $ref $(git commit-tree -m damaged -p $ref^ $tree)""")
    assert old.states() == STATES
    assert old.git("for-each-ref", "--format=%(subject)", "refs/agentwt/checkpoint") == "damaged"


@pytest.mark.parametrize("filter_fails", [False, True])
def test_a_checkpoint_becomes_a_snapshot(old, filter_fails):
    if filter_fails:
        old.sh("git config filter.x.clean cat; git config filter.x.required true")
        old.sh("echo 'missing.edited filter=x' >.git/info/attributes")
    assert [each["cause"] for each in old.json("timeline missing")["snapshots"]] == ["keep"]
    assert old.git("for-each-ref", "refs/agentwt/checkpoint") == ""
    old.purge()
    fork = old.wt("enter fork --base missing:1").out.strip()
    assert old.git("status", "-s", cwd=fork) == "AM missing.edited\n?? missing.untracked"
    assert old.sh("git show :missing.edited; cat missing.edited", cwd=fork) == "staged\nedited"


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


@pytest.mark.parametrize(
    ("archive", "name", "made", "others"),
    [
        ("state-1.0.0.tar.gz", "live", "live.untracked", ["lower", "upper"]),
        ("state-1.1.0.tar.gz", "followed", "own.txt", ["asked"]),
    ],
)
def test_old_worktrees_are_reviewed_pushed_and_landed(home, archive, name, made, others):
    old = Forked(unpack(archive, home))
    old.git("config", "agentwt.own.command", "tee reviewed.txt")
    old.git("config", "agentwt.agent", "own")
    old.sh(REMOTE)
    before = old.git("rev-parse", "main"), set(old.states())

    assert old.json(f"review {name} -c {made}:1:Reword")["sent"]
    assert old.json(f"push {name} --dry-run")["files"] >= 2
    assert old.git("ls-remote", "--heads", "origin").count("refs/") == 1
    landed = old.json(f"land {name} --test 'grep Reword reviewed.txt'", *others)
    assert [each["outcome"] for each in landed["landings"]] == ["landed"] * (1 + len(others))
    assert (old.path / made).exists()
    old.wt("undo")
    assert (old.git("rev-parse", "main"), set(old.states())) == before


@pytest.fixture
def latest(home):
    """The repository that make-state-1.2.0.sh describes."""
    return Forked(unpack("state-1.2.0.tar.gz", home))


ADDED_BY_1_2 = """
agentwt/discarded/*.json agentwt/pairs.json agentwt/verdicts/*
agentwt/timelines/*/unsent.json agentwt/timelines/*/comments-*.json
agentwt/timelines/*/sheet.json agentwt/timelines/*/review.diff
worktrees/*/agentwt/installed.json worktrees/*/agentwt/last-turn.json
worktrees/*/agentwt/lineage.json worktrees/*/agentwt/pull-request.json
worktrees/*/agentwt/queued/* worktrees/*/agentwt/screen worktrees/*/agentwt/setback.json
worktrees/*/agentwt/task worktrees/*/agentwt/wish.json
"""


def test_the_archive_of_1_2_has_each_kind_of_file_that_it_adds(latest):
    lacking = [each for each in ADDED_BY_1_2.split() if not any(latest.path.glob(f".git/{each}"))]
    assert not lacking


def test_the_worktrees_of_1_2_stand_as_they_did(latest):
    listed = latest.json("list")
    seen = {each["name"]: each for each in listed["worktrees"]}
    not_ready = {
        name: each["attention"] for name, each in seen.items() if each["attention"] != "ready"
    }
    assert (len(seen), listed["warnings"]) == (14, [])
    assert not_ready == {
        "held": "waiting",
        "failed": "failed",
        "unheard": "failed",
        "busy": "broken",
        "later": "broken",
        "pushed": "pushed",
    }
    assert "test.sh" in seen["held"]["why"] and "make" in seen["told"]["why"]
    assert seen["failed"]["conflicts_with"] == ["held"]
    assert seen["pushed"]["pull_request"]["number"] == 7
    assert [(each["name"], each["answer"]) for each in listed["waiting"]] == [("asks", "Shall I?")]
    assert latest.json("wait held")["landings"][0]["outcome"] == "held"


def assert_its_work_goes_on(repo):
    """What make-state-1.2.0.sh left half done can be finished. This uses it up."""
    for name, comment in (("drafted", "Unsent"), ("editing", "Typed"), ("unheard", "Unheard")):
        reviewed = repo.json(f"review {name} --dry-run", env={"GIT_EDITOR": "true"})
        assert {each["text"] for each in reviewed["comments"]} == {comment}
    assert "(dropped)" in repo.error("push heir --dry-run", status=4)["message"]

    assert {each["name"] for each in repo.json("list")["waiting"]} == {"asks", "later"}
    answered = repo.json("ask --name asks 'touch yes'")["worktree"]
    assert (answered["title"], answered["base"]) == ("echo Shall I?", repo.git("rev-parse", "side"))

    landed = repo.json("land low high told held", status=4)["landings"]
    assert [each["outcome"] for each in landed] == ["landed", "landed", "landed", "held"]
    assert "Add what was told" in repo.git("log", "--format=%s")
    repo.each("undo", "undo one", "restore dropped")
    assert repo.git("log", "--format=%s") == "first"
    files = "low/low.txt high/high.txt one/one.txt two/two.txt dropped/dropped.txt busy/busy.txt"
    assert repo.sh(f"cd .agentwt; cat {files}").split() == [
        "low",
        "high",
        "one",
        "two",
        "dropped",
        "busy",
    ]


def test_the_work_of_1_2_goes_on(latest):
    latest.purge()
    assert_its_work_goes_on(latest)


def test_what_1_2_has_installed_is_renewed_only_once_it_is_outdated(latest):
    executable(latest.home / "bin/go", "echo >>~/installs")
    with_go = {"PATH": f"{latest.home}/bin:{os.environ['PATH']}"}
    latest.git("config", "agentwt.deps", "go")
    latest.wt("compare installed", env=with_go)
    assert not (latest.home / "installs").exists()
    latest.sh("echo newer >go.sum", cwd=latest.folder("installed"))
    latest.wt("compare installed", env=with_go)
    assert (latest.home / "installs").exists()


def test_a_pass_that_1_2_remembered_spares_no_test(latest):
    assert latest.json("land pushed --dry-run")["test_runs"] == 1


def test_the_work_of_2_0_goes_on(home):
    """make-state-2.0.0.sh describes this repository."""
    repo = Forked(unpack("state-2.0.0.tar.gz", home))
    repo.purge()
    listed = repo.json("list")
    whys = {each["name"]: each["why"] for each in listed["worktrees"]}
    assert "test.sh" in whys["held"] and listed["warnings"] == []
    assert [each["name"] for each in listed["waiting"]] == ["asks"]
    assert "2 items have landed" in repo.wt("ask --tasks TODO.md --dry-run").err
    (comment,) = repo.json("review drafted --dry-run", env={"GIT_EDITOR": "true"})["comments"]
    assert comment["text"] == "Unsent"
    repo.each("restore dropped", "restore plain", "undo echo-one-one --revert", "ask --resume")
    kept = "plain/plain.txt .agentwt/dropped/dropped.txt .agentwt/echo-one-one/one.txt"
    assert repo.sh(f"cat {kept}").split() == ["plain", "dropped", "one"]
    assert repo.sh("cat two.txt busy.txt later.txt").split() == ["two", "busy", "later"]
    repo.wt("ask --name carrier", "cp carried.txt copy.txt")
    assert (repo.folder("carrier") / "copy.txt").read_text() == "carried\n"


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
