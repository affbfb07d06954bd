"""`list`: the state of every worktree."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from git_agent_wt.lifecycle import report, select
from git_agent_wt.lifecycle.describer import Describer
from git_agent_wt.repo import provided, registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Status, read_each
from git_agent_wt.repo.worktree import Worktree

_THREADS = 4


def list_worktrees(repo: Repo) -> list[report.Worktree]:
    """Describes them all, oldest first, with as few calls of git as may be."""
    worktrees = select.settled(repo)
    linked = [each for each in worktrees if registry.link_state(each) == "sound"]
    shares = [linked[first::_THREADS] for first in range(min(_THREADS, len(linked)))]
    statuses: dict[str, Status] = {}
    with ThreadPoolExecutor(_THREADS) as threads:
        reading = threads.map(_quick_statuses, shares)
        describer = Describer(repo, worktrees)
        for share in reading:
            statuses |= share

        def described(worktree: Worktree) -> report.Worktree:
            quick = describer.describe(worktree, statuses.get(worktree.id))
            # "Landed" invites a removal, so it gets a second, thorough look.
            return describer.describe(worktree, thorough=True) if quick.landed else quick

        return list(threads.map(described, worktrees))


def _quick_statuses(worktrees: Sequence[Worktree]) -> dict[str, Status]:
    """By worktree id. Empty if one call could not read them all."""
    statuses = read_each([worktree.folder for worktree in worktrees]) or ()
    return {
        worktree.id: provided.without_provided(status, worktree.folder, worktree.admin)
        for worktree, status in zip(worktrees, statuses, strict=False)
    }
