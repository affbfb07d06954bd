"""`path`: where a worktree is."""

from __future__ import annotations

from pathlib import Path

from git_agent_wt.state import registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.worktrees import select


def path(repo: Repo, name: str | None) -> Path:
    """The worktree's folder. Raises if that is missing, or no longer linked to git."""
    worktree = select.one(repo, name)
    registry.require_folder(worktree)
    return worktree.folder
