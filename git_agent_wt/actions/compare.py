"""`compare`: attempts side by side. Apart from a test that is asked for, it leaves them alone."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Literal

from git_agent_wt.actions import detached, run, session, status
from git_agent_wt.actions.detached import Found
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import own_changes, records, staging, trees
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import store
from git_agent_wt.workspace.supervisor import Launch

_MOST_AT_ONCE = 8


@dataclass(frozen=True)
class Attempt:
    name: str
    outcome: Literal["preserved", "auto-cleaned", "running"]
    state: status.State
    exit_code: int | None
    seconds: float | None
    files: int | None = None
    insertions: int | None = None
    deletions: int | None = None
    test: Literal["passed", "failed"] | None = None
    conflicts: tuple[str, ...] | None = None
    """Paths that conflict with the target."""
    overlaps: tuple[str, ...] = ()
    """The other attempts that touch any of the same files."""
    trash_id: str | None = None
    error: str | None = None
    """Why its changes could not be determined."""


def select(repo: Repo, given: Sequence[str], group: str | None) -> list[Found]:
    """With no names, the caller's latest group, else every worktree."""
    if given or group is not None:
        return detached.find_all(repo, given, group)
    live = [record for record in records.load_all(repo) if not record.intent]
    here = [record for record in live if record.folder(repo) == repo.caller]
    groups = [
        record.group
        for record in here or live
        if record.group and (here or record.target == repo.branch)
    ]
    return (
        detached.find_all(repo, (), groups[-1])
        if groups
        else [Found(record, None) for record in live]
    )


def compare(
    repo: Repo, among: Sequence[Found], test: str | None = None, default_test: bool = True
) -> list[Attempt]:
    """A test that is given always runs; `agentwt.test` runs only where it has no valid result."""
    run.check_test(test)
    if among:
        repo.require_writable()
    command = test or (repo.config.test if default_test else "")
    with (
        repo.reporter.progress("testing" if command else "comparing"),
        ThreadPoolExecutor(_MOST_AT_ONCE) as threads,
    ):
        measured = list(
            threads.map(lambda found: _measure(repo, found, command, bool(test)), among)
        )
    return [
        replace(
            attempt,
            overlaps=tuple(
                other.name for other, theirs in measured if other is not attempt and paths & theirs
            ),
        )
        for attempt, paths in measured
    ]


def require_measured(attempts: Sequence[Attempt]) -> None:
    if failed := [attempt for attempt in attempts if attempt.error]:
        reasons = "; ".join(f"'{attempt.name}': {attempt.error}" for attempt in failed)
        raise AgentwtError("git-failed", f"cannot tell the changes of {reasons}")


def _measure(repo: Repo, found: Found, command: str, always: bool) -> tuple[Attempt, set[str]]:
    record, entry = found
    if always and record.test and record.test.get("command") != command:
        record = record._replace(test=None)
    if entry or record.intent == "removing":
        attempt = Attempt(record.name, "auto-cleaned", "removed", record.exit_code, record.seconds)
        attempt = replace(
            attempt, trash_id=entry.id if entry and not store.is_empty(entry) else None
        )
    else:
        state = status.state_of(repo, record)
        outcome: Literal["running", "preserved"] = "running" if state == "running" else "preserved"
        attempt = Attempt(record.name, outcome, state, record.exit_code, record.seconds)
    try:
        if attempt.state == "removed":
            return _of_removed(repo, Found(record, entry), attempt), set()
        taken = staging.take(repo, record)
        staging.warn_of_omissions(repo, taken, f"of '{record.name}'")
        target = own_changes.target_tip(repo.git, record)
        start = own_changes.start_of(repo, record, taken.head, taken.tree)
        size = trees.size(repo.git, start, taken.tree)
        conflicts = (
            tuple(trees.three_way(repo.git, start, target, taken.tree).conflicts)
            if target
            else None
        )
        stored = record.test if record.test and taken.tree in record.test.get("trees", ()) else None
        if (
            command
            and attempt.state != "running"
            and (always or not stored or stored.get("command") != command)
        ):
            stored = _test(repo, record, command)
    except (AgentwtError, OSError) as error:
        return replace(attempt, error=explain(error).message), set()
    return replace(_sized(attempt, size, stored), conflicts=conflicts), set(size.paths)


def _of_removed(repo: Repo, found: Found, attempt: Attempt) -> Attempt:
    record, entry = found
    if record.changes == [0, 0]:
        return _sized(attempt, trees.Size([], 0, 0), record.test)
    if entry and entry.reason == "failed" and entry.checkpoint and entry.head:
        target = own_changes.target_tip(repo.git, record)
        start = own_changes.span(repo.git, record, entry.head, target, entry.checkpoint).start
        return _sized(attempt, trees.size(repo.git, start, entry.checkpoint), record.test)
    return attempt


def _sized(attempt: Attempt, size: trees.Size, test: dict[str, Any] | None) -> Attempt:
    attempt = replace(
        attempt, files=len(size.paths), insertions=size.insertions, deletions=size.deletions
    )
    return replace(attempt, test="passed" if test.get("passed") else "failed") if test else attempt


def _test(repo: Repo, record: Record, command: str) -> dict[str, Any] | None:
    log = run.open_log(repo, record)
    try:
        os.write(log, os.fsencode(f"testing: {command}\n"))
        ended, result = run.run_test(repo, record, command, Launch((), stdout=log, stderr=log))
    finally:
        os.close(log)
    if ended.interrupted:
        return None
    session.update(repo, record, test=result)
    return result
