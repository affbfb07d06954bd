"""Describes worktrees: from their records alone, or with their status and what git measures."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.uncommitted import Reading, Status, read_each
from git_agent_wt.guard import activity, leases
from git_agent_wt.state import provided, registry
from git_agent_wt.state.records import LandingFailure
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import reasons, report
from git_agent_wt.status.report import Changes, State, TestLines

if TYPE_CHECKING:
    from git_agent_wt.status.measuring import Cache, Mapper, Measures, ToMeasure

_MOST_FILES_TO_DATE = 200


def removed(worktree: Worktree) -> report.Worktree:
    """A worktree that is gone, with the changes that it had when its run ended."""
    removal = worktree.removal
    made_nothing = removal and removal.is_empty and not removal.trash_id
    changes = (0, 0) if made_nothing else worktree.run.changes or (None, None)
    described = replace(from_record(worktree, "removed"), changes=Changes(*changes))
    if removal and removal.trash_id:
        when = report.moment(removal.time)
        restorable = bool(worktree.restorable_as)
        ending = worktree.run.ending
        gone = report.Removal(removal.trash_id, removal.reason, when, restorable, ending)
        described = replace(described, removal=gone)
    if removal and removal.is_a_landing and (made := worktree.record.delivery):
        delivery = report.Delivery(
            made.commit, tuple(made.new_files), made.is_flaky, tuple(made.remarks)
        )
        changes_made = Changes(described.changes.commits, made.files)
        described = replace(
            described, target=made.target, changes=changes_made, landed=True, delivery=delivery
        )
    return _with_attention(worktree, described)


def just_made(worktree: Worktree) -> report.Worktree:
    """A worktree that was made a moment ago. If it starts from its target, git need not be asked."""
    starts_at_target = worktree.base == worktree.repo.head or worktree.record.carried
    if worktree.record.forked_at or (worktree.target and not starts_at_target):
        return describe(worktree)
    return replace(
        from_record(worktree, worktree.record.state),
        changes=Changes(0, 0),
        tests=TestLines(0, 0),
        behind=0 if worktree.target else None,
        landed=False,
        pushed=False,
        unpushed=False,
        target_conflicts=() if worktree.target else None,
    )


def describe(worktree: Worktree, status: Status | None = None) -> report.Worktree:
    """All the facts of one worktree. `status` spares a call if the caller has it."""
    if worktree.is_planned:
        return replace(
            from_record(worktree, state_of(worktree)), changes=Changes(0, 0), landed=False
        )
    return Describer(worktree.repo, [worktree]).describe(worktree, status, thorough=True)


def is_on_a_remote(worktree: Worktree, described: report.Worktree | None = None) -> bool:
    """Whether a worktree's branch has been pushed, so that hints offer `push` in place of landing."""
    if not worktree.repo.config.remotes:
        return False
    described = described or describe(worktree)
    return bool(described.pushed or described.unpushed)


def state_of(worktree: Worktree) -> State:
    """The stored state, corrected by what has become of its run and its folder."""
    record = worktree.record
    if record.state == "running" and not leases.has_crashed(worktree):
        return "running"
    is_away = not record.intent and not record.is_planned and not os.path.lexists(worktree.folder)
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
        command=tuple(record.run.command) if record.run.command else None,
        exit_code=record.run.exit_code,
        changes=Changes(None, None),
        behind=None,
        landed=None,
        title=record.title,
        agent=agent_of(worktree),
        activity=_activity_of(worktree),
        git_dir=worktree.admin,
        common_dir=worktree.repo.common,
        ours=worktree.is_ours,
        fix_rounds=record.last_turn.fix_rounds,
        fix_tokens=record.last_turn.fix_tokens or None,
        fix_cost_usd=record.last_turn.fix_cost_usd or None,
        paused=_paused(worktree),
    )
    return _with_attention(worktree, described)


def _paused(worktree: Worktree) -> report.Paused | None:
    """A run that has failed reads so, as does work that was stopped by name."""
    pause = leases.pause_of(worktree)
    has_a_folder = not worktree.is_planned and not worktree.removal
    if not pause or pause.kind == "failed" or (pause.kind == "stopped" and has_a_folder):
        return None
    return report.Paused(pause.why, report.moment(pause.until) if pause.until else None)


def after_its_run(worktree: Worktree, described: report.Worktree) -> report.Worktree:
    """Brings up to date what was described while its run was still alive."""
    described = replace(described, paused=_paused(worktree))
    if worktree.landing_failure:  # only its files can say whether that still holds
        return describe(worktree)
    return _with_attention(worktree, described, is_readable=described.changes.files is not None)


def _with_attention(
    worktree: Worktree,
    described: report.Worktree,
    is_readable: bool = True,
    failure: LandingFailure | None = None,
) -> report.Worktree:
    """Adds what follows from the other facts: whether it is `wiped`, its `attention`, and why."""
    is_unchanged = reasons.has_nothing(described) and not described.landed
    described = replace(described, wiped=worktree.run.lost_work and is_unchanged)
    attention, why = reasons.first(_facts(worktree, described, is_readable, failure))
    return replace(described, attention=attention, why=why and " ".join(why.splitlines()))


