"""`ask --land`: a finished task lands itself, along with the others that wait for the same test."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial

from git_agent_wt.guard import leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import land, queue, repair
from git_agent_wt.landing.outcomes import LandResult
from git_agent_wt.runs import landing_requests
from git_agent_wt.runs.job import Job
from git_agent_wt.state.runs import Ending, LandingRequest
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.status.report import Landing
from git_agent_wt.verbs.landing import LandRequest
from git_agent_wt.wording import our_command


class _Stopped(Exception):
    """The task that has the turn was stopped. The next in line takes over the others."""


def land_task(job: Job, ending: Ending | None) -> Landing:
    """Lands the work of a job that has its verdict. The caller holds its landing lease."""
    options = job.task.options
    worktree = job.worktree
    request = LandingRequest(str(options.land), options.keep)
    hint = our_command("logs", worktree.name)
    current = worktree.reloaded()
    if why := current and describe.why_unfinished(current):
        hint = _go_on(job) if worktree.unfinished else hint
        landing = Landing(worktree.name, "skipped", why=why, hint=hint)
    elif ending == "test-failed":
        landing = Landing(worktree.name, "failed", why="its test failed", hint=hint)
    else:
        landing, worktree = _land_and_mend(job, request)
    landing_requests.answer(worktree, request, landing)
    return landing_requests.outcome(worktree.again()) or landing


def _go_on(job: Job) -> str:
    """The follow-up that lands the task once its agent has finished."""
    test = job.task.options.land
    options = [] if test == job.worktree.repo.config.test else [f"--test={test}"]
    return f"{our_command('ask', '--name', job.worktree.name, '--land', *options)} PROMPT"


def _land_and_mend(job: Job, request: LandingRequest) -> tuple[Landing, Worktree]:
    """Lands the task, and also returns its worktree as of the last run, which may be a repair."""
    latest = job.worktree

    def land_again(worktrees: Sequence[Worktree]) -> LandResult:
        nonlocal latest
        latest = worktrees[0]
        return _request_and_wait(latest, request)

    result = land_again([job.worktree])
    options = job.task.options
    if options.fix:
        terms = repair.Terms(None, request.test, options.timeout, options.confine, job.task.lender)
        result = repair.until_landed(result, [job.worktree], land_again, terms)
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
    request = LandRequest(everything=True, test=asked.test, keep=asked.keep)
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
