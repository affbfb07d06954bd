"""`timeline`: a worktree's snapshots."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from git_agent_wt.state.repository import Repo
from git_agent_wt.status.report import moment
from git_agent_wt.timeline import log, losses
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.worktrees import select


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


class History(NamedTuple):
    """A worktree's snapshots, oldest first."""

    name: str
    snapshots: list[Snapshot]
    before_loss: int | None
    """The number of the one before the latest loss, unless a rewind has come since."""


def timeline(repo: Repo, name: str | None) -> History:
    """Reads the worktree's timeline. It may be in the trash."""
    worktree = select.one_or_trashed(repo, name).worktree
    listed = losses.with_lasting_losses(Timeline(repo, worktree.id).log)
    before_loss = losses.before_latest_loss(listed)
    snapshots = [_public(each) for each in listed]
    return History(worktree.name, snapshots, before_loss.number if before_loss else None)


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
