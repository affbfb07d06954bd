"""`enter`: makes or resumes a worktree for the caller to work in."""

from __future__ import annotations

from git_agent_wt.lifecycle import describe, obtain, report, request
from git_agent_wt.lifecycle.request import Start
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Claim


def enter(repo: Repo, name: str | None, start: Start) -> report.Worktree:
    """With no name, one is made up."""
    obtained = obtain.obtain(repo, request.checked(repo, name, start), Claim(start.owner))
    if obtained.resumed:
        return describe.describe(obtained.worktree)
    return describe.just_made(obtained.worktree)
