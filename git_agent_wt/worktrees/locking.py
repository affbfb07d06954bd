"""Holding a worktree so that no other command changes it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.worktrees import recover, renaming, select


@contextmanager
def name(repo: Repo, name: str) -> Iterator[Worktree | None]:
    """Holds a name's lock, and gives the worktree that now has that name, if one does."""
    with repo.lock_name(name):
        worktree = recover.heal(repo, name)
        if worktree:
            renaming.follow_branch(worktree)
        yield worktree


@contextmanager
def if_present(worktree: Worktree) -> Iterator[Worktree | None]:
    """Holds a worktree, and gives it as it now is, or None if it has been removed."""
    with name(worktree.repo, worktree.key) as current:
        yield current if current and current.id == worktree.id else None


@contextmanager
def held(worktree: Worktree) -> Iterator[Worktree]:
    """Holds a worktree, and gives it as it now is. Raises if it has been removed."""
    with if_present(worktree) as current:
        if not current:
            raise select.not_found(worktree.repo, worktree.name)
        yield current
