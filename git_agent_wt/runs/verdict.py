"""What becomes of a worktree when its run has ended, and how that reads to another process."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard import findings, inspection, leases
from git_agent_wt.guard.findings import Finding
from git_agent_wt.guard.inspection import Caller, Inspection
from git_agent_wt.runs import landing_requests, log_file
from git_agent_wt.runs.job import Job, RunOptions
from git_agent_wt.state.records import Reason
from git_agent_wt.state.runs import FAILURES, KILLED, Ending, Outcome, Pause
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, report
from git_agent_wt.status.report import Changes
from git_agent_wt.wording import Hint, count
from git_agent_wt.worktrees import locking, remove
from git_agent_wt.worktrees.exits import ExitResult, Policy

TEST_FAILED = 4
TEST_TIMED_OUT = Outcome("timed-out", 124)
INTERRUPTED = Outcome("interrupted", 130)
_INTERRUPTION = Pause("killed", "its run was interrupted")
_FILES_FOR_A_REMNANT = 5


@dataclass(frozen=True)
class RunResult:
    """How a run ended, and what became of its worktree."""

    worktree: report.Worktree
    outcome: Literal["preserved", "auto-cleaned", "running"]
    exit_code: int | None
    trash_id: str | None
    """The trash entry that holds its work; None if it made nothing."""
    warnings: tuple[str, ...]
    ending: Ending | None = None
    reason: str | None = None
    """Why it was preserved, where its changes are not the reason."""
    ignored: tuple[str, ...] = ()
    """Ignored files that went to the trash with it."""
    landing: report.Landing | None = None
    """What came of `--land`. None if the run left no work."""

    @property
    def marker(self) -> str:
        """The line that ends a run's output, for programs to look for."""
        if self.outcome == "auto-cleaned":
            return "[worktree auto-cleaned]"
        return f"[worktree {self.outcome}: {self.worktree.name} (branch {self.worktree.branch})]"


def conclude(job: Job, outcome: Outcome) -> RunResult:
    """Notes the outcome, and keeps the worktree only if there is a reason to."""
    if (current := job.worktree.again()).is_planned:
        return _conclude_planned(current, outcome)
    with locking.if_present(job.worktree) as worktree:
        if not worktree:
            return _forced_away(job, outcome)
        caller = Caller(owner=worktree.record.owner, run=job.worktree.run.id)
        seen = inspection.inspect(worktree, caller)
        if outcome.test:
            worktree.note_test(outcome.test)
        described = None
        if not _has_plainly_nothing(worktree, seen):
            described = describe.describe(worktree, seen.status)
        _warn_if_off_its_branch(worktree, seen)
        loss = _end_timeline(worktree, seen)
        lost_commits = _warn_of_dropped_commits(worktree, seen)
        outcome = outcome._replace(lost_work=bool(loss) or lost_commits)
        if loss and loss.is_most:
            outcome = outcome._replace(remnant=str(loss.hint))
        changes = described.changes if described else Changes(0, 0)
        worktree.finish_run(outcome, changes.commits, changes.files)
        changed = any((changes.commits, changes.files, seen.kinds & findings.CHANGES))
        is_unwanted = not changed or _is_a_failure_to_clean(job, worktree, outcome)
        reason = _reason_to_stay(job, worktree, seen, is_unwanted)
        _note_pause(worktree, outcome, changed)
        if worktree.record.pause not in (None, KILLED) and worktree.record.borrows_branch:
            reason = reason or "its task is paused"
        if reason or not is_unwanted:
            return _preserve(job, worktree, outcome, described, reason)
        _note_if_agent_waits(job, worktree, outcome)
        why: Reason = "failed" if changed else "unchanged"
        # A task that was killed just after its landing has only its removal left.
        has_landed = worktree.record.delivery and described and described.landed
        removal = _clean_up(worktree, caller, seen, "merged" if has_landed else why)
        if isinstance(removal, str):
            return _preserve(job, worktree, outcome, described, removal)
        result = _result(worktree, outcome, describe.removed(worktree.again()))
        trash_id = None if removal.untouched else removal.trash_id
        return replace(result, trash_id=trash_id, ignored=removal.ignored)


def _conclude_planned(worktree: Worktree, outcome: Outcome) -> RunResult:
    """A task that never left the queue stays there, paused. Any other run leaves nothing."""
    worktree.finish_run(outcome, 0, 0)
    worktree.preserve()
    if worktree.record.pause == KILLED:
        worktree.note_pause(_INTERRUPTION)
    elif not worktree.record.pause:
        worktree.retire()
        worktree.repo.git.update_refs("forget", f"delete {worktree.record.start_ref}")
    return as_ended(worktree)


