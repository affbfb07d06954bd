"""`ask --land`: a finished task lands itself, along with the others that wait for the same test."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import partial

from git_agent_wt.guard import leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import land, queue, repair
from git_agent_wt.landing.outcomes import LandResult
from git_agent_wt.runs import wishes
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.wishes import Wish
from git_agent_wt.state.records import Ending
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing
from git_agent_wt.verbs.landing import LandRequest
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import select


class _Stopped(Exception):
    """The task that has the turn was stopped. The next in line takes over the others."""


def land_task(job: Job, ending: Ending | None) -> Landing:
    """Lands the work of a job that has its verdict. The caller holds its landing lease."""
    options = job.options
    worktree = job.worktree
    wish = Wish(worktree.record.run, str(options.land), options.keep)
    hint = our_command("logs", worktree.name)
    if worktree.unfinished:
        landing = Landing(worktree.name, "skipped", why=worktree.unfinished, hint=_go_on(job))
    elif ending == "succeeded":
        landing, wish = _land_and_mend(job, wish)
    elif ending == "test-failed":
        landing = Landing(worktree.name, "failed", why="its test failed", hint=hint)
    else:
        landing = Landing(worktree.name, "skipped", why="its run was cut short", hint=hint)
    wishes.answer(worktree, wish, landing)
    return wishes.outcome(select.again(worktree)) or landing


def _go_on(job: Job) -> str:
    """The follow-up that lands the task once its agent has finished."""
    test = job.options.land
    options = [] if test == job.worktree.repo.config.test else [f"--test={test}"]
    return f"{our_command('ask', '--name', job.worktree.name, '--land', *options)} PROMPT"


def _land_and_mend(job: Job, wish: Wish) -> tuple[Landing, Wish]:
    """Also returns the wish as it is by then, since each repair is a run of its own."""

    def land_again(worktrees: Sequence[Worktree]) -> LandResult:
        nonlocal wish
        wish = wish._replace(run=worktrees[0].record.run)
        return _wish_and_wait(worktrees[0], wish)

    first = wish
    result = land_again([job.worktree])
    if job.options.fix:
        terms = repair.Terms(None, wish.test, job.options.timeout, job.options.confine, job.lender)
        result = repair.until_landed(result, [job.worktree], land_again, terms)
    is_taken_back = select.again(job.worktree).worktree.record.run == first.run
    return result.landings[0], first if is_taken_back else wish


def _wish_and_wait(worktree: Worktree, wish: Wish) -> LandResult:
    """Waits until someone has answered the wish, or else for the turn to do that."""
    wishes.post(worktree, wish)
    turn = queue.turn_unless(worktree.repo, lambda: not wishes.pending(worktree))
    with turn or nullcontext(), suppress(_Stopped):
        if turn and not _grant(worktree, _alike(worktree, wish), wish):
            _grant(worktree, [worktree], wish)
    found = select.again(worktree)
    landing = wishes.outcome(found)
    if not landing or found.worktree.record.run != wish.run:
        landing = Landing(worktree.name, "skipped", why="another command has taken it over")
    return LandResult((landing,), found.worktree.target)


def _alike(own: Worktree, wish: Wish) -> list[Worktree]:
    """The tasks that wait to land in the same way, on the same target."""
    target = (own.reloaded() or own).target
    return [
        each
        for each in Worktree.load_all(own.repo)
        if each.target == target and wishes.pending(each) == wish._replace(run=each.record.run)
    ]


def _obey_stop(own: Worktree) -> None:
    if leases.was_stopped(own):
        raise _Stopped


def _grant(own: Worktree, worktrees: Sequence[Worktree], wish: Wish) -> bool:
    """Lands them, and answers each. False if an error of the whole call may be the fault of one."""
    if not worktrees:
        return True
    request = LandRequest(everything=True, test=wish.test, keep=wish.keep)
    in_turn = partial(
        land.in_turn,
        own.repo,
        request,
        Caller(None),
        is_wanted=wishes.pending,
        meanwhile=partial(_obey_stop, own),
    )
    result = repair.landed_or_blocked(in_turn, worktrees)
    if not result.target and result.stayed and len(worktrees) > 1:
        return False
    landings = {each.name: each for each in result.landings}
    for each in worktrees:
        if its_wish := wishes.pending(each):
            nothing = Landing(each.name, "skipped", why="it has nothing to land")
            wishes.answer(each, its_wish, landings.get(each.name, nothing))
    return True
