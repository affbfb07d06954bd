"""Git worktrees for AI coding agents. These names are the Python API; see `Repository`."""

from __future__ import annotations

from typing import TYPE_CHECKING

__version__ = "2.0.0"
__all__ = [
    "Activity",
    "Agent",
    "AgentwtError",
    "Attempt",
    "Changes",
    "TestLines",
    "ConflictError",
    "CrossResult",
    "ExitResult",
    "Finding",
    "LandResult",
    "Landing",
    "LandedTask",
    "MergeResult",
    "Paused",
    "Operation",
    "RefusedError",
    "Repository",
    "RewindResult",
    "RunResult",
    "Snapshot",
    "SnapshotResult",
    "Synced",
    "PlannedTask",
    "UndoResult",
    "Waiting",
    "Workspace",
    "Worktree",
]

if TYPE_CHECKING:
    from git_agent_wt.api import (
        Activity,
        Agent,
        AgentwtError,
        Attempt,
        Changes,
        ConflictError,
        CrossResult,
        ExitResult,
        Finding,
        LandedTask,
        Landing,
        LandResult,
        MergeResult,
        Operation,
        Paused,
        PlannedTask,
        RefusedError,
        Repository,
        RewindResult,
        RunResult,
        Snapshot,
        SnapshotResult,
        Synced,
        TestLines,
        UndoResult,
        Waiting,
        Workspace,
        Worktree,
    )
else:

    def __getattr__(name: str) -> object:
        """Loads the API on first use: every command imports this file, and most need little of it."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from git_agent_wt import api

        return getattr(api, name)
