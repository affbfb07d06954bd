"""The one word for a worktree, and why: the first of `_REASONS` that applies to it.

Those in `_UNFINISHED` also keep work from `land --all` and `--land`, so what they skip never reads
`ready`. To add a reason, write a function of `Facts` and give it its place in the lists.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from git_agent_wt.state.records import LandingFailure, Record
from git_agent_wt.state.runs import KILLED, Run
from git_agent_wt.status import report
from git_agent_wt.status.report import Attention
from git_agent_wt.wording import clock, some

NEEDS_A_PERSON: tuple[Attention, ...] = ("waiting", "broken", "failed", "conflicts")
HELD = "held: "
"""Starts the reason of work that `--accept` would land."""
QUEUED = "queued: "
"""Starts the reason of a run that has yet to start."""
_CUT_SHORT = {
    "interrupted": "its run was stopped",
    "timed-out": "its run timed out",
    "failed": "its run failed",
    "setup-failed": "its set-up failed",
}


class Facts(NamedTuple):
    """All that is known of one worktree."""

    record: Record
    seen: report.Worktree
    is_readable: bool
    failure: LandingFailure | None
    """The latest landing failure, if it still holds."""
    has_a_follow_up: bool
    has_lost_a_follow_up: bool


class Reason(NamedTuple):
    """A word, and a line on why where the word does not say it all."""

    attention: Attention
    why: str | None = None


_Rule = Callable[[Facts], Reason | None]


def first(facts: Facts) -> Reason:
    """What is said of a worktree. It is `ready` only if nothing else applies."""
    rules = _OF_ITS_WORK if facts.seen.state == "removed" else _REASONS
    outweighed = _HALF_DONE if facts.seen.pushed else ()
    if found := _first_of(facts, (rule for rule in rules if rule not in outweighed)):
        return found
    denial = facts.record.last_turn.denial
    return Reason("ready" if has_changes(facts.seen) else "idle", denial and f"its agent {denial}")


def why_unfinished(facts: Facts) -> str | None:
    """Why a worktree's work lands only if it is named. None if that work is finished."""
    found = _first_of(facts, _UNFINISHED)
    return (found.why or "it is at work") if found else None


def _first_of(facts: Facts, rules: Iterable[_Rule]) -> Reason | None:
    return next(filter(None, (rule(facts) for rule in rules)), None)


def has_changes(seen: report.Worktree) -> bool:
    """Whether a worktree is known to have changes."""
    return bool(seen.changes.files or seen.changes.commits)


def has_nothing(seen: report.Worktree) -> bool:
    """Whether a worktree is known to have no changes."""
    return seen.changes == report.Changes(0, 0)


def _is_queued(facts: Facts) -> Reason | None:
    if facts.seen.state != "running" or facts.record.run.stage != "queued":
        return None
    return Reason("setting-up", queued_for(facts.record.run))


def queued_for(run: Run) -> str:
    """What a queued run waits for, in words."""
    return f"{QUEUED}waiting for {_awaited_by(run)}"


def _awaited_by(run: Run) -> str:
    if run.is_follow_up and not run.wants_slot:
        return "the running turn to end"
    if run.after:
        return f"{next(iter(run.after.values()))} to land"
    if run.phase and not run.wants_slot:
        return "the tasks before it"
    return f"a free place ({'-j' if run.batch else 'agentwt.jobs'})"


def _is_paused(facts: Facts) -> Reason | None:
    paused = facts.seen.paused
    if not paused or facts.seen.landed:
        return None
    return Reason(
        "waiting", paused_for(paused.why, paused.until.timestamp() if paused.until else None)
    )


def paused_for(why: str, until: float | None) -> str:
    """Why a task is paused, and until when, in words."""
    return f"paused: {why}; it goes on at {clock(until)}" if until else f"paused: {why}"


def _is_on_its_way(facts: Facts) -> Reason | None:
    """A task that is not paused and not over is being tested, mended or landed."""
    record = facts.record
    is_queued_for_that = facts.seen.state == "running" and record.run.stage == "queued"
    has_had_its_turn = record.run.turn == "done" and (
        is_queued_for_that or record.run.stage == "ended"
    )
    return Reason("working") if record.pause == KILLED and has_had_its_turn else None


def _was_reverted(facts: Facts) -> Reason | None:
    revert = facts.record.delivery and facts.record.delivery.revert
    if not revert or revert[1] < (facts.record.run.started or 0) or has_nothing(facts.seen):
        return None
    return Reason("waiting", "its landing was reverted")


def _is_being_set_up(facts: Facts) -> Reason | None:
    is_arriving = facts.record.intent in ("creating", "restoring")
    is_installing = facts.seen.state == "running" and facts.record.owes_setup
    return Reason("setting-up") if is_arriving or is_installing else None


