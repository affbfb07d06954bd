"""Who is still there. Liveness is a held lock, never a process id."""

from __future__ import annotations

from pathlib import Path

from git_agent_wt.guard import processes
from git_agent_wt.repo import files, locks
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree

_SESSION = "session:"


def new_run(repo: Repo) -> tuple[str, locks.Lock]:
    """A run's name and its lease, which the command inherits: it lasts if only the supervisor dies."""
    run = files.token()
    return run, repo.lock(f"run-{run}", "a new run")


def run_lease(repo: Repo, run: str) -> Path:
    return repo.lock_path(f"run-{run}")


def is_running(worktree: Worktree) -> bool:
    if worktree.record.state != "running" or not worktree.record.run:
        return False
    # Some launchers close the descriptors that they inherit.
    return locks.is_held(run_lease(worktree.repo, worktree.record.run)) or bool(
        processes.of_runs([worktree.record.run])
    )


def is_busy(worktree: Worktree) -> bool:
    """Like `is_running`, but also during the verdict and the last lines of the log."""
    run = worktree.record.run
    if run and locks.is_held(run_lease(worktree.repo, run)):
        return True
    return worktree.is_current() and is_running(worktree)


def has_crashed(worktree: Worktree) -> bool:
    if worktree.record.state != "running" or is_running(worktree):
        return False
    # Otherwise the verdict came between reading the record and trying the lease.
    return worktree.is_current()


def ask_to_stop(worktree: Worktree) -> None:
    """Written into the lease, which goes when the run does."""
    with run_lease(worktree.repo, str(worktree.record.run)).open("r+") as lease:
        lease.truncate(1)


def was_stopped(worktree: Worktree) -> bool:
    return bool(files.read_line(run_lease(worktree.repo, str(worktree.record.run))))


def new_session(repo: Repo) -> tuple[str, locks.Lock]:
    """An owner whose claims end when the lock is released, or its process dies."""
    session = files.token()
    return _SESSION + session, repo.lock(f"session-{session}", "a new session")


def owner_of(worktree: Worktree) -> str | None:
    session = (worktree.record.owner or "").removeprefix(_SESSION)
    if worktree.record.owner and session != worktree.record.owner and session.isalnum():
        return (
            worktree.record.owner
            if locks.is_held(worktree.repo.lock_path(f"session-{session}"))
            else None
        )
    return worktree.record.owner
