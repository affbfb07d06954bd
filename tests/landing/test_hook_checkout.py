"""Hooks see what plain git would show them, and their verdict stands."""

import pytest

SEEN = """{ basename "$0"; git symbolic-ref --short HEAD; git diff --cached --name-only
git rev-parse -q --verify MERGE_HEAD; cat c.txt build/tool; } >>~/seen"""


@pytest.mark.parametrize(
    ("style", "plain"),
    [
        ("", "merge --no-edit worktree-w"),
        ("--squash", "merge --squash worktree-w; git commit -m x"),
    ],
)
def test_hooks_see_what_plain_git_shows_them(repo, style, plain):
    repo.enter("w", "commit new x")
    repo.sh("commit c.txt later; mkdir build; echo installed >build/tool")
    for name in ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg"):
        repo.hook(name, SEEN)
    expected = repo.sh(f"(git {plain}; git reset --hard ORIG_HEAD) >&2; cat ~/seen; rm ~/seen")
    repo.wt(f"merge w {style}")
    assert repo.sh("cat ~/seen") == expected
    assert not [*repo.path.glob(".agentwt/.rehearsal-*"), *repo.state.glob("rehearsals")]


def test_a_refusal_changes_nothing(repo):
    folder = repo.enter("w", "commit new x; echo pending >a.txt")
    repo.sh("commit c.txt later")
    for name in ("pre-merge-commit", "pre-rebase"):
        repo.hook(name, 'echo "not today"; exit 1')
    before = repo.checkout(), repo.checkout(folder)
    for line in ("merge w", "merge w --rebase", "sync w", "sync w --rebase"):
        error = repo.error(line)
        assert error["code"] == "commit-failed" and error["message"].endswith("not today"), line
    assert (repo.checkout(), repo.checkout(folder)) == before


def test_a_formatters_fixes_are_offered_to_the_worktree(repo):
    repo.enter("w", "commit new ugly")
    repo.hook("pre-commit", "grep -q ugly new || exit 0; echo neat >new; exit 1")
    repo.sh(repo.error("merge w --squash")["hint"].partition(":")[2])
    assert repo.json("merge w --squash")["results"][0]["outcome"] == "removed"
    assert repo.git("show", "main:new") == "neat"


def test_what_a_hook_adds_lands_unless_it_is_ignored(repo):
    repo.enter("w", "touch new")
    repo.sh("mkdir -p build ~/.config/git; touch build/tool; echo '*.log' >~/.config/git/ignore")
    repo.hook("pre-commit", "touch generated hook.log; git add -A")
    repo.wt("merge w --squash")
    assert repo.sh("git diff --name-only main^; git status -s") == "generated\nnew"


def test_hooks_find_the_main_checkouts_node_programs(repo):
    repo.enter("w", "touch new")
    repo.hook("linter", "echo linted", "node_modules/.bin")
    repo.hook("pre-commit", "PATH=node_modules/.bin:$PATH linter")
    assert "linted" in repo.wt("commit w -m Work").err