def _agent_waits(facts: Facts) -> Reason | None:
    doing = facts.seen.activity
    if not doing or doing.state != "waiting":
        return None
    return Reason("waiting", ": ".join(filter(None, ("its agent waits for you", doing.label))))


def _is_broken(facts: Facts) -> Reason | None:
    if facts.seen.state == "missing":
        return Reason("broken", "its folder is missing")
    return Reason("broken", "its run was killed") if facts.seen.state == "crashed" else None


def _is_unreadable(facts: Facts) -> Reason | None:
    return None if facts.is_readable else Reason("broken", "git cannot read it")


def _is_at_work(facts: Facts) -> Reason | None:
    seen = facts.seen
    if facts.has_a_follow_up:
        return Reason("working", "a follow-up is queued")
    says_so = seen.activity and seen.activity.state == "working"
    is_owned = seen.state == "active" and seen.owner
    return Reason("working") if seen.state == "running" or says_so or is_owned else None


def _has_landed(facts: Facts) -> Reason | None:
    return Reason("landed") if facts.seen.landed else None


def _agent_has_not_finished(facts: Facts) -> Reason | None:
    if why := facts.record.waits_because:
        return Reason("waiting", why)
    said = facts.record.agent
    if not said or not said.unfinished:
        return None
    if said.needs_you:
        return Reason("waiting", said.unfinished)
    if facts.record.run.ending == "failed":
        return Reason("failed", said.unfinished)
    return None if has_nothing(facts.seen) else Reason("waiting", said.unfinished)


def _did_not_land(facts: Facts) -> Reason | None:
    if not (failure := facts.failure):
        return None
    if failure.outcome == "held":
        return Reason("waiting", f"{HELD}{failure.why}")
    return Reason("failed", failure.why)


def _is_a_remnant(facts: Facts) -> Reason | None:
    why = facts.record.run.remnant
    return Reason("waiting", why) if why and not has_nothing(facts.seen) else None


def _test_failed(facts: Facts) -> Reason | None:
    """The test of a run counts though the files have changed since, until a pass or a push."""
    failed_in_its_run = facts.record.run.ending == "test-failed" and not facts.seen.pushed
    has_failed = facts.seen.test == "failed" or (failed_in_its_run and not facts.seen.test)
    return Reason("failed", "its test failed") if has_failed else None


def _was_cut_short(facts: Facts) -> Reason | None:
    ending = facts.record.run.ending or ""
    is_harmless = ending == "interrupted" and has_nothing(facts.seen)
    return (
        Reason("failed", _CUT_SHORT[ending]) if ending in _CUT_SHORT and not is_harmless else None
    )


def _lost_a_follow_up(facts: Facts) -> Reason | None:
    why = "its queued follow-up was killed"
    return Reason("failed", why) if facts.has_lost_a_follow_up else None


def _was_wiped(facts: Facts) -> Reason | None:
    return Reason("failed", "it wiped its own work") if facts.seen.wiped else None


def _has_conflicts(facts: Facts) -> Reason | None:
    seen = facts.seen
    if seen.conflicts:
        return Reason("conflicts", f"it has an unresolved conflict in {some(seen.conflicts, 3)}")
    if paths := seen.target_conflicts:
        return Reason("conflicts", f"it conflicts with {seen.target}, in {some(paths, 3)}")
    return None


def _check_failed(facts: Facts) -> Reason | None:
    request = facts.seen.pull_request
    if not request or request.state != "open" or request.checks != "failed":
        return None
    return Reason("failed", f"a check failed on pull request #{request.number}")


def _changes_are_requested(facts: Facts) -> Reason | None:
    request = facts.seen.pull_request
    if not request or request.state != "open" or request.review != "changes-requested":
        return None
    return Reason("waiting", f"changes are requested on pull request #{request.number}")


def _is_pushed(facts: Facts) -> Reason | None:
    return Reason("pushed") if facts.seen.pushed else None


_OF_ITS_STATE = (_is_queued, _is_being_set_up, _agent_waits, _is_broken)
_HALF_DONE = (_agent_has_not_finished, _was_cut_short, _is_a_remnant, _was_reverted)
"""Half of a task may well pass the test, so only a push outweighs these, and only in `first`."""
_UNFINISHED = (*_OF_ITS_STATE, _is_at_work, *_HALF_DONE, _lost_a_follow_up)
_OF_ITS_WORK: tuple[_Rule, ...] = (
    _has_landed,
    _agent_has_not_finished,
    _did_not_land,
    _test_failed,
    _check_failed,
    _was_cut_short,
    _is_a_remnant,
    _was_reverted,
    _lost_a_follow_up,
    _was_wiped,
    _has_conflicts,
    _changes_are_requested,
    _is_pushed,
)
_REASONS = (_is_paused, _is_on_its_way, *_OF_ITS_STATE, _is_unreadable, _is_at_work, *_OF_ITS_WORK)
