"""An `undo` means the latest command, however that ended, and a refused one changes nothing."""

import os
import re
import signal

import pytest

from tests.scratch import UNTIL_GO, eventually, just_before


def killed_at(repo, line, words, when="true"):
    """Runs a command, and kills it just before the first git that has these words."""
    env = just_before(repo, words, 'kill -9 $(cat "$HOME/pid")', when)
    script = f'echo $$ >"$HOME/pid"; exec git-agentwt {line}'
    repo.run("sh", "-c", script, env=env, status=-signal.SIGKILL)
    eventually(
        lambda: repo.wt("gc") and not repo.sql("SELECT id FROM worktrees WHERE intent NOT NULL")
    )
    eventually(lambda: repo.wt("list") and not list(repo.state.glob("underway/*")))


@pytest.fixture
def landed(repo):
    """A merge that no undo of a later command may take back."""
    repo.enter("early", "echo x >early")
    repo.wt("merge early")
    yield
    assert (repo.path / "early").exists()


def test_undo_means_the_merge_of_an_empty_worktree(repo, landed):
    repo.each("enter empty", "merge empty")
    assert "empty held nothing" in repo.wt("undo").err


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("first, restored", [("b", ["b"]), ("empty", []), ("", [])])
def test_undo_means_an_rm_that_was_cut_short(repo, home, landed, how, first, restored):
    if first:
        repo.enter(first, "echo b >b" if restored else "")
    repo.enter("c", "echo c >c")
    pause = f'test $AGENTWT_NAME != c || {{ touch "$HOME/in"; {UNTIL_GO}; }}'
    repo.git("config", "agentwt.teardown", pause)
    rm = repo.start(f"rm {first} c -f")
    eventually((home / "in").exists)
    assert "not ended yet" in repo.error("undo", status=4)["message"]
    os.killpg(rm.pid, how)
    rm.wait()
    repo.go()
    rm.communicate()
    assert repo.json("undo")["restored"] == restored
    assert list(repo.states()) == [*restored, "c"]


def test_undo_means_a_rename_that_was_killed_late(repo, landed):
    repo.enter("old", "echo x >new")
    killed_at(repo, "rename old new", "branch -m")
    assert list(repo.states()) == ["new"]
    repo.wt("undo")
    assert list(repo.states()) == ["old"]


def test_recovery_unstacks_and_restacks_as_the_command_would(repo):
    def target():
        return repo.json("status child")["worktree"]["target"]

    parent = repo.enter("parent", "commit f.txt one")
    repo.enter("child", "echo x >new", "--base parent")
    killed_at(repo, "rm parent -f", "update-ref", when=f"! test -e {parent}")
    assert target() == "main"
    (repo.home / "raced").rmdir()
    killed_at(repo, "restore parent", "update-ref")
    assert target() == "worktree-parent"


def test_an_undo_is_refused_beforehand_if_the_worktrees_branch_is_taken(repo):
    repo.git("branch", "feature")
    repo.enter("w", "echo x >new", "--on feature")
    repo.wt("merge w --into main")
    repo.git("switch", "-q", "feature")
    assert "checked out" in repo.error("undo --dry-run", status=4)["message"]
    repo.git("switch", "-q", "main")
    assert repo.json("undo")["restored"] == ["w"]


def test_an_undo_that_is_refused_late_sends_the_worktree_back(repo):
    def seen():
        entries = [(each["id"], each["removed"]) for each in repo.json("trash")["entries"]]
        # The trash's pin is a commit that is made anew, with the time in it.
        refs = re.sub(r"\w+(?= commit\trefs/agentwt/trash/)", "", repo.git("for-each-ref"))
        return entries, repo.states(), refs, repo.json("undo --list")

    folder = repo.enter("w", "echo x >new")
    committed = repo.json("commit w -m Work")["operation"]
    repo.sh("commit f.txt later", cwd=folder)
    repo.wt("rm w -f")
    before = seen()
    repo.error("undo", committed, status=4)
    assert seen() == before
    repo.wt("undo")
    assert (folder / "new").exists()
