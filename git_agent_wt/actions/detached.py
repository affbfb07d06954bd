"""`wait`, `stop` and `logs`: runs that someone else supervises."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, NamedTuple

from git_agent_wt.actions import session, status
from git_agent_wt.actions.verdict import RunResult
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases, processes
from git_agent_wt.repo import locks, records
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import store
from git_agent_wt.wording import some

_STOP_SECONDS = 60
_VERDICTS = ("failed", "unchanged")


class Found(NamedTuple):
    record: Record
    entry: store.Entry | None
    """Set once the worktree has been removed."""

    def log(self, repo: Repo) -> Path:
        return self.entry.log(repo) if self.entry else self.record.log(repo)


def find(repo: Repo, name: str | None) -> Found:
    """A worktree, or what is left of one that was cleaned up."""
    try:
        return Found(session.find(repo, name), None)
    except AgentwtError as error:
        if (
            error.code == "not-found"
            and name
            and (entry := store.find(repo, name, "entry", "receipt"))
        ):
            return Found(entry.worktree, entry)
        raise


def find_all(repo: Repo, given: Sequence[str], group: str | None) -> list[Found]:
    """By name, or a group with those of its attempts that their verdict cleaned up."""
    if given and group is not None:
        raise AgentwtError("usage", "give names or --group, but not both")
    if group is None:
        return list(
            {
                each.record.id: each
                for each in [find(repo, name) for name in given] or [find(repo, None)]
            }.values()
        )
    found = {
        record.name: Found(record, None)
        for record in records.load_all(repo)
        if record.group == group
    }
    for entry in store.load_all(repo, "entry", "receipt"):
        if entry.worktree.group == group and entry.reason in _VERDICTS:
            found.setdefault(entry.worktree.name, Found(entry.worktree, entry))
    if not found:
        raise session.no_group(repo, group)
    return sorted(found.values(), key=lambda each: each.record.created)


def again(repo: Repo, record: Record) -> Found:
    """The same worktree as it is now."""
    if (current := records.load(repo, record.name)) and current.id == record.id:
        return Found(current, None)
    entries = (
        each for each in store.load_all(repo, "entry", "receipt") if each.worktree.id == record.id
    )
    if entry := next(entries, None):
        return Found(entry.worktree, entry)
    # A run in the foreground that made nothing leaves nothing to ask.
    return Found(record._replace(intent="removing", changes=[0, 0]), None)


def is_busy(repo: Repo, record: Record) -> bool:
    """Unlike its state, the lease also covers the verdict and the last lines of the log."""
    if record.run and locks.is_held(leases.run_lease(repo, record.run)):
        return True
    return records.load(repo, record.name) == record and leases.is_running(repo, record)


def result_of(repo: Repo, record: Record) -> RunResult:
    busy = is_busy(repo, record)
    record, entry = again(repo, record)
    warnings = tuple(record.warnings or ())
    if entry or (record.intent == "removing" and not busy):
        trash_id = entry.id if entry and not store.is_empty(entry) else None
        result = RunResult(
            status.removed(repo, record),
            "auto-cleaned",
            record.exit_code,
            trash_id,
            warnings,
            record.ending,
        )
        # Otherwise the run preserved it, and someone removed it since.
        return (
            result
            if not entry or entry.reason in _VERDICTS
            else replace(result, outcome="preserved")
        )
    worktree = status.describe(repo, record)
    if busy:
        return RunResult(worktree, "running", None, None, warnings)
    return RunResult(worktree, "preserved", record.exit_code, None, warnings, record.ending)


def wait(repo: Repo, among: Sequence[Record], timeout: float | None) -> list[RunResult]:
    """Returns when they have all ended or the time is up. Those still running say so."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    with repo.reporter.progress(f"waiting for {some([record.name for record in among], 3)}"):
        while any(is_busy(repo, record) for record in among) and time.monotonic() < deadline:
            time.sleep(0.05)
    return [result_of(repo, record) for record in among]


def stop_all(repo: Repo, among: Sequence[Record], must_end: bool = True) -> None:
    """Ends the runs' processes. Their supervisors live on to give a verdict, which keeps the changes."""
    repo.require_writable()
    busy = [record for record in among if is_busy(repo, record)]
    runs = [str(record.run) for record in busy]
    for record in busy:
        with suppress(FileNotFoundError):
            leases.ask_to_stop(repo, record)
    deadline = time.monotonic() + (_STOP_SECONDS if must_end else 10)
    with repo.reporter.progress("stopping"):
        while busy and time.monotonic() < deadline:
            processes.end(lambda: processes.of_runs(runs))
            time.sleep(0.05)
            busy = [record for record in busy if is_busy(repo, record)]
    if busy and must_end:
        raise AgentwtError("timeout", f"still running: {some([record.name for record in busy])}")


def read_log(repo: Repo, found: Found, follow: bool) -> Iterator[bytes]:
    """In blocks. An open log stays readable while it is moved to the trash."""
    with _open_log(repo, found) as file:
        while True:
            more = follow and is_busy(repo, found.record)
            while block := file.read(1 << 16):
                yield block
            if not more:
                return
            time.sleep(0.1)


def log_tail(repo: Repo, record: Record, size: int) -> str:
    with suppress(AgentwtError), _open_log(repo, again(repo, record)) as file:
        file.seek(max(0, file.seek(0, 2) - size))
        return file.read(size).decode(errors="replace")
    return ""


def _open_log(repo: Repo, found: Found) -> BinaryIO:
    for _ in range(3):
        with suppress(FileNotFoundError):
            return found.log(repo).open("rb")
        time.sleep(0.05 * is_busy(repo, found.record))
        found = again(repo, found.record)
    reason = "only detached runs, fanout and compare --test write one"
    raise AgentwtError("not-found", f"worktree '{found.record.name}' has no log: {reason}")
