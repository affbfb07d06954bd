"""Starts and ends the process that snapshots a worktree while someone is at work in it."""

from __future__ import annotations

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import spawn
from git_agent_wt.repo.worktree import Worktree

_DELAY_SECONDS = 0.25
"""A command that is over sooner is spared the start of another Python."""


def start(worktree: Worktree, lease: Path, owner: str = "") -> int | None:
    """Watches for as long as that lock is held, and the worktree has that owner if one is given.

    Returns the watcher's process group, or None if there is none.
    """
    with suppress(AgentwtError, OSError):  # the next snapshot says what is wrong
        if worktree.repo.config.timeline_size:
            orders = (worktree.key, worktree.id, lease.name, owner)
            return spawn.spawn(worktree.repo, "watch", *orders, delay=_DELAY_SECONDS)
    return None


@contextmanager
def watching(worktree: Worktree, lease: Path) -> Iterator[None]:
    """Watches during the block. If this process is killed, it goes on while the lease is held."""
    group = start(worktree, lease)
    try:
        yield
    finally:
        if group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)


def snapshot_before(worktree: Worktree, is_fresh: bool, label: str = "the run") -> None:
    """The snapshot before a command. A fresh checkout that nothing was added to needs none."""
    if not is_fresh or worktree.record.forked_at or (worktree.admin / "agentwt").exists():
        from git_agent_wt.timeline import snapshots

        snapshots.try_to_take(worktree, "before", label)
