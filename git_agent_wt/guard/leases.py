"""Who is still there. Liveness is a held lock, never a process id."""

from __future__ import annotations

from pathlib import Path

from git_agent_wt.guard import processes
from git_agent_wt.repo import files, locks, records
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo

_SESSION = "session:"


def new_run(repo: Repo) -> tuple[str, locks.Lock]:
    """A run's name and its lease, which the command inherits: it lasts if only the supervisor dies."""
    run = files.token()
    return run, repo.lock(f"run-{run}", "a new run")


def run_lease(repo: Repo, run: str) -> Path:
    return repo.lock_path(f"run-{run}")


def is_running(repo: Repo, record: Record) -> bool:
    if record.state != "running" or not record.run:
        return False
    # Some launchers close the descriptors that they inherit.
    return locks.is_held(run_lease(repo, record.run)) or bool(processes.of_runs([record.run]))


def has_crashed(repo: Repo, record: Record) -> bool:
    if record.state != "running" or is_running(repo, record):
        return False
    # Otherwise the verdict came between reading the record and trying the lease.
    return records.load(repo, record.name) == record


def ask_to_stop(repo: Repo, record: Record) -> None:
    """Written into the lease, which goes when the run does."""
    with run_lease(repo, str(record.run)).open("r+") as lease:
        lease.truncate(1)


def was_stopped(repo: Repo, record: Record) -> bool:
    return bool(files.read_line(run_lease(repo, str(record.run))))


def new_session(repo: Repo) -> tuple[str, locks.Lock]:
    """An owner whose claims end when the lock is released, or its process dies."""
    session = files.token()
    return _SESSION + session, repo.lock(f"session-{session}", "a new session")


def owner_of(repo: Repo, record: Record) -> str | None:
    session = (record.owner or "").removeprefix(_SESSION)
    if record.owner and session != record.owner and session.isalnum():
        return record.owner if locks.is_held(repo.lock_path(f"session-{session}")) else None
    return record.owner
