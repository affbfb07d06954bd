"""A worktree whose folder has gone missing."""

import shutil

import pytest

from tests.scratch import SUBMODULE, picture


@pytest.mark.parametrize(
    "how", ["rm -rf .agentwt/w", "git clean -qffdx", "git worktree remove -f -f .agentwt/w"]
)
def test_a_snapshot_rebuilds_a_missing_worktree(repo, how):
    repo.agent("commit a.txt mine; echo pending >b.txt; echo x >new; rm src/long.txt; rmdir src")
    before = picture(repo.folder())
    repo.sh(f"{how}; git config agentwt.idleDays 0")
    repo.purge()
    assert repo.states() == {"w": "missing"}
    assert "ignored files" in repo.wt("restore w").err
    assert picture(repo.folder()) == before
    assert repo.git("log", "-1", "--format=%s", cwd=repo.folder()) == "mine"


def test_a_missing_worktree_can_be_removed_and_restored(repo):
    repo.agent("echo x >new")
    shutil.rmtree(repo.folder())
    repo.wt("rm w", status=3)
    repo.wt("rm w -f")
    repo.purge()
    repo.wt("restore w")
    assert (repo.folder() / "new").read_text() == "x\n"


def test_a_rebuild_prefers_what_is_newer_than_the_snapshot(repo):
    repo.sh(SUBMODULE)
    repo.agent("echo old | tee a.txt b.txt new; git add new; echo edited >new")
    repo.sh(
        "echo committed >a.txt; git commit -qm a a.txt; echo staged >b.txt; git add b.txt; cd ..; rm -r w",
        cwd=repo.folder(),
    )
    repo.wt("restore w")
    assert (
        repo.sh("cat a.txt b.txt new lib/lib.txt", cwd=repo.folder())
        == "committed\nstaged\nedited\nlib"
    )


@pytest.mark.parametrize("leaving", ["--detach", "-c elsewhere"])
def test_a_rebuild_keeps_the_commits_that_were_made_off_the_branch(repo, leaving):
    folder = repo.enter("w", f"git switch -q {leaving}; commit made made; echo x >new")
    repo.wt("snapshot w")
    before = picture(folder)
    repo.git("worktree", "remove", "-f", "-f", folder)
    assert "HEAD is detached" in repo.wt("restore w").err
    assert picture(folder) == before
