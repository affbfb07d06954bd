"""What becomes of the worktrees that are stacked on one which goes, or comes back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.trash.store import Entry


def let_children_outlive(parent: Worktree, entry: Entry) -> None:
    """Gives the worktrees that were stacked on a removed one its target."""
    if not parent.branch:
        return
    children = [each for each in Worktree.load_all(parent.repo) if each.target == parent.branch]
    if not children:
        return
    landed_tips = []
    if entry.tip and _has_landed(parent, entry, entry.tip):
        landed_tips = [
            entry.tip,
            *(commit for commit, _, _ in entry.reflog if commit != parent.base),
        ]
    for child in children:
        with _unless_removed():
            child.outlive(parent, entry.tip, landed_tips)


def take_children_back(parent: Worktree) -> None:
    """Stacks on a restored worktree those that were stacked on it before."""
    for child in Worktree.load_all(parent.repo):
        if parent.id in (child.record.former_parents or ()):
            with _unless_removed():
                child.rejoin(parent)


def _has_landed(parent: Worktree, entry: Entry, tip: str) -> bool:
    from git_agent_wt.guard import landed

    if entry.reason in ("merged", "landed"):
        return True
    return landed.has_landed(parent.repo.git, parent, tip, landed.targets(parent))


@contextmanager
def _unless_removed() -> Iterator[None]:
    try:
        yield
    except AgentwtError as error:
        if error.code != "not-found":
            raise
