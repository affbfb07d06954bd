"""`wait`: waits for runs that someone else supervises."""

from __future__ import annotations

import math
import time

from git_agent_wt.guard import leases
from git_agent_wt.runs import verdict
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import some
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Selection


def wait(repo: Repo, selection: Selection, timeout: float | None) -> list[RunResult]:
    """Returns when they have all ended or the time is up. Those still running say so."""
    worktrees = [found.worktree for found in select.several(repo, selection, with_removed=True)]
    deadline = time.monotonic() + (math.inf if timeout is None else timeout)
    names = some([worktree.name for worktree in worktrees], 3)
    with repo.reporter.progress(f"waiting for {names}"):
        while any(map(leases.is_busy, worktrees)) and time.monotonic() < deadline:
            time.sleep(0.05)
    return [verdict.result_of(worktree) for worktree in worktrees]
