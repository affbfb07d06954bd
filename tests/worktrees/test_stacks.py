"""A worktree that is stacked on one which goes, or comes back."""


def test_a_child_outlives_its_squashed_parent_and_rejoins_it(repo):
    repo.enter("parent", "commit draft x; commit kept x; git agentwt enter child")
    repo.sh("git rm -q draft; commit new x", cwd=repo.folder("child"))
    merges = repo.json("merge parent child --squash --dry-run")["merges"]
    assert [(each["target"], each["files"]) for each in merges] == [("main", 2), ("main", 2)]
    repo.each("merge parent --squash", "undo")
    assert repo.json("status child")["worktree"]["target"] == "worktree-parent"
    repo.each("merge parent --squash", "sync child", "merge child")
    assert repo.git("diff", "--name-only", ":/first", "main") == "kept\nnew"