def why_unfinished(worktree: Worktree, described: report.Worktree | None = None) -> str | None:
    """Why a worktree's work lands only if it is named. Without `described`, git is not asked."""
    described = described or from_record(worktree, state_of(worktree))
    return reasons.why_unfinished(_facts(worktree, described))


def _facts(
    worktree: Worktree,
    described: report.Worktree,
    is_readable: bool = True,
    failure: LandingFailure | None = None,
) -> reasons.Facts:
    may_have_follow_ups = worktree.run.id and not worktree.removal and not worktree.is_planned
    return reasons.Facts(
        worktree.record,
        described,
        is_readable,
        failure,
        has_a_follow_up=bool(may_have_follow_ups and leases.follow_ups(worktree)),
        has_lost_a_follow_up=bool(may_have_follow_ups and leases.lost_follow_ups(worktree)),
    )


def agent_of(worktree: Worktree) -> report.Agent | None:
    """The agent that was asked to work there, if one was."""
    if not (said := worktree.conversation):
        return None
    return report.Agent(
        said.name, said.prompt, said.answer, said.session, said.tokens, said.cost_usd
    )


def _activity_of(worktree: Worktree, last_change: float = 0) -> report.Activity:
    """What last happened in a worktree. `last_change` is when its files or HEAD changed, if known."""
    note = activity.read(worktree.admin)
    latest = report.moment(max(worktree.record.used, last_change, note.time if note else 0))
    if note and note.is_current:
        return report.Activity(latest, note.state, note.label)
    return report.Activity(latest, None, None)


class Described(NamedTuple):
    """What callers are told of a worktree, and what that was made from."""

    subject: ToMeasure
    measures: Measures
    seen: report.Worktree


class Describer:
    """Describes worktrees in full. It takes no lock, and changes nothing."""

    def __init__(
        self, repo: Repo, worktrees: Sequence[Worktree], cache: Cache | None = None
    ) -> None:
        from git_agent_wt.status.measuring import Measurer

        self.measurer = Measurer(repo, worktrees, cache)

    def describe(
        self, worktree: Worktree, status: Status | None = None, thorough: bool = False
    ) -> report.Worktree:
        """Describes one worktree. `thorough` also reads the files that the index tells git not to look at."""
        return self.describe_each([worktree], [status], thorough)[0].seen

    def describe_each(
        self,
        worktrees: Sequence[Worktree],
        statuses: Sequence[Status | None],
        thorough: bool = False,
        mapper: Mapper = map,
    ) -> list[Described]:
        """Describes several worktrees, with their trial merges made together."""
        from git_agent_wt.status.measuring import ToMeasure

        def subject(worktree: Worktree, status: Status | None) -> ToMeasure:
            # A running agent's files change all the time.
            try_merging = thorough or state_of(worktree) != "running"
            return ToMeasure(worktree, status or _status_of(worktree, thorough), try_merging)

        subjects = list(mapper(subject, worktrees, statuses))
        return list(map(_with_measures, subjects, self.measurer.measure(subjects, mapper)))


def _with_measures(subject: ToMeasure, measures: Measures) -> Described:
    worktree, status, _ = subject
    unmerged = [each.path for each in status.changes if each.conflicted] if status else []
    conflicts = measures.target_conflicts
    described = replace(
        from_record(worktree, state_of(worktree)),
        changes=Changes(measures.commits, measures.files),
        behind=measures.behind,
        landed=measures.landed,
        pushed=measures.pushed,
        unpushed=measures.unpushed,
        test=measures.test,
        conflicts=tuple(measures.conflicts if measures.is_complete else unmerged),
        tests=TestLines(measures.tests_added, measures.tests_removed),
        target_conflicts=None if conflicts is None else tuple(conflicts),
        activity=_activity_of(worktree, _last_change(worktree, status)),
        pull_request=_pull_request_of(worktree, status),
    )
    failure = worktree.landing_failure if measures.has_landing_failure else None
    return Described(subject, measures, _with_attention(worktree, described, bool(status), failure))


def _pull_request_of(worktree: Worktree, status: Status | None) -> report.PullRequest | None:
    """Checks count only for the commit that they ran on, and a pass only while nothing is added to it."""
    if not (known := worktree.record.pull_request):
        return None
    checks = None
    if status and status.head == known.commit and (known.checks == "failed" or not status.paths):
        checks = known.checks
    as_of = report.moment(known.as_of)
    return report.PullRequest(known.number, known.url, known.state, checks, known.review, as_of)


def quick_statuses(worktrees: Sequence[Worktree]) -> dict[str, Status]:
    """Each worktree's status by its id. Empty if one call could not read them all."""
    statuses = read_each([worktree.folder for worktree in worktrees]) or ()
    return {
        worktree.id: provided.without_provided(status, worktree.folder, worktree.admin)
        for worktree, status in zip(worktrees, statuses, strict=False)
    }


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
