"""What looking at a worktree reports, and what it leaves alone."""

import pytest

from tests.forked import Forked
from tests.scratch import kinds


def test_looking_leaves_the_index_alone(repo):
    repo.enter("w", "touch a.txt; echo x >b.txt; echo x >new")
    index = repo.admin() / "index"
    before = index.stat()
    repo.sh(
        "git agentwt list; git agentwt status w; git agentwt diff w; git agentwt compare; fails git agentwt check w"
    )
    assert (index.stat().st_ino, index.stat().st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


def test_a_partial_clone_fetches_nothing_to_see_what_has_landed(repo, home):
    repo.sh(
        'git config uploadpack.allowFilter true; git clone -q --filter=blob:none "file://$MAIN" ~/partial'
    )
    clone = Forked(home / "partial")
    clone.agent("commit a.txt squashed", "--name landed")
    clone.agent("commit a.txt other", "--name open")
    repo.sh("commit a.txt squashed; commit a.txt later; git -C ~/partial fetch -q")
    packs = set(clone.path.glob(".git/objects/pack/*"))
    assert [each["landed"] for each in clone.json("list")["worktrees"]] == [True, False]
    assert kinds(clone.json("rm open", status=3)) == {"unmerged"}
    assert set(clone.path.glob(".git/objects/pack/*")) == packs


def test_a_hidden_edit_is_not_listed_as_landed(repo):
    repo.agent("commit a.txt x; git update-index --skip-worktree b.txt; echo edit >b.txt")
    repo.sh("git merge -q worktree-w")
    assert repo.json("list")["worktrees"][0]["landed"] is False


@pytest.mark.parametrize("rewrite", ["git commit -q --amend -m reworded", "commit c.txt c"])
def test_looking_again_writes_no_objects(repo, rewrite):
    """The dates differ, so a commit made for the occasion would be a new object each time."""
    repo.sh("echo carried >a.txt")
    repo.enter("w", f"echo x >new; git add new; {rewrite}", "--carry")
    repo.wt("list")
    before = repo.git("count-objects")
    for day, line in enumerate(["list", "status w"], 1):
        date = f"2031-01-0{day}T12:00:00Z"
        repo.wt(line, env={"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date})
    assert repo.git("count-objects") == before
