"""Whether a run or a session is still alive.

Each holds a lock, its lease, for as long as it lives. A process id is never trusted for that.
"""

from __future__ import annotations

from pathlib import Path

from git_agent_wt.guard import processes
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
    """Like `is_running`, but also during the verdict and the last lines of the log."""
    run = worktree.record.run
    if run and locks.is_held(run_lease(worktree.repo, run)):
        return True
    return worktree.is_current() and is_running(worktree)


def has_crashed(worktree: Worktree) -> bool:
    """Whether the worktree's run died without a verdict."""
    if worktree.record.state != "running" or is_running(worktree):
        return False
    # If the record has changed, the verdict came between reading it and trying the lease.
    return worktree.is_current()


def ask_to_stop(worktree: Worktree) -> None:
    """Notes that the run is being stopped. The note is in the lease, and so goes with the run."""
    with run_lease(worktree.repo, str(worktree.record.run)).open("r+") as lease:
        lease.truncate(1)


def was_stopped(worktree: Worktree) -> bool:
    """Whether `ask_to_stop` was called for the worktree's run."""
    return bool(files.read_line(run_lease(worktree.repo, str(worktree.record.run))))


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
