"""`status`: the state of one worktree."""

from __future__ import annotations

from git_agent_wt.state.repository import Repo
from git_agent_wt.status import describe, report
from git_agent_wt.worktrees import select


def status(repo: Repo, name: str | None) -> report.Worktree:
    """Describes the worktree of that name, or the one that the caller is in."""
    return describe.describe(select.one(repo, name))