def _note_pause(worktree: Worktree, outcome: Outcome, changed: bool) -> None:
    """Notes why a task has not been done, unless something is known to be in its way."""
    if worktree.record.pause != KILLED:
        return
    if outcome.ending == "interrupted":
        worktree.note_pause(_INTERRUPTION)
    elif worktree.run.turn != "done" and not changed:
        worktree.note_pause(Pause("failed", "it failed with no change"))


def _is_over(job: Job, worktree: Worktree) -> bool:
    """Whether a preserved task has no landing, test or follow-up to come."""
    is_a_repair = job.task.question and job.task.question.is_repair
    has_more = is_a_repair or job.task.options.is_judged or leases.follow_ups(worktree)
    return worktree.record.pause == KILLED and not has_more


def _is_as_checked_out(worktree: Worktree, seen: Inspection) -> bool:
    return bool(seen.status and not seen.status.paths and seen.status.head == worktree.base)


def _has_plainly_nothing(worktree: Worktree, seen: Inspection) -> bool:
    """Whether the guard's look is enough to say that it has no changes."""
    is_ours_alone = not worktree.record.borrows_branch and seen.tips == {worktree.base}
    return is_ours_alone and not seen.findings and _is_as_checked_out(worktree, seen)


class _Loss(NamedTuple):
    """Work that a run has wiped."""

    hint: Hint
    is_most: bool
    """So much has gone that what is left is a remnant."""


def _end_timeline(worktree: Worktree, seen: Inspection) -> _Loss | None:
    """Takes the run's last snapshot. Warns if it has much less than it had, and gives that loss."""
    if _is_as_checked_out(worktree, seen) and not worktree.timeline_folder.exists():
        return None
    if not worktree.folder.exists():
        warning = Hint("the run's folder is gone; get it back", "restore", [worktree.name])
        worktree.repo.reporter.tell("warning", warning)
        return None
    from git_agent_wt.timeline import losses, snapshots
    from git_agent_wt.timeline.store import Timeline

    snapshots.try_to_take(worktree, "after", "the run")
    with suppress(AgentwtError, OSError):  # that snapshot has warned
        listed = Timeline(worktree.repo, worktree.id).log.records()
        if peak := losses.peak_that_was_lost(listed, since=worktree.run.started or 0):
            had = f"the run had work in {count(peak.held, 'file')}, and ended with {listed[-1].held or 'none'}"
            hint = Hint(f"{had}; get it back", "rewind", [f"{worktree.name}:{peak.number}"])
            worktree.repo.reporter.tell("warning", hint)
            gone = peak.held - listed[-1].held
            return _Loss(hint, is_most=gone >= _FILES_FOR_A_REMNANT and gone * 2 > peak.held)
    return None


def _warn_of_dropped_commits(worktree: Worktree, seen: Inspection) -> bool:
    """Warns, and gives True, if the user's own branch has lost commits that it came with."""
    status = seen.status
    if not status or not status.head or status.branch != worktree.branch:
        return False
    if not worktree.record.borrows_branch:  # spares most runs the import
        return False
    from git_agent_wt.changes import own_changes

    with suppress(AgentwtError):
        if dropped := own_changes.dropped_commits(worktree, status.head):
            lost = f"{worktree.branch} has lost {count(len(dropped), 'commit')} that it came with"
            hint = Hint(f"{lost}; go back to then", "rewind", [f"{worktree.name}:0"])
            worktree.repo.reporter.tell("warning", hint)
            return True
    return False


def _is_a_failure_to_clean(job: Job, worktree: Worktree, outcome: Outcome) -> bool:
    """Work that is known to be unfinished is not wrong for failing: its agent can go on."""
    is_unfinished = job.task.question and worktree.unfinished
    is_wrong = outcome.ending in FAILURES and not is_unfinished
    return is_wrong and job.task.options.on_failure != "keep"


def _forced_away(job: Job, outcome: Outcome) -> RunResult:
    """The result where someone removed the worktree during its run."""
    described = replace(describe.removed(job.worktree), exit_code=outcome.exit_code)
    removal = job.worktree.again().removal
    trash_id = removal.trash_id or None if removal else None
    return replace(_result(job.worktree, outcome, described), trash_id=trash_id)


def _warn_if_off_its_branch(worktree: Worktree, seen: Inspection) -> None:
    if not seen.status or seen.status.branch == worktree.branch or "in-progress" in seen.kinds:
        return
    now = f"on branch {seen.status.branch}" if seen.status.branch else "detached"
    warning = f"HEAD is {now}, not on {worktree.branch}; diff and merge follow HEAD"
    worktree.repo.reporter.tell("warning", warning)


def _reason_to_stay(
    job: Job, worktree: Worktree, seen: Inspection, is_unwanted: bool
) -> str | None:
    """Why it must stay, apart from its changes."""
    if others := [finding for finding in seen.findings if finding.kind not in findings.CHANGES]:
        return _listed(others)
    if is_unwanted and job.task.reused:
        return "it was resumed"
    if is_unwanted and worktree.record.borrows_branch and not seen.tips <= worktree.inherited:
        return f"it has moved {worktree.branch}, which is yours"
    if is_unwanted and worktree.record.keep:
        return "--keep was given"
    return None


