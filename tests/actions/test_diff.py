"""A worktree's changes, as git shows them."""


def test_diff_shows_every_kind_of_change_through_git(repo):
    repo.enter(
        "w",
        """commit c.txt c; echo x >a.txt; git add a.txt; echo x >new
        git update-index --assume-unchanged b.txt; echo x >b.txt""",
    )
    assert repo.wt("diff w --name-status").out == "M\ta.txt\nM\tb.txt\nA\tc.txt\nA\tnew\n"
    assert repo.wt("diff w --name-only -- new").out == "new\n"
    assert "\x1b[32m+" in repo.wt("diff w --color").out
    repo.wt("diff w --quiet", status=1)
    repo.wt("diff w --bogus", status=2)
    assert repo.error("diff w --bogus", status=2)["code"] == "usage"


def test_diff_takes_paths_from_the_callers_folder(repo):
    repo.enter("w", "echo x >a.txt; echo x >src/new")
    assert (
        repo.wt("diff w --name-only --diff-filter A -- new", cwd=repo.path / "src").out
        == "src/new\n"
    )
    assert repo.json("diff w -- ../a.txt", cwd=repo.path / "src")["files"] == 1


def test_an_options_value_is_not_taken_for_a_worktree(repo):
    repo.enter("w", "echo needle >a.txt; echo hay >b.txt")
    repo.enter("needle")
    for line in ("w -S needle", "-S needle w", "w -Sneedle", "w --diff-filter M -G needle"):
        assert repo.wt(f"diff {line} --name-only").out == "a.txt\n", line
    assert repo.wt("diff -S needle --name-only", cwd=repo.folder()).out == "a.txt\n"


def test_a_worktree_may_follow_an_option_that_takes_no_value(repo):
    repo.enter("w", "echo edit >a.txt")
    repo.enter("other", "echo edit >a.txt; echo edit >b.txt")
    assert repo.wt("diff --name-only w --no-color other").out == "b.txt\n"
