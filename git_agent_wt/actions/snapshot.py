"""`snapshot`: adds a worktree as it is now to its timeline."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.repository import Repo
from git_agent_wt.timeline import snapshots
from git_agent_wt.worktrees import select

LONGEST_LABEL = 1000


@dataclass(frozen=True)
class SnapshotResult:
    """The snapshot that now describes the worktree."""

    name: str
    snapshot: int
    files: int
    """How many files its own changes touch."""
    is_new: bool
    """False if nothing has changed since that one."""
    warnings: tuple[str, ...] = ()


def snapshot(repo: Repo, name: str | None, label: str | None = None) -> SnapshotResult:
    """Takes a snapshot. It is safe beside a running agent."""
    if label and len(label) > LONGEST_LABEL:
        raise AgentwtError("usage", f"the label is longer than {LONGEST_LABEL} characters")
    worktree = select.one(repo, name)
    snapshots.require_on(repo)
    taken = snapshots.take(worktree, "manual", label or None)
    made = taken.moment.snapshot
    if made.left_out:
        snapshots.warn_of_left_out(worktree, made.left_out)
    return SnapshotResult(
        worktree.name, made.number, made.files, taken.is_new, tuple(repo.reporter.warnings)
    )
