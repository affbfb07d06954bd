"""Which changes are a worktree's own, after each thing that can happen to it and to its target."""

from git_agent_wt.changes import own_changes
from git_agent_wt.git import trees
from git_agent_wt.state.worktree import Worktree
from tests.records import opened

# Each story runs in the main checkout, once the worktree has committed the file `mine` on top of
# the target's `below`. `w` runs a command in the worktree. The flag says if git's own merge will do.
STORIES = {
    "the target has moved": ("commit theirs x", True),
    "it merged the target": ("commit theirs x; w git merge main", True),
    "it was rebased": ("commit theirs x; w git rebase main", True),
    "the base was amended": ("git commit --amend -m reworded", False),
    "the base was dropped": ("git reset --hard HEAD^", False),
    "what it merged was dropped": (
        "commit theirs x; w git merge main; git reset --hard HEAD^",
        False,
    ),
    "what it was rebased on was rewritten": (
        "commit theirs x; w git rebase main; git mv theirs other; git commit --amend -m other",
        False,
    ),
    "a rebase copied its dropped base": (
        "git reset --hard HEAD^; commit theirs x; w git rebase main",
        False,
    ),
    "it landed and was taken off again": (
        "commit theirs x; git merge worktree-w; git reset --hard HEAD^",
        True,
    ),
    "the clone became shallow": ("git rev-parse main >.git/shallow; commit theirs x", True),
}


def own(repo, name="w"):
    """The paths of its own changes as against main, the number of its commits, and `is_natural`."""
    (worktree,) = [each for each in Worktree.load_all(opened(repo.path)) if each.name == name]
    git = worktree.repo.git
    head, target = repo.git("rev-parse", worktree.branch, "main").split()
    span = own_changes.span(git, worktree, head, target)
    paths = [change.path for change in trees.differences(git, span.start, head)]
    return paths, len(span.commits), span.is_natural


def test_only_what_it_made_is_its_own(repo):
    repo.sh("commit below below")
    repo.enter("w", "commit mine mine")
    repo.sh("cp -a . ~/saved")
    for story, (script, is_natural) in STORIES.items():
        repo.sh("rm -rf .git .agentwt ./*; cp -a ~/saved/. .")
        repo.sh(f'w() {{ (cd .agentwt/w; "$@"); }}; {script}')
        paths, _, found_natural = own(repo)
        assert (paths, found_natural) == (["mine"], is_natural), story


def test_a_stack_owns_nothing_of_its_parent_however_that_lands(repo):
    repo.enter("parent", "commit below below; git agentwt enter w")
    repo.sh("commit mine mine", cwd=repo.folder())
    assert own(repo) == (["mine"], 1, False)
    repo.sh("git merge --squash worktree-parent; git commit -m squashed")
    assert own(repo) == (["mine"], 1, False)
    repo.sh("git reset --hard HEAD^; git merge worktree-parent")
    assert own(repo) == (["mine"], 1, True)
