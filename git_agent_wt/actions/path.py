"""`path`: where a worktree is."""

from __future__ import annotations

from pathlib import Path

from git_agent_wt.lifecycle import select
from git_agent_wt.repo import registry
from git_agent_wt.repo.repository import Repo


def path(repo: Repo, name: str | None) -> Path:
    """The worktree's folder. Raises if that is missing, or no longer linked to git."""
    worktree = select.one(repo, name)
    registry.require_folder(worktree)
    return worktree.folder
