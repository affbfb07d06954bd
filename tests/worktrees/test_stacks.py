"""A worktree that is stacked on one which goes, or comes back."""

import pytest


def test_a_child_outlives_its_squashed_parent_and_rejoins_it(repo):
    repo.enter("parent", "commit draft x; commit kept x; git agentwt enter child")
    repo.sh("git rm -q draft; commit new x", cwd=repo.folder("child"))
    merges = repo.json("merge parent child --squash --dry-run")["merges"]
    assert [(each["target"], each["files"]) for each in merges] == [("main", 2), ("main", 2)]
    repo.each("merge parent --squash", "undo")
    assert repo.json("status child")["worktree"]["target"] == "worktree-parent"
    repo.each("merge parent --squash", "sync child", "merge child")
    assert repo.git("diff", "--name-only", ":/first", "main") == "kept\nnew"


@pytest.mark.parametrize("by_name", [False, True])
def test_a_restored_child_knows_its_parent_from_a_namesake(repo, by_name):
    repo.each("enter a", "rename a old", "enter a", "enter c --base a")
    if by_name:  # as release 1.1 leaves it
        repo.rewrite_row("c", repo.row("c") | {"lineage": {}})
    repo.sh("touch new", cwd=repo.folder("c"))
    repo.each("rm c -f", "rm old -f", "restore c")
    assert repo.json("status c")["worktree"]["target"] == "worktree-a"


def test_a_restored_child_does_not_land_on_a_stranger(repo):
    repo.enter("a", "commit low x")
    repo.enter("c", "commit new x", "--base a")
    repo.each("rm c -f", "rm a -f")
    (entry,) = [each for each in repo.json("trash")["entries"] if each["name"] == "a"]
    repo.sh(f"rm -rf .git/agentwt/trash/{entry['id']}")
    repo.each("enter a", "restore c")
    assert repo.json("status c")["worktree"]["target"] == "main"
