"""The reader saves calls of git, and never gives an answer that git would not give now."""

import os
import signal

import pytest

from git_agent_wt.git import ancestry, reader, trees
from git_agent_wt.git.calls import GitError
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.worktrees import session
from tests.scratch import eventually, git_shim, started_here


@pytest.fixture
def opened(repo):
    with session.opened(repo.path, Reporter()) as opened:
        yield opened


def batches():
    return [
        pid for pid, line in started_here().items() if b"cat-file" in line or b"diff-tree" in line
    ]


def test_many_questions_start_few_processes(repo, home, monkeypatch):
    repo.sh("commit 'odd\nname' x; commit c.txt c")
    ids = repo.git("rev-list", "HEAD").split()
    monkeypatch.setenv("PATH", git_shim(repo, "echo >>~/calls")["PATH"])
    with session.opened(repo.path, Reporter()) as opened:
        (home / "calls").write_text("")
        for _ in range(3):
            changes = trees.differences(opened.git, ids[2], ids[0])
            assert [each.path for each in changes] == ["c.txt", "odd\nname"]
            assert trees.differences(opened.git, ids[0], ids[0]) == []
            assert opened.git.is_ancestor(ids[2], ids[0])
        assert len((home / "calls").read_text()) == 3
    assert not batches()


def test_refs_are_never_remembered(repo, opened):
    first = repo.git("rev-parse", "HEAD")
    for step in (
        "git branch x",
        "git pack-refs --all",
        "commit c.txt c; git branch -f x",
        "git gc -q",
    ):
        repo.sh(step)
        tip = repo.git("rev-parse", "x")
        assert opened.git.ids("refs/heads/x") == {"refs/heads/x": tip}
        assert opened.git.is_ancestor("refs/heads/x", first) == (tip == first)
    repo.sh("git branch -qD x")
    assert opened.git.ids("refs/heads/x") == {}


def test_each_checkout_has_its_own_head(repo, opened):
    folder = repo.enter("w", "commit c.txt c")
    theirs = opened.git.at(folder, repo.admin(), folder)
    assert theirs.ids("HEAD")["HEAD"] == repo.git("rev-parse", "worktree-w")


def test_scratch_objects_are_unknown_to_the_repository(repo, opened):
    head = repo.git("rev-parse", "HEAD")
    with opened.git_with_scratch_objects() as scratch:
        made = scratch.private_commit(f"{head}^{{tree}}", [head], "private")
        assert scratch.ids(made) and scratch.is_ancestor(head, made)
        assert opened.git.ids(made) == {}
        with pytest.raises(GitError):
            opened.git.is_ancestor(head, made)
    assert len(batches()) == 1


def test_a_commit_that_comes_back_is_seen(repo, opened):
    head = repo.git("rev-parse", "HEAD")
    made = repo.sh("git clone -q . ~/other; cd ~/other; commit c.txt c; git rev-parse HEAD")
    assert ancestry.read(opened.git, [made], [head]) == {}
    repo.sh("git fetch -q ~/other")
    assert ancestry.read(opened.git, [made], [head]) == {made: [head]}


def test_a_batch_that_dies_or_rests_is_done_without(repo, opened):
    head = repo.git("rev-parse", "HEAD")
    assert opened.git.ids(head)
    [pid] = batches()
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: not batches())
    assert opened.git.ids(head) == {head: head}
    reader.rest()
    assert opened.git.ids(head) == {head: head}
    reader.rest()
    assert not batches()
