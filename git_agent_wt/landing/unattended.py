"""What follows the verdict of `ask --land` and `ask --fix`.

A finished task lands itself, along with the others that wait for the same test.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial

from git_agent_wt.git.config import DAY
from git_agent_wt.guard import leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import alone, land, queue, repair
from git_agent_wt.landing.outcomes import LandResult
from git_agent_wt.runs import landing_requests, resuming, verdict
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.runs import KILLED, LandingRequest, Pause
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.status.report import Landing
from git_agent_wt.verbs.landing import LandRequest
from git_agent_wt.wording import our_command


class _Stopped(Exception):
    """The task that has the turn was stopped. The next in line takes over the others."""


@contextmanager
def leasing(job: Job) -> Iterator[Callable[[RunResult], None]]:
    """Gives what to call at the job's verdict. It takes the landing lease, so that `wait` sees no gap."""
    with ExitStack() as held:

        def take_lease(result: RunResult) -> None:
            if result.outcome == "preserved" and (
                lease := leases.take_landing_lease(job.worktree, DAY)
            ):
                held.enter_context(lease)

        yield take_lease


def judge(job: Job, result: RunResult) -> RunResult:
    """Lands or tests the work of a job that has its verdict. The caller is `leasing` it."""
    if result.outcome != "preserved":
        return result
    if not job.task.options.land:
        return _test_task(job, result)
    landing = _land_task(job)
    _note_end(job.worktree, landing)
    if landing.outcome == "landed":
        resuming.retry_blocked(job.worktree)
    return replace(result, worktree=verdict.result_of(job.worktree).worktree, landing=landing)


def _note_end(worktree: Worktree, landing: Landing | None = None) -> None:
    """A task whose landing is blocked is paused. Any other is over, unless it has a follow-up."""
    current = worktree.reloaded()
    if not current or current.record.pause != KILLED or leases.follow_ups(current):
        return
    is_blocked = landing and landing.outcome == "blocked"
    current.note_pause(
        Pause("blocked", f"it cannot land: {landing.why}") if landing and is_blocked else None
    )


def _land_task(job: Job) -> Landing:
    options = job.task.options
    worktree = job.worktree
    request = LandingRequest(str(options.test), options.keep, options.fix)
    current = worktree.reloaded()
    if why := current and describe.why_unfinished(current):
        answering = f"{our_command('ask', '--name', worktree.name)} PROMPT"
        hint = answering if worktree.unfinished else our_command("logs", worktree.name)
        landing = Landing(worktree.name, "skipped", why=why, hint=hint)
    else:
        landing, worktree = _with_repairs(job, lambda each: _request_and_wait(each[0], request))
    landing_requests.answer(worktree, request, landing)
    return landing_requests.outcome(worktree.again()) or landing


def _test_task(job: Job, result: RunResult) -> RunResult:
    """`ask --fix` with no `--land`: tests the work as it is, and has a failure mended."""
    options = job.task.options
    if result.ending != "succeeded":
        _note_end(job.worktree)
        return verdict.as_ended(job.worktree.again())

    def test(worktrees: Sequence[Worktree]) -> LandResult:
        stop = partial(_obey_stop, job.worktree)
        landing = alone.test(
            worktrees[0], str(options.test), options.timeout, stop, job.task.is_alone
        )
        return LandResult((landing,), None)

    try:
        landing, worktree = _with_repairs(job, test)
    except _Stopped:
        worktree = job.worktree
        verdict.stop_in_its_test(worktree)
    else:
        if landing.outcome != "landed":
            worktree.repo.reporter.tell("warning", str(landing.why))
            verdict.fail_for_its_test(worktree.again(), options)
    _note_end(worktree)
    warnings = tuple(worktree.repo.reporter.warnings)
    return replace(verdict.as_ended(worktree.again()), warnings=warnings)


def _with_repairs(job: Job, attempt: repair.LandAgain) -> tuple[Landing, Worktree]:
    """Lands or tests the task, and also returns its worktree as of the last run, which may be a repair."""
    latest = job.worktree

    def again(worktrees: Sequence[Worktree]) -> LandResult:
        nonlocal latest
        latest = worktrees[0]
        return attempt(worktrees)

    result = again([job.worktree])
    options = job.task.options
    if options.fix and not job.worktree.unfinished:
        parent = job.worktree.run._replace(lender=job.task.lender)
        terms = repair.Terms(None, options.test, options.timeout, options.confine, parent)
        result = repair.until_landed(
            result, [job.worktree], again, terms._replace(lands=options.land)
        )
    is_taken_back = job.worktree.again().run.id == job.run
    return result.landings[0], job.worktree if is_taken_back else latest


def _request_and_wait(worktree: Worktree, request: LandingRequest) -> LandResult:
    """Queues this task for landing, and lands all like it if the turn comes before an answer."""
    landing_requests.post(worktree, request)
    turn = queue.turn_unless(worktree.repo, lambda: not landing_requests.pending(worktree))
    with turn or nullcontext(), suppress(_Stopped):
        if turn and not _land_for_all(worktree, _alike(worktree, request), request):
            _land_for_all(worktree, [worktree], request)
    current = worktree.again()
    landing = landing_requests.outcome(current)
    if not landing or current.run.id != worktree.run.id:
        landing = Landing(worktree.name, "skipped", why="another command has taken it over")
    return LandResult((landing,), current.target)


def _alike(own: Worktree, request: LandingRequest) -> list[Worktree]:
    """The tasks that wait to land in the same way, on the same target."""
    target = own.again().target
    on_that_target = [each for each in Worktree.load_all(own.repo) if each.target == target]
    return [each for each in on_that_target if landing_requests.pending(each) == request]


def _obey_stop(own: Worktree) -> None:
    if leases.was_stopped(own):
        raise _Stopped


def _land_for_all(own: Worktree, worktrees: Sequence[Worktree], asked: LandingRequest) -> bool:
    """Lands them, and answers each. False if an error of the whole call may be the fault of one."""
    if not worktrees:
        return True
    request = LandRequest(
        everything=True, test=asked.test, keep=asked.keep, fix=asked.fix, is_unattended=True
    )
    in_turn = partial(
        land.in_turn,
        own.repo,
        request,
        Caller(None),
        is_wanted=landing_requests.pending,
        meanwhile=partial(_obey_stop, own),
    )
    result = repair.landed_or_blocked(in_turn, worktrees)
    if not result.target and result.stayed and len(worktrees) > 1:
        return False
    landings = {each.name: each for each in result.landings}
    for each in worktrees:
        if landing_requests.pending(each):
            nothing = Landing(each.name, "skipped", why="it has nothing to land")
            landing_requests.answer(each, asked, landings.get(each.name, nothing))
    return True
