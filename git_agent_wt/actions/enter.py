"""`enter`: makes or resumes a worktree for the caller to work in."""

from __future__ import annotations

from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Claim
from git_agent_wt.status import describe, report
from git_agent_wt.worktrees import create, starting
from git_agent_wt.worktrees.starting import Start


def enter(repo: Repo, name: str | None, start: Start) -> report.Worktree:
    """With no name, one is made up."""
    obtained = create.obtain(repo, starting.checked(repo, name, start), Claim(start.owner))
    if obtained.resumed:
        return describe.describe(obtained.worktree)
    return describe.just_made(obtained.worktree)
