"""Work has landed only if the target shows it, and merging it would change nothing there."""

from git_agent_wt.guard import landed
from git_agent_wt.state.worktree import Worktree
from tests.records import opened
from tests.scratch import REMOTE

TWINS = "for part in one two; do echo $part; seq 1 9; done >twins; git add twins; git commit -m t"
WORK = "sed -i.old '16s/.*/five/' twins; git commit -am edit; commit new new"
SQUASH = "git merge --squash worktree-w; git commit -m squashed"

# What happens on the target, and whether the work has then landed.
STORIES = {
    "something else": ("commit other x", False),
    "a merge": ("commit other x; git merge worktree-w", True),
    "a squash": (SQUASH, True),
    "a squash into an edited file": (f"echo end >>twins; git commit -am end; {SQUASH}", True),
    "a squash, edited since": (f"{SQUASH}; commit new newer", True),
    "a squash, reverted since": (f"{SQUASH}; git revert HEAD", False),
    "copies of all commits": ("commit other x; git cherry-pick main..worktree-w", True),
    "a copy of one": ("git cherry-pick worktree-w", False),
    "the same patch in another place": (
        "sed -i.old '6s/.*/five/' twins; git commit -am edit; commit new new",
        False,
    ),
    "the same but for white space": (
        "sed -i.old '16s/.*/ five/' twins; git commit -am edit; commit new new",
        False,
    ),
}


def has_landed(repo):
    (worktree,) = Worktree.load_all(opened(repo.path))
    tip = repo.git("rev-parse", "worktree-w")
    return landed.has_landed(worktree.repo.git, worktree, tip, landed.targets(worktree))


def test_what_counts_as_landed(repo):
    repo.sh(f"{TWINS}; git tag start")
    repo.enter("w", WORK)
    for story, (script, expected) in STORIES.items():
        repo.sh(f"git reset --hard start; {script}")
        assert has_landed(repo) == expected, story


def test_the_targets_upstream_counts_too(repo):
    repo.enter("w", "commit new new")
    repo.sh(f"{REMOTE} {SQUASH}; git push; git reset --hard HEAD^")
    assert has_landed(repo)
