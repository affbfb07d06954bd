"""A repository that was moved or copied with its worktrees."""

import shutil

import pytest

from tests.scratch import Scratch, kinds


def test_a_moved_repository_is_repaired(repo, home):
    repo.enter("w", "echo x >new")
    repo.agent("echo y >new; exit 1", "--name gone", status=1)
    repo.settle()
    moved = Scratch(repo.path.rename(home / "moved"))
    assert moved.wt("path", cwd=moved.folder()).out == f"{moved.folder()}\n"
    moved.wt("restore gone")
    assert [moved.git("status", "-s", cwd=moved.folder(name)) for name in ("w", "gone")] == [
        "?? new"
    ] * 2


@pytest.mark.parametrize("root", [".agentwt", "../trees"])
def test_a_command_at_a_second_path_leaves_git_working_at_the_first(home, root):
    repo = Scratch.create(home / "first/repo")
    repo.git("config", "agentwt.root", root)
    folder = repo.enter("w", "echo x >new")
    repo.settle()
    (home / "first").rename(home / "second")
    assert Scratch(home / "second/repo").states() == {"w": "active"}
    (home / "second").rename(home / "first")
    assert repo.git("status", "-s", cwd=folder) == "?? new"
    assert repo.wt("path w").out == f"{folder}\n"


def test_a_copy_leaves_the_originals_worktrees(repo, home):
    before = repo.checkout(repo.enter())
    copy = Scratch(shutil.copytree(repo.path, home / "copy", symlinks=True))
    assert kinds(copy.json("rm w -ff", status=3)) == {"foreign"}
    for problem in copy.json("doctor", status=1)["problems"]:
        if problem["area"] == "state":
            copy.sh(problem["fix"])
    copy.wt("rm w")
    assert repo.checkout(repo.folder()) == before
