"""`timeline` and `snapshot`: reading a worktree's snapshots, and adding one."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.repository import Repo
from git_agent_wt.status.report import moment
from git_agent_wt.timeline import log, losses, snapshots
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.verbs.history import SnapshotRequest, TimelineRequest
from git_agent_wt.worktrees import select

LONGEST_LABEL = 1000


@dataclass(frozen=True)
class Snapshot:
    """A snapshot, as callers see it."""

    number: int
    time: datetime
    cause: str
    label: str | None
    head: str
    files: int
    """How many files the worktree's own changes touched then."""
    left_out: tuple[str, ...]
    changed: tuple[str, ...]
    """Up to ten of the paths that differ from the snapshot before: after a loss, of the lost ones."""
    changed_count: int
    lost: int
    """In how many files work has vanished since the snapshot before."""


class Chronicle(NamedTuple):
    """A worktree's snapshots, oldest first."""

    name: str
    snapshots: list[Snapshot]
    before_loss: int | None
    """The number of the one before the latest loss, unless a rewind has come since."""


def timeline(repo: Repo, request: TimelineRequest) -> Chronicle:
    """Reads the worktree's timeline. It may be in the trash."""
    worktree = select.one_or_trashed(repo, request.name)
    listed = losses.with_lasting_losses(Timeline(repo, worktree.id).log)
    before_loss = losses.before_latest_loss(listed)
    public = [_public(each) for each in listed]
    return Chronicle(worktree.name, public, before_loss.number if before_loss else None)


def _public(snapshot: log.SnapshotRecord) -> Snapshot:
    return Snapshot(
        number=snapshot.number,
        time=moment(snapshot.time),
        cause=snapshot.cause,
        label=snapshot.label,
        head=snapshot.head,
        files=snapshot.files,
        left_out=tuple(snapshot.left_out),
        changed=tuple(snapshot.changed),
        changed_count=snapshot.changed_count,
        lost=snapshot.lost,
    )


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


def snapshot(repo: Repo, request: SnapshotRequest) -> SnapshotResult:
    """Takes a snapshot. It is safe beside a running agent."""
    if request.label and len(request.label) > LONGEST_LABEL:
        raise AgentwtError("usage", f"the label is longer than {LONGEST_LABEL} characters")
    worktree = select.one(repo, request.name)
    snapshots.require_on(repo)
    taken = snapshots.take(worktree, "manual", request.label or None)
    made = taken.snapshot.record
    if made.left_out:
        snapshots.warn_of_left_out(worktree, made.left_out)
    return SnapshotResult(
        worktree.name, made.number, made.files, taken.is_new, tuple(repo.reporter.warnings)
    )
