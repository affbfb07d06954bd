"""`list` and `status`: the state of the worktrees, and the runs that have lately failed."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.git.config import DAY
from git_agent_wt.git.uncommitted import Status, read_each
from git_agent_wt.state import provided, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, reasons, report
from git_agent_wt.status.describe import Described, Describer
from git_agent_wt.status.measuring import Cache
from git_agent_wt.system import files
from git_agent_wt.verbs.working import StatusRequest
from git_agent_wt.worktrees import select

if TYPE_CHECKING:
    from git_agent_wt.trash.store import Entry

_THREADS = min(max(os.cpu_count() or 0, 2), 8)


@dataclass(frozen=True)
class FailedRun:
    """The trash entry of a run that failed, or wiped its own work, and was cleaned up."""

    id: str
    name: str
    reason: str
    removed: datetime
    expires: datetime
    bytes: int | None
    title: str | None
    command: tuple[str, ...] | None
    exit_code: int | None
    ending: str | None
    restorable: bool
    """False if it made nothing, and only its log is left."""
    wiped: bool
    """It lost work that its timeline holds, and ended with no changes."""
    why: str | None = None
    """What cut its agent's turn short."""


@dataclass(frozen=True)
class Waiting:
    """An agent that has changed nothing, so that only its conversation is left."""

    name: str
    answer: str | None
    why: str
    title: str | None
    agent: str
    since: datetime


class Overview(NamedTuple):
    """All that `list` shows. Each list of worktrees is oldest first."""

    worktrees: list[report.Worktree]
    others: list[report.Worktree]
    setting_up: list[report.Worktree]
    failed: list[FailedRun]
    waiting: Sequence[Waiting] = ()


def list_worktrees(repo: Repo, fetch: bool = False) -> list[report.Worktree]:
    """The part of the overview that the Python API offers."""
    return overview(repo, fetch=fetch).worktrees


def overview(repo: Repo, with_sizes: bool = False, fetch: bool = False) -> Overview:
    """Describes everything, with as few calls of git as may be."""
    ours = select.ours(repo)
    settled = [each for each in ours if not each.record.intent]
    others = [each for each in Worktree.load_others(repo) if not each.record.intent]
    if fetch:
        _fetch(repo, [*settled, *others])
    cache = Cache(repo)
    described = _described(repo, [*settled, *others], cache)
    cache.save()
    if with_sizes:
        with repo.reporter.progress("measuring"):
            described = [replace(each, bytes=files.disk_usage(each.path)) for each in described]
    retried = {each.name for each in ours}
    entries = _trash(repo)
    waiting = _waiting(repo, entries)
    retried |= {each.name for each in waiting}
    failed = [each for each in _failed_runs(repo, entries, with_sizes) if each.name not in retried]
    return Overview(
        described[: len(settled)],
        described[len(settled) :],
        _arriving(ours),
        failed,
        waiting,
    )


def _fetch(repo: Repo, worktrees: Sequence[Worktree]) -> None:
    from git_agent_wt.forge import asking

    asking.fetch(repo, worktrees)


def outline(repo: Repo) -> Overview:
    """What can be said at once, without a look at any worktree's files."""
    ours = select.ours(repo)
    settled = [_from_record(each) for each in ours if not each.record.intent]
    others = [_from_record(each) for each in Worktree.load_others(repo)]
    return Overview(settled, others, _arriving(ours), [])


def _from_record(worktree: Worktree) -> report.Worktree:
    return describe.from_record(worktree, describe.state_of(worktree))


def _arriving(ours: Sequence[Worktree]) -> list[report.Worktree]:
    return [_from_record(each) for each in ours if each.record.intent in ("creating", "restoring")]


