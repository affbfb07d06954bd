"""Whether a run or a session is still alive.

Each holds a lock, its lease, for as long as it lives. A process id is never trusted for that.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from git_agent_wt.guard import processes
from git_agent_wt.state import queued
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks

_SESSION = "session:"


def new_run(repo: Repo) -> tuple[str, locks.Lock]:
    """A new run's name and its lease.

    The command inherits the lease, so it lasts if only the supervisor dies.
    """
    run = files.token()
    return run, repo.lock(f"run-{run}", "a new run")


def run_lease(repo: Repo, run: str) -> Path:
    """The lock file of a run's lease."""
    return repo.lock_path(f"run-{run}")


def is_running(worktree: Worktree) -> bool:
    """Whether the worktree has a run that is alive and has no verdict yet."""
    run = worktree.record.run
    if worktree.record.state != "running" or not run:
        return False
    if locks.is_held(run_lease(worktree.repo, run)):
        return True
    # Some launchers close the descriptors that they inherit.
    return bool(processes.of_runs([run]))


def is_busy(worktree: Worktree) -> bool:
    """Like `has_its_own_run`, but also until each queued follow-up is over."""
    return has_its_own_run(worktree) or bool(queued.alive(worktree))


def has_its_own_run(worktree: Worktree) -> bool:
    """Like `is_running`, but also during the verdict, the last lines of the log and a landing."""
    run = worktree.record.run
    if run and locks.is_held(run_lease(worktree.repo, run)):
        return True
    return is_landing(worktree) or (worktree.is_current() and is_running(worktree))


def _landing_lease(worktree: Worktree) -> str:
    """The name of the lease of whoever sees a worktree through its landing and its repairs."""
    return f"lander-{worktree.id}"


def is_landing(worktree: Worktree) -> bool:
    """Whether someone has that lease."""
    return locks.is_held(worktree.repo.lock_path(_landing_lease(worktree)))


def has_crashed(worktree: Worktree) -> bool:
    """Whether the worktree's run died without a verdict."""
    if worktree.record.state != "running" or is_running(worktree):
        return False
    # If the record has changed, the verdict came between reading it and trying the lease.
    return worktree.is_current()


def runs_of(worktree: Worktree) -> list[str]:
    """Its queued follow-ups, and then its latest run."""
    runs = [*(each.run for each in queued.alive(worktree)), worktree.record.run]
    return list(filter(None, runs))


def ask_to_stop(worktree: Worktree) -> None:
    """Notes that its runs and its landing are being stopped. The note is in each lease, and goes with it."""
    follow_ups = [run_lease(worktree.repo, each.run) for each in queued.alive(worktree)]
    for path in (*follow_ups, *_leases_of(worktree)):
        with suppress(FileNotFoundError), path.open("r+") as lease:
            lease.truncate(1)


def was_stopped(worktree: Worktree) -> bool:
    """Whether `ask_to_stop` was called for the worktree's run."""
    return any(map(says_stop, _leases_of(worktree)))


def says_stop(lease: Path) -> bool:
    """Whether `ask_to_stop` was called for the holder of this lease."""
    return bool(files.read_line(lease)) and locks.is_held(lease)


def _leases_of(worktree: Worktree) -> list[Path]:
    repo = worktree.repo
    return [run_lease(repo, str(worktree.record.run)), repo.lock_path(_landing_lease(worktree))]


def take_landing_lease(worktree: Worktree, patience: float = 0) -> locks.Lock | None:
    """None if someone else has it. A note to stop passes to it from the lease of the run."""
    lease = worktree.repo.try_lock(_landing_lease(worktree), patience)
    if lease:
        os.ftruncate(lease.descriptor, 0)  # a holder that was killed may have left one
        if was_stopped(worktree):
            os.ftruncate(lease.descriptor, 1)
    return lease


def new_session(repo: Repo) -> tuple[str, locks.Lock]:
    """A new owner's name and its lease. Its claims end with the lease, or with its process."""
    session = files.token()
    return _SESSION + session, repo.lock(f"session-{session}", "a new session")


def owner_of(worktree: Worktree) -> str | None:
    """The worktree's owner, unless that is a session which has ended."""
    return live_owner(worktree.repo, worktree.record.owner)


def live_owner(repo: Repo, owner: str | None) -> str | None:
    """That owner, unless it is a session which has ended."""
    if not owner or not owner.startswith(_SESSION):
        return owner
    session = owner.removeprefix(_SESSION)
    if session.isalnum() and not locks.is_held(repo.lock_path(f"session-{session}")):
        return None
    return owner
