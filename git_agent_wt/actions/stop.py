"""`stop`: ends runs, and keeps their changes."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import some
from git_agent_wt.workspace import supervisor

_PATIENCE_SECONDS = 60


def stop(repo: Repo, worktrees: Sequence[Worktree]) -> None:
    """Returns once each run has its verdict."""
    if busy := supervisor.stop_runs(repo, worktrees, _PATIENCE_SECONDS):
        raise AgentwtError("timeout", f"still running: {some([each.name for each in busy])}")
