"""The work that commands leave to a background process. Each task loads only what it needs."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import locks

_ORDER = ("shrink", "gc", "settle", "refill")


def supervise(out: Terminal, repo: Repo, orders: str) -> None:
    """Carries out a detached run."""
    from git_agent_wt.cli.render import runs
    from git_agent_wt.runs import detach, execute
    from git_agent_wt.system.relay import Relay

    job = detach.take_over(repo, orders)
    with Relay() as relay, job.lease:
        result = execute.execute(
            job, execute.Streams(), relay, lambda: runs.end_of_output(out, job)
        )
        runs.verdict(out, result, job)


def watch(repo: Repo, name: str, worktree_id: str, lease: str, owner: str) -> None:
    """Snapshots a worktree while the lease is held and, if an owner is given, it is that one's."""
    from git_agent_wt.timeline.watching import Watcher

    worktree = Worktree.load(repo, name)
    if not worktree or worktree.id != worktree_id:
        return

    def is_wanted() -> bool:
        current = worktree.reloaded()
        if not current or (owner and current.record.owner != owner):
            return False
        return locks.is_held(repo.lock_path(lease))

    if is_wanted():
        Watcher(worktree, is_wanted).run()


def do_chores(repo: Repo, chores: Sequence[str]) -> None:
    """Does each chore, given as KIND or KIND:NAME. One that fails is left for a later time."""
    started = time.monotonic()
    for chore in sorted(chores, key=lambda chore: _ORDER.index(chore.partition(":")[0])):
        kind, _, name = chore.partition(":")
        if kind in ("settle", "refill"):
            # The second of the checkout must be over, and a short run must not compete with a refill.
            time.sleep(max(0, started + 1 - time.monotonic()))
        with suppress(AgentwtError, OSError):
            _do_chore(repo, kind, name)


def _do_chore(repo: Repo, kind: str, name: str) -> None:
    if kind == "shrink":
        from git_agent_wt.trash import tidy

        tidy.tidy(repo, expire=False, wait=False)
    elif kind == "gc":
        from git_agent_wt.actions import gc

        gc.gc(repo, wait=False)
    elif kind == "refill":
        from git_agent_wt.actions import pool

        pool.refill(repo)
    else:
        _settle(repo, name)


def _settle(repo: Repo, name: str) -> None:
    from git_agent_wt.workspace import checkout

    if lock := repo.try_lock_name(name):
        with lock:
            worktree = Worktree.load(repo, name)
            if worktree and not worktree.record.intent:
                checkout.settle_index(worktree)
