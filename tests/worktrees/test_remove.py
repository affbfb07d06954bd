"""What a removal passes on: to the worktrees stacked on it, and to its own restore."""

import pytest

from tests.scratch import UNTIL_GO, eventually


def test_a_stacked_worktree_inherits_the_target_while_it_is_busy(repo):
    repo.wt("enter upper", cwd=repo.enter("lower"))
    test = f'touch "$HOME/testing"; {UNTIL_GO}'
    (repo.folder("upper") / "draft").touch()
    holder = repo.start("merge upper --dry-run --test", test)
    eventually((repo.home / "testing").exists)
    repo.wt("rm lower")
    repo.go()
    holder.communicate()
    assert repo.json("status upper")["worktree"]["target"] == "main"
    repo.wt("merge upper")
    assert repo.git("ls-files", "draft") == "draft"


@pytest.mark.parametrize("way_back", ["restore w", "enter w --resume"])
def test_keep_outlasts_a_resume_and_the_trash(repo, way_back):
    repo.enter("w", "echo token >.env")
    repo.each("exit w", "enter w --resume", "rm w", way_back, "enter unkept")
    repo.git("config", "agentwt.idleDays", "0")
    repo.wt("gc")
    assert set(repo.states()) == {"w"}
