"""Ends runs from outside."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from git_agent_wt.guard import leases, processes
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree


def stop_runs(repo: Repo, worktrees: Sequence[Worktree], patience: float) -> list[Worktree]:
    """Ends the runs' processes, and returns the worktrees that are still busy after `patience` seconds.

    That includes what a finished run has left behind. Their supervisors live on to give a verdict,
    which keeps the changes.
    """
    repo.require_writable()
    busy = list(filter(leases.is_busy, worktrees))
    runs = [worktree.record.run for worktree in worktrees if worktree.record.run]
    for worktree in busy:
        with suppress(FileNotFoundError):
            leases.ask_to_stop(worktree)
    deadline = time.monotonic() + patience
    with repo.reporter.progress("stopping"):
        processes.end(lambda: processes.of_runs(runs))
        while busy and time.monotonic() < deadline:
            processes.end(lambda: processes.of_runs(runs))
            time.sleep(0.05)
            busy = list(filter(leases.is_busy, busy))
    return busy
