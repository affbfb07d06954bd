"""`list` and `status`: the state of the worktrees, and the runs that have lately failed."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import NamedTuple

from git_agent_wt.git.config import DAY
from git_agent_wt.git.uncommitted import Status
from git_agent_wt.guard import servers
from git_agent_wt.state import registry, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, reasons, report
from git_agent_wt.status.describe import Described, Describer, quick_statuses
from git_agent_wt.status.measuring import Cache
from git_agent_wt.system import files
from git_agent_wt.verbs.working import StatusRequest
from git_agent_wt.worktrees import conversations, select

_DAYS_OF_LANDINGS = 3
_THREADS = min(max(os.cpu_count() or 0, 2), 8)


@dataclass(frozen=True)
class FailedRun:
    """A row of `Overview.failed`, as JSON has it."""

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


@dataclass(frozen=True)
class Waiting:
    """An agent that has changed nothing, as JSON and the Python API have it."""

    name: str
    answer: str | None
    why: str
    title: str | None
    agent: str
    since: datetime
    paused: report.Paused | None = None


@dataclass(frozen=True)
class LandedTask:
    """A task that `--land` has landed, as JSON and the Python API have it."""

    name: str
    title: str | None
    target: str | None
    commit: str
    files: int | None
    new_files: tuple[str, ...]
    fix_rounds: int
    flaky: bool
    cost_usd: float | None
    time: datetime


class Overview(NamedTuple):
    """All that `list` shows. Each list is oldest first, but that of the failed runs."""

    worktrees: list[report.Worktree]
    others: list[report.Worktree]
    setting_up: list[report.Worktree]
    failed: Sequence[report.Worktree] = ()
    """The past day's runs that failed, or wiped their work, and were cleaned up."""
    waiting: Sequence[report.Worktree] = ()
    """The agents that changed nothing, so that only their conversations are left."""
    landed: Sequence[report.Worktree] = ()
    """What `--land` has landed lately."""

    @property
    def cost_usd(self) -> float | None:
        """What all these agents have cost, as far as their clients say."""
        costs = [
            row.agent.cost_usd for rows in self for row in rows if row.agent and row.agent.cost_usd
        ]
        return round(sum(costs), 6) if costs else None


def list_worktrees(repo: Repo, fetch: bool = False) -> list[report.Worktree]:
    """The part of the overview that the Python API offers."""
    return overview(repo, fetch=fetch).worktrees


def overview(repo: Repo, with_sizes: bool = False, fetch: bool = False) -> Overview:
    """Describes everything, with as few calls of git as may be."""
    planned, ours = _planned_and_made(repo)
    settled = [each for each in ours if not each.record.intent]
    others = [each for each in Worktree.load_others(repo) if not each.record.intent]
    if fetch:
        _fetch(repo, [*settled, *others])
    cache = Cache(repo)
    described = _described(repo, [*settled, *others], cache)
    cache.save()
    described = _with_processes([*settled, *others], described)
    if with_sizes:
        with repo.reporter.progress("measuring"):
            described = [replace(each, bytes=files.disk_usage(each.path)) for each in described]
    waiting = conversations.waiting(repo)
    failed = _failed_runs(repo, retried={each.name for each in (*planned, *ours, *waiting)})
    return Overview(
        [*described[: len(settled)], *map(describe.describe, planned)],
        described[len(settled) :],
        _arriving(ours),
        [_with_size(each) if with_sizes else describe.removed(each) for each in failed],
        list(map(describe.removed, waiting)),
        _landed(repo),
    )


def _planned_and_made(repo: Repo) -> tuple[list[Worktree], list[Worktree]]:
    """Our worktrees, each once though it starts meanwhile. A scratch worktree is nobody's business."""
    planned = Worktree.load_planned(repo)
    made = [each for each in select.ours(repo) if not each.record.scratch]
    started = {each.id for each in made}
    return [each for each in planned if each.id not in started], made


def _landed(repo: Repo) -> list[report.Worktree]:
    records = tables.delivered(repo.database, since=time.time() - _DAYS_OF_LANDINGS * DAY)
    return [describe.removed(Worktree(repo, each)) for each in records]


def _with_processes(
    worktrees: Sequence[Worktree], rows: Sequence[report.Worktree]
) -> list[report.Worktree]:
    found = servers.residents(each.folder for each in worktrees)

    def completed(worktree: Worktree, row: report.Worktree) -> report.Worktree:
        if not (inside := found.get(worktree.folder)):
            return row
        left = {
            each.pid: each
            for each in inside
            if each.is_of(worktree.run.id) and row.state != "running"
        }
        commands = [each.row.command for each in left.values() if each.row.parent not in left]
        ports = sorted({port for each in inside for port in each.ports})
        return replace(row, listens=tuple(ports), left_running=tuple(commands))

    return list(map(completed, worktrees, rows))


