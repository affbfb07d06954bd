"""A git folder that cannot be written, for good or for a moment."""

import os

import pytest

from tests.scratch import git_shim


def test_a_read_only_git_dir(repo, permissions):
    folder = repo.enter("w", "echo x >new")
    repo.sh("chmod -R a-w .git")
    assert repo.states() == {"w": "active"}
    assert repo.json("status w")["worktree"]["changes"]["files"] == 1
    assert repo.json("path w")["path"] == str(folder)
    for line in ("enter", "rm w -f", "merge w", "diff w", "gc", "exit w"):
        error = repo.error(line)
        assert (error["code"], f"{repo.path}/.git and {folder.parent}" in error["message"]) == (
            "read-only",
            True,
        )
    repo.sh("chmod -R u+w .git")


def test_a_held_packed_refs_lock_is_waited_for_and_never_deleted(repo):
    repo.each("enter a", "enter b")
    repo.sh("git pack-refs --all; touch .git/packed-refs.lock")
    assert "packed-refs.lock" in repo.error("rm a")["message"]
    os.remove(repo.path / ".git/packed-refs.lock")
    assert repo.wt("rm a").out == "removed a\n"

    held_once = f"""lock={repo.path}/.git/packed-refs.lock
    case "$*" in *"agentwt: remove"*)
        if mkdir ~/once 2>/dev/null; then touch $lock; "$REAL" "$@"; status=$?; rm $lock; exit $status; fi
    esac"""
    repo.wt("rm b", env=git_shim(repo, held_once))
    assert (repo.traces(), (repo.home / "once").exists()) == ([], True)


@pytest.mark.parametrize("spelling", ["{top}/", "{link}"])
def test_a_ceiling_hides_the_repository_as_it_does_from_git(repo, home, spelling):
    repo.enter()
    (home / "link").symlink_to(repo.path)
    env = {"GIT_CEILING_DIRECTORIES": spelling.format(top=repo.path, link=home / "link")}
    assert repo.error("path w", cwd=repo.path / "src", env=env)["code"] == "not-a-repository"
