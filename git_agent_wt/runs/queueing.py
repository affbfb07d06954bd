"""All that a run waits for, in this order: the running turn's end, landings, and a free place."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.runs import after, asking
from git_agent_wt.runs.job import TURN_TO_END, Job, placed
from git_agent_wt.state import queued, tickets
from git_agent_wt.state.queued import Queued
from git_agent_wt.state.run_values import Claim, Run
from git_agent_wt.system.locks import Lock
from git_agent_wt.system.relay import Relay
from git_agent_wt.worktrees import create, locking, select


class _Wait(NamedTuple):
    """One thing that a run waits for."""

    what: str
    line: str
    """Where it stands with the others that want the same."""
    attempt: Callable[[], object]
    """Gives something once the wait is over. If that is a lock, the run holds it while it works."""
    pause: float = tickets.SHORT_PAUSE


def join(job: Job) -> Job:
    """Queues the job for a supervisor, so that the order does not depend on which starts first."""
    if job.follow_up:
        return job._replace(ticket=_ticket(job, _line_for_the_worktree(job)))
    if not (waits := _waits(job)):
        return job
    _note(job, waits[0].what)
    return job._replace(ticket=_ticket(job, waits[0].line))


def follow_the_running_turn(job: Job, relay: Relay | None) -> Job:
    """Waits until a queued follow-up can take its worktree over. Raises if it never can."""
    ticket = job.ticket or _ticket(job, _line_for_the_worktree(job))
    is_called_off = _announcing(job, TURN_TO_END, relay)
    try:
        taken = tickets.wait(ticket, partial(_take_over, job), is_called_off, tickets.LONG_PAUSE)
        if not taken:
            raise AgentwtError("interrupted", "the queued follow-up was cancelled")
    except BaseException:
        _note(job, None)
        job.lease.release()
        raise
    _note(job, None)
    return taken


def _line_for_the_worktree(job: Job) -> str:
    return job.worktree.id


def _take_over(job: Job) -> Job | None:
    from git_agent_wt.worktrees import bring_back

    current = job.worktree.reloaded()
    if current and leases.has_its_own_run(current):
        return None
    with locking.if_present(job.worktree) as worktree:
        if not worktree or not job.question or not job.follow_up:
            raise select.not_found(job.worktree.repo, job.worktree.name)
        if leases.has_its_own_run(worktree):
            return None
        owner, group = job.follow_up
        was_entered = worktree.record.state == "active" and bool(leases.owner_of(worktree))
        bring_back.resume_existing(worktree, owner)
        run = Run(job.run, [job.question.agent], job.options.keep, group)
        job.worktree.resume(Claim(owner, run))
        asking.put(job.worktree, job.question, job.subfolder)
    return job._replace(follow_up=None, ticket=None, stays_owned=was_entered)


@contextmanager
def turn(job: Job, relay: Relay | None) -> Iterator[AgentwtError | None]:
    """Waits, and holds the job's places for the block. Gives the reason if it can never start."""
    with ExitStack() as held:
        obstacle = None
        try:
            _wait_for_all(job, relay, held)
        except AgentwtError as error:
            obstacle = error
        yield obstacle


def _wait_for_all(job: Job, relay: Relay | None, held: ExitStack) -> None:
    if not (waits := _waits(job)):
        return
    handed_over = job.ticket
    try:
        for wait in waits:
            _note(job, wait.what)
            ticket = handed_over or _ticket(job, wait.line)
            handed_over = None
            got = tickets.wait(ticket, wait.attempt, _announcing(job, wait.what, relay), wait.pause)
            if not got:
                return
            if isinstance(got, Lock):
                held.callback(got.release)  # not shared with git, whose daemons outlive a kill
    finally:
        _note(job, None)
    if _places_for(job):
        held.callback(job.worktree.repo.lock(placed(job.run), "a place").release)
    if job.follows_target:
        create.move_to_its_target(job.worktree)


def is_called_off(job: Job, relay: Relay | None) -> bool:
    """Whether a signal or `stop` has asked the job to end."""
    if relay and relay.ending:
        return True
    return leases.says_stop(job.lease.path) if job.follow_up else leases.was_stopped(job.worktree)


def _waits(job: Job) -> list[_Wait]:
    repo = job.worktree.repo
    waits = []
    for worktree_id, name in job.after.items():
        has_landed = after.Awaited(repo, worktree_id, name).has_landed
        waits.append(
            _Wait(f"{name} to land", f"after-{worktree_id}", has_landed, tickets.LONG_PAUSE)
        )
    if job.slots:
        waits.append(
            _Wait("a free place (-j)", job.slots[0], partial(tickets.any_of, repo, job.slots))
        )
    if places := _places_for(job):
        line = f"agents-{job.lender}" if job.lender else "agents"
        waits.append(
            _Wait("a free place (agentwt.jobs)", line, partial(tickets.any_of, repo, places))
        )
    return waits


def _places_for(job: Job) -> list[str]:
    """The locks of which it must hold one. An agent on its own screen has a person, and needs none.

    An agent may wait for those that it has asked, so it lends its own place to one at a time.
    """
    if not job.question or job.question.on_screen:
        return []
    places = [f"place-{each}" for each in range(job.worktree.repo.config.jobs)]
    return [f"place-of-{job.lender}", *places] if places and job.lender else places


def _ticket(job: Job, line: str) -> Lock:
    return tickets.take(job.worktree.repo, line, job.since)


def _note(job: Job, waits_for: str | None) -> None:
    queued.note(job.worktree, Queued(job.run, waits_for, list(job.after)))


def _announcing(job: Job, what: str, relay: Relay | None) -> Callable[[], bool]:
    """`is_called_off` for one wait. It is first asked once the job does have to wait, and says so."""
    unsaid = [f"queued: waiting for {what}"]

    def ask() -> bool:
        if unsaid:
            job.worktree.repo.reporter.tell("note", unsaid.pop())
        return is_called_off(job, relay)

    return ask