def _fetch(repo: Repo, worktrees: Sequence[Worktree]) -> None:
    from git_agent_wt.forge import asking

    asking.fetch(repo, worktrees)


def outline(repo: Repo) -> Overview:
    """What can be said at once, without a look at any worktree's files."""
    planned, ours = _planned_and_made(repo)
    settled = [_from_record(each) for each in (*ours, *planned) if not each.record.intent]
    others = [_from_record(each) for each in Worktree.load_others(repo)]
    return Overview(settled, others, _arriving(ours))


def _from_record(worktree: Worktree) -> report.Worktree:
    return describe.from_record(worktree, describe.state_of(worktree))


def _arriving(ours: Sequence[Worktree]) -> list[report.Worktree]:
    return [_from_record(each) for each in ours if each.record.intent in ("creating", "restoring")]


def _described(repo: Repo, worktrees: Sequence[Worktree], cache: Cache) -> list[report.Worktree]:
    linked = [each for each in worktrees if registry.link_state(each) == "sound"]
    shares = [linked[first::_THREADS] for first in range(min(_THREADS, len(linked)))]
    statuses: dict[str, Status] = {}
    with ThreadPoolExecutor(_THREADS) as threads:
        reading = threads.map(quick_statuses, shares)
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


def _failed_runs(repo: Repo, retried: set[str]) -> list[Worktree]:
    """The removed worktrees whose run failed in the last day and left work or a log, newest first."""
    found = []
    for record in reversed(tables.removed_and_listed(repo.database)):
        worktree = Worktree(repo, record)
        is_recent = record.removal and record.removal.time >= time.time() - DAY
        is_open = is_recent and record.is_a_failed_run and record.name not in retried
        if (
            record.is_a_failed_run
            and record.is_left_paused
            or is_open
            and (worktree.restorable_as or worktree.log.exists())
        ):
            found.append(worktree)
    return found


def _with_size(removed: Worktree) -> report.Worktree:
    from git_agent_wt.trash import store

    entry = store.entry_of(removed)
    return replace(describe.removed(removed), bytes=store.size(removed.repo, entry) if entry else 0)


def as_json(repo: Repo, found: Overview) -> dict[str, object]:
    """The keys of `list --json`, where the rows of removed worktrees have shapes of their own."""
    failed = [_as_failed_run(repo, each) for each in found.failed]
    return found._asdict() | {
        "failed": failed,
        "waiting": list(map(as_waiting, found.waiting)),
        "landed": list(map(as_landed, found.landed)),
        "cost_usd": found.cost_usd,
    }


def list_landed(repo: Repo) -> list[LandedTask]:
    """What `--land` has landed in the past three days, oldest first."""
    return list(map(as_landed, _landed(repo)))


def as_landed(row: report.Worktree) -> LandedTask:
    """A row of `Overview.landed`, in its own shape."""
    assert row.delivery and row.removal
    return LandedTask(
        name=row.name,
        title=row.title,
        target=row.target,
        commit=row.delivery.commit,
        files=row.changes.files,
        new_files=row.delivery.new_files,
        fix_rounds=row.fix_rounds,
        flaky=row.delivery.flaky,
        cost_usd=row.agent.cost_usd if row.agent else None,
        time=row.removal.time,
    )


def list_waiting(repo: Repo) -> list[Waiting]:
    """The conversations that have no worktree and wait for an answer, oldest first."""
    return [as_waiting(describe.removed(each)) for each in conversations.waiting(repo)]


def as_waiting(row: report.Worktree) -> Waiting:
    """A row of `Overview.waiting`, in its released shape."""
    assert row.agent and row.removal
    agent = row.agent
    return Waiting(
        row.name, agent.answer, str(row.why), row.title, agent.name, row.removal.time, row.paused
    )


def _as_failed_run(repo: Repo, row: report.Worktree) -> FailedRun:
    assert row.removal
    return FailedRun(
        id=row.removal.id,
        name=row.name,
        reason=row.removal.reason,
        removed=row.removal.time,
        expires=row.removal.time + timedelta(days=repo.config.trash_days),
        bytes=row.bytes,
        title=row.title,
        command=row.command,
        exit_code=row.exit_code,
        ending=row.removal.ending,
        restorable=row.removal.restorable,
        wiped=row.wiped,
        why=row.why,
    )


def status(repo: Repo, request: StatusRequest) -> report.Worktree:
    """Describes the worktree of that name, or the one that the caller is in."""
    worktree = select.one_or_removed(repo, request.name)
    if (
        worktree.removal
        and not worktree.removal.is_a_landing
        and not worktree.record.is_left_paused
    ):
        raise select.not_found(repo, str(request.name))
    if worktree.removal:
        return describe.removed(worktree)
    if request.fetch and not worktree.is_planned:
        _fetch(repo, [worktree])
    (alone,) = _with_processes([worktree], [describe.describe(worktree)])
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
