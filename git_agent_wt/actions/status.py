"""`status`: the state of one worktree."""

from __future__ import annotations

from git_agent_wt.lifecycle import describe, report, select
from git_agent_wt.repo.repository import Repo


def status(repo: Repo, name: str | None) -> report.Worktree:
    """Describes the worktree of that name, or the one that the caller is in."""
    return describe.describe(select.one(repo, name))
