"""Describes worktrees: from their records alone, or with their status and what git measures."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.uncommitted import Reading, Status
from git_agent_wt.guard import activity, leases
from git_agent_wt.state import provided, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import report
from git_agent_wt.status.measuring import Cache, Mapper, Measurer, Measures, Subject
from git_agent_wt.status.report import Attention, Changes, State

FAILURES = ("failed", "timed-out", "test-failed", "setup-failed")
"""The endings of a run that count against its work."""
_MOST_FILES_TO_DATE = 200


def removed(worktree: Worktree) -> report.Worktree:
    """A worktree that is gone, with the changes that it had when its run ended."""
    commits, files = worktree.record.changes or (None, None)
    return replace(from_record(worktree, "removed"), changes=Changes(commits, files))


def just_made(worktree: Worktree) -> report.Worktree:
    """A worktree that was made a moment ago. If it starts from its target, git need not be asked."""
    starts_at_target = worktree.base == worktree.repo.head or worktree.record.carried
    if worktree.record.forked_at or (worktree.target and not starts_at_target):
        return describe(worktree)
    return replace(
        from_record(worktree, worktree.record.state),
        changes=Changes(0, 0),
        behind=0 if worktree.target else None,
        landed=False,
        pushed=False,
        target_conflicts=() if worktree.target else None,
    )


def describe(worktree: Worktree, status: Status | None = None) -> report.Worktree:
    """All the facts of one worktree. `status` spares a call if the caller has it."""
    return Describer(worktree.repo, [worktree]).describe(worktree, status, thorough=True)


def state_of(worktree: Worktree) -> State:
    """The stored state, corrected by what has become of its run and its folder."""
    record = worktree.record
    if record.state == "running" and not leases.has_crashed(worktree):
        return "running"
    is_away = not record.intent and not os.path.lexists(worktree.folder)
    if is_away and registry.link_state(worktree) == "missing":
        return "missing"
    if record.state == "running":
        return "crashed"
    if record.state == "preserved" and record.keep:
        return "kept"
    return record.state


def from_record(worktree: Worktree, state: State) -> report.Worktree:
    """What the record alone says. The facts that need git are unknown."""
    record = worktree.record
    described = report.Worktree(
        name=worktree.name,
        path=worktree.folder,
        branch=worktree.branch,
        base=worktree.base,
        target=worktree.target,
        state=state,
        owner=leases.owner_of(worktree),
        group=record.group,
        port=record.port,
        created=report.moment(record.created),
        command=tuple(record.command) if record.command else None,
        exit_code=record.exit_code,
        changes=Changes(None, None),
        behind=None,
        landed=None,
        title=record.title,
        agent=agent_of(worktree),
        activity=_activity_of(worktree),
        git_dir=worktree.admin,
        common_dir=worktree.repo.common,
        ours=worktree.is_ours,
    )
    return with_attention(worktree, described)


def with_attention(
    worktree: Worktree, described: report.Worktree, is_readable: bool = True
) -> report.Worktree:
    """Adds what follows from the other facts: whether it is `wiped`, and its `attention`."""
    is_unchanged = described.changes == Changes(0, 0) and not described.landed
    described = replace(described, wiped=worktree.record.lost_work and is_unchanged)
    attention = _of_its_agent(worktree, described, is_readable) or _of_its_work(worktree, described)
    return replace(described, attention=attention)


def _of_its_agent(
    worktree: Worktree, described: report.Worktree, is_readable: bool
) -> Attention | None:
    """None if it is sound, and nobody is at work in it."""
    record = worktree.record
    doing = described.activity and described.activity.state
    is_running = described.state == "running"
    if described.state == "removed":
        return None
    if record.intent in ("creating", "restoring") or (is_running and record.owes_setup):
        return "setting-up"
    if doing == "waiting":
        return "waiting"
    if described.state in ("missing", "crashed") or not is_readable:
        return "broken"
    if is_running or doing == "working" or (described.state == "active" and described.owner):
        return "working"
    return None


def _of_its_work(worktree: Worktree, described: report.Worktree) -> Attention:
    """A failed run is outweighed by what someone has since done with its work."""
    if described.landed:
        return "landed"
    is_vouched_for = described.test == "passed" or described.pushed
    if described.test == "failed" or (worktree.record.ending in FAILURES and not is_vouched_for):
        return "failed"
    if described.wiped:
        return "failed"
    if described.conflicts or described.target_conflicts:
        return "conflicts"
    if described.pushed:
        return "pushed"
    return "ready" if described.changes.files or described.changes.commits else "idle"


def agent_of(worktree: Worktree) -> report.Agent | None:
    """The agent that was asked to work there, if one was."""
    if not (said := worktree.conversation):
        return None
    return report.Agent(
        said.name, said.prompt, said.answer, said.session, said.tokens, said.cost_usd
    )


def _activity_of(worktree: Worktree, last_change: float = 0) -> report.Activity:
    """`last_change` is when its files or its HEAD changed, if the caller knows."""
    note = activity.read(worktree.admin)
    latest = report.moment(max(worktree.record.used, last_change, note.time if note else 0))
    if note and note.is_current:
        return report.Activity(latest, note.state, note.label)
    return report.Activity(latest, None, None)


class Describer:
    """Describes worktrees in full. It takes no lock, and changes nothing."""

    def __init__(
        self, repo: Repo, worktrees: Sequence[Worktree], cache: Cache | None = None
    ) -> None:
        self._measurer = Measurer(repo, worktrees, cache)

    def describe(
        self, worktree: Worktree, status: Status | None = None, thorough: bool = False
    ) -> report.Worktree:
        """`thorough` also reads the files that the index tells git not to look at."""
        return self.describe_each([worktree], [status], thorough)[0]

    def describe_each(
        self,
        worktrees: Sequence[Worktree],
        statuses: Sequence[Status | None],
        thorough: bool = False,
        mapper: Mapper = map,
    ) -> list[report.Worktree]:
        """Like `describe`, with the trial merges made together."""

        def subject(worktree: Worktree, status: Status | None) -> Subject:
            # A running agent's files change all the time.
            try_merging = thorough or state_of(worktree) != "running"
            return Subject(worktree, status or _status_of(worktree, thorough), try_merging)

        subjects = list(mapper(subject, worktrees, statuses))
        return list(map(_with_measures, subjects, self._measurer.measure(subjects, mapper)))


def _with_measures(subject: Subject, measures: Measures) -> report.Worktree:
    worktree, status, _ = subject
    unmerged = [each.path for each in status.changes if each.conflicted] if status else []
    conflicts = measures.target_conflicts
    described = replace(
        from_record(worktree, state_of(worktree)),
        changes=Changes(measures.commits, measures.files),
        behind=measures.behind,
        landed=measures.landed,
        pushed=measures.pushed,
        test=measures.test,
        conflicts=tuple(unmerged),
        target_conflicts=None if conflicts is None else tuple(conflicts),
        activity=_activity_of(worktree, _last_change(worktree, status)),
    )
    return with_attention(worktree, described, is_readable=bool(status))


def _status_of(worktree: Worktree, thorough: bool) -> Status | None:
    """What is uncommitted there, or None if that cannot be read."""
    with suppress(AgentwtError, OSError):
        if registry.link_state(worktree) in ("sound", "moved"):
            status = Reading(worktree.folder, worktree.admin, thorough).wait()
            return provided.without_provided(status, worktree.folder, worktree.admin)
    return None


def _last_change(worktree: Worktree, status: Status | None) -> float:
    """When HEAD last moved, or an uncommitted file was written."""
    paths = status.paths[:_MOST_FILES_TO_DATE] if status else []
    latest = 0.0
    for place in (f"{worktree.admin}/logs/HEAD", *(f"{worktree.folder}/{path}" for path in paths)):
        with suppress(OSError):
            latest = max(latest, os.lstat(place).st_mtime)
    return min(latest, time.time())
