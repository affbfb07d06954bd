"""What `merge` and `apply` did."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.worktrees.exits import ExitResult


@dataclass(frozen=True)
class MergeResult:
    """What has landed, and what became of the worktree and of any discarded attempts."""

    commit: str | None
    """The target's new tip; None if nothing was committed."""
    files: int
    target: str | None
    conflicts: tuple[str, ...] = ()
    results: tuple[ExitResult, ...] = ()
    warnings: tuple[str, ...] = ()
    operation: str | None = None
    """What `undo` takes; None if nothing was changed."""
    name: str = ""
    """The worktree's."""