def _note_if_agent_waits(job: Job, worktree: Worktree, outcome: Outcome) -> None:
    """An agent that changed nothing must not vanish if it was hindered, or nobody has heard it."""
    said = worktree.conversation
    if not said or not job.task.question or job.task.question.on_screen:
        return
    is_unwatched = log_file.is_our_output(worktree)
    why = None
    if said.needs_you:
        why = said.unfinished
    elif denial := worktree.last_turn.denial:
        why = f"its agent {denial}"
    elif is_unwatched:
        why = "its agent answered, and changed nothing"
    elif job.task.options.land:
        why = said.unfinished
    has_ended_its_turn = outcome.ending in ("succeeded", "test-failed")
    worktree.note_conversation(said._replace(waits_because=why if has_ended_its_turn else None))


def _clean_up(
    worktree: Worktree, caller: Caller, seen: Inspection, reason: Reason
) -> ExitResult | str:
    """Removes the worktree, or returns the reason why that could not be done."""
    policy = Policy(findings.CHANGES, caller)
    try:
        removal = remove.remove(worktree, policy, reason, seen)
    except (AgentwtError, OSError) as error:
        left = worktree.reloaded()
        if not left or left.record.intent:
            raise
        return f"it could not be removed: {explain(error)}"
    return removal if removal.outcome == "removed" else _listed(removal.findings)


def _preserve(
    job: Job,
    worktree: Worktree,
    outcome: Outcome,
    described: report.Worktree | None,
    reason: str | None,
) -> RunResult:
    described = described or describe.describe(worktree)
    if job.task.stays_owned and worktree.record.owner:
        worktree.activate()
    else:
        worktree.preserve()
    if _is_over(job, worktree):
        worktree.note_pause(None)
    described = replace(
        described,
        state=describe.state_of(worktree),
        exit_code=outcome.exit_code,
        owner=worktree.record.owner,
    )
    described = describe.after_its_run(worktree, described)
    return replace(_result(worktree, outcome, described), reason=reason)


def _listed(found: Sequence[Finding]) -> str:
    return "; ".join(finding.sentence for finding in found)


def _result(worktree: Worktree, outcome: Outcome, described: report.Worktree) -> RunResult:
    return RunResult(
        described,
        "auto-cleaned" if described.state == "removed" else "preserved",
        outcome.exit_code,
        trash_id=None,
        warnings=tuple(worktree.repo.reporter.warnings),
        ending=outcome.ending,
    )


def fail_for_its_test(worktree: Worktree, options: RunOptions) -> None:
    """Makes a preserved run count as failed, since the test after its verdict has."""
    with locking.if_present(worktree) as current:
        if current and current.run.ending == "succeeded":
            timed_out = current.test and current.test.timed_out
            current.amend_run(TEST_TIMED_OUT if timed_out else Outcome("test-failed", TEST_FAILED))
        if current and options.on_failure == "clean" and not current.record.keep:
            remove.remove(current, Policy(findings.CHANGES, Caller(current.record.owner)), "failed")


def stop_in_its_test(worktree: Worktree) -> None:
    """Makes a preserved run count as interrupted, since the test after its verdict was."""
    with locking.if_present(worktree) as current:
        if current:
            current.amend_run(INTERRUPTED)


def result_of(worktree: Worktree) -> RunResult:
    """How the worktree's latest run stands now."""
    is_busy = leases.is_busy(worktree)
    current = worktree.again()
    if is_busy and not current.removal:
        warnings = tuple(map(worktree.repo.reporter.worded, current.run.warnings))
        return RunResult(describe.describe(current), "running", None, None, warnings)
    return as_ended(current)


def as_ended(worktree: Worktree) -> RunResult:
    """The result of the worktree's latest run, which is over."""
    run = worktree.run
    warnings = tuple(map(worktree.repo.reporter.worded, run.warnings))
    if worktree.removal or worktree.record.intent == "removing":
        result = _of_removed(worktree, warnings)
    else:
        result = RunResult(describe.describe(worktree), "preserved", run.exit_code, None, warnings)
    if worktree.is_planned:
        result = replace(result, outcome="auto-cleaned")
    return replace(result, ending=run.ending, landing=landing_requests.outcome(worktree))


def _of_removed(worktree: Worktree, warnings: tuple[str, ...]) -> RunResult:
    run, removal = worktree.run, worktree.removal
    # Unless the run has cleaned it up, it was preserved, and someone has removed it since.
    was_preserved = removal and not removal.is_a_verdict
    return RunResult(
        describe.removed(worktree),
        "preserved" if was_preserved else "auto-cleaned",
        run.exit_code,
        worktree.restorable_as,
        warnings,
    )