def _described(repo: Repo, worktrees: Sequence[Worktree], cache: Cache) -> list[report.Worktree]:
    linked = [each for each in worktrees if registry.link_state(each) == "sound"]
    shares = [linked[first::_THREADS] for first in range(min(_THREADS, len(linked)))]
    statuses: dict[str, Status] = {}
    with ThreadPoolExecutor(_THREADS) as threads:
        reading = threads.map(_quick_statuses, shares)
        describer = Describer(repo, worktrees, cache)
        for share in reading:
            statuses |= share
        known = [statuses.get(worktree.id) for worktree in worktrees]

        def confirmed(quick: Described) -> Described:
            # "Landed" invites a removal, so it gets a second, thorough look.
            if not quick.seen.landed:
                return quick
            return describer.describe_each([quick.subject.worktree], [None], thorough=True)[0]

        quick = describer.describe_each(worktrees, known, mapper=threads.map)
        rows = list(threads.map(confirmed, quick))
        if len(rows) < 2:
            return [row.seen for row in rows]
        from git_agent_wt.status import neighbours

        return neighbours.related(repo, describer, rows, threads.map)


def _quick_statuses(worktrees: Sequence[Worktree]) -> dict[str, Status]:
    """By worktree id. Empty if one call could not read them all."""
    statuses = read_each([worktree.folder for worktree in worktrees]) or ()
    return {
        worktree.id: provided.without_provided(status, worktree.folder, worktree.admin)
        for worktree, status in zip(worktrees, statuses, strict=False)
    }


def _trash(repo: Repo) -> list[Entry]:
    if not files.names_in(repo.state / "trash"):
        return []
    from git_agent_wt.trash import store

    return store.load_all(repo, "entry", "receipt")


def list_waiting(repo: Repo) -> list[Waiting]:
    """The conversations that have no worktree and wait for an answer, oldest first."""
    return _waiting(repo, _trash(repo))


def _waiting(repo: Repo, entries: list[Entry]) -> list[Waiting]:
    if not entries:
        return []
    from git_agent_wt.trash import conversations

    return [
        Waiting(
            name=entry.stored.name,
            answer=said.answer,
            why=str(said.waits_because),
            title=entry.stored.title,
            agent=said.name,
            since=report.moment(entry.removed),
        )
        for entry, said in conversations.waiting(repo, entries)
    ]


def _failed_runs(repo: Repo, entries: list[Entry], with_sizes: bool) -> list[FailedRun]:
    """Those of the last day that have left work or a log, newest first."""
    if not (recent := [each for each in entries if each.removed >= time.time() - DAY]):
        return []
    from git_agent_wt.trash import store

    failed = [each for each in recent if each.reason in store.VERDICTS and _has_failed(each)]
    return [
        FailedRun(
            id=entry.id,
            name=entry.stored.name,
            reason=entry.reason,
            removed=report.moment(entry.removed),
            expires=report.moment(entry.expires(repo)),
            bytes=store.size(repo, entry) if with_sizes else None,
            title=entry.stored.title,
            command=tuple(entry.stored.command or ()) or None,
            exit_code=entry.stored.exit_code,
            ending=entry.stored.ending,
            restorable=not store.is_empty(entry),
            wiped=_was_wiped(entry),
            why=Worktree(repo, entry.stored).unfinished,
        )
        for entry in failed
        if not store.is_empty(entry) or entry.log(repo).exists()
    ]


def _has_failed(entry: Entry) -> bool:
    record = entry.stored
    return (record.ending in describe.FAILURES or _was_wiped(entry)) and not record.scratch


def _was_wiped(entry: Entry) -> bool:
    return entry.stored.lost_work and entry.reason == "unchanged"


def status(repo: Repo, request: StatusRequest) -> report.Worktree:
    """Describes the worktree of that name, or the one that the caller is in."""
    worktree = select.one(repo, request.name)
    if request.fetch:
        _fetch(repo, [worktree])
    alone = describe.describe(worktree)
    if not reasons.has_changes(alone):
        return alone
    everyone = overview(repo)
    for listed in (*everyone.worktrees, *everyone.others):
        if listed.git_dir == alone.git_dir:
            worse = listed if alone.attention == "ready" and listed.why else alone
            return replace(
                alone,
                attention=worse.attention,
                why=worse.why,
                conflicts_with=listed.conflicts_with,
            )
    return alone
