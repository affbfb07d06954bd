"""A run before it starts: its checked options, its worktree and its lease."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard import leases, processes
from git_agent_wt.runs import after, asking, confine, mending, testing
from git_agent_wt.runs.asking import Question
from git_agent_wt.runs.clients import catalog
from git_agent_wt.state import queued
from git_agent_wt.state.queued import Queued
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.run_values import Claim, Run
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import locks
from git_agent_wt.system.locks import Lock
from git_agent_wt.trash import conversations
from git_agent_wt.verbs.running import Running
from git_agent_wt.worktrees import create, locking
from git_agent_wt.worktrees.starting import Request, StartPoint

TURN_TO_END = "the running turn to end"


class RunOptions(NamedTuple):
    """The options that a run needs once it has a worktree. Its supervisor gets them as JSON."""

    test: str | None = None
    timeout: float | None = None
    on_failure: str | None = None
    keep: bool = False
    confine: bool = False
    here: bool = False
    """The command starts in the counterpart of the caller's subfolder."""
    fix: bool = False
    land: str | None = None
    """The test with which it then lands."""


class Order(NamedTuple):
    """What to run, and where."""

    command: Sequence[str] | None
    """None for a block of Python code. With a question, only the agent's name."""
    name: str | None
    how: Running
    question: Question | None = None
    is_a_task: bool = False
    """It is one of a backlog, and no attempt at what the others do."""
    queue: bool = False
    """If the worktree has a run, it waits for that."""
    point: StartPoint | None = None
    """Where an answer's new worktree starts."""
    backlog: str | None = None
    """The path in the checkout of the file that it is an item of."""


class FollowUp(NamedTuple):
    """How a queued follow-up will claim its worktree."""

    owner: str | None
    group: str | None


class Job(NamedTuple):
    """A worktree that is `running`, and the lease that says so."""

    worktree: Worktree
    lease: Lock
    options: RunOptions
    reused: bool
    stays_owned: bool = False
    """Its owner had entered it, and gets it back afterwards."""
    slots: Sequence[str] = ()
    """The locks of which it must hold one before it starts, for `-j`."""
    question: Question | None = None
    subfolder: str = "."
    since: float = 0
    """When it was asked for, which is its place in any line."""
    after: Mapping[str, str] = {}
    """The names of the worktrees that must land first, by their ids."""
    follows_target: bool = False
    """If it has to wait, it starts from where its target is by then."""
    follow_up: FollowUp | None = None
    """Set for as long as the worktree is still another run's."""
    ticket: Lock | None = None
    """For the first line that it stands in, if its caller has taken that."""
    lender: str | None = None
    """The run of the agent that has asked for it, if that has a place under `agentwt.jobs`."""

    @property
    def run(self) -> str:
        """The run's id."""
        return self.lease.path.name.removeprefix("run-")


def follow_up(worktree: Worktree, trouble: mending.Trouble, how: Running) -> Order:
    """The order that hands a trouble to the worktree's agent, in a run of its own."""
    question = mending.question(worktree, trouble)
    if question.full_access:
        how = confine.where_possible(worktree.repo, how)
    return Order([question.agent], worktree.name, how.replace(resume=True), question)


def prepare(repo: Repo, request: Request, order: Order, detached: bool = False) -> Job:
    """Gets the requested worktree for the order.

    A detached run does its own set-up, so that nobody waits for it. So does one that may have to
    queue, whose files may change until its turn.
    """
    how = order.how
    _check(order.command, how)
    if not order.question:
        _check_escape(repo, order)
    is_capped = bool(order.question and repo.config.jobs)
    options = options_of(repo, how)
    if order.question and (test := options.land or options.test):
        order = order._replace(question=order.question._replace(test=test))
    subfolder = repo.subfolder if options.here else "."
    awaited = after.checked(repo, request.name, how.after)
    run, lease = leases.new_run(repo)
    claim = Claim(request.start.owner, Run(run, order.command, how.keep, how.group))
    try:
        if busy := _queue_behind_its_run(repo, order, Queued(run, TURN_TO_END, list(awaited))):
            job = Job(busy, lease, options, reused=True, follow_up=FollowUp(claim.owner, how.group))
        else:
            sets_up_later = detached or is_capped or bool(awaited)
            obtained = create.obtain(repo, request, claim, sets_up_later)
            job = Job(obtained.worktree, lease, options, obtained.resumed, obtained.was_entered)
            queued.forget_ended(job.worktree)
            if order.is_a_task:
                job.worktree.note_task(order.backlog)
            if order.question:
                if not obtained.resumed:
                    conversations.take_over(job.worktree)
                asking.put(job.worktree, order.question, subfolder)
                conversations.note_options(job.worktree, how, order.question.full_access)
    except BaseException:
        lease.release()
        raise
    return job._replace(
        question=order.question,
        subfolder=subfolder,
        since=time.time(),
        after=awaited,
        follows_target=not job.reused and _starts_at_its_target(repo, how),
        lender=_lender(repo) if is_capped else None,
    )


def placed(run: str) -> str:
    """The name of the lease which says that a run has a place under `agentwt.jobs`."""
    return f"placed-{run}"


def _lender(repo: Repo) -> str | None:
    """The nearest run around this call that has a place."""
    callers = filter(str.isalnum, processes.enclosing_runs())
    return next((run for run in callers if locks.is_held(repo.lock_path(placed(run)))), None)


def _queue_behind_its_run(repo: Repo, order: Order, note: Queued) -> Worktree | None:
    """The worktree, if the order has to wait for it. The note keeps a verdict from removing it."""
    if not order.queue or not order.name or not order.question:
        return None
    with locking.name(repo, order.name) as worktree:
        if not worktree or not leases.is_busy(worktree):
            return None
        queued.note(worktree, note._replace(prompt=order.question.prompt))
        return worktree


def _starts_at_its_target(repo: Repo, how: Running) -> bool:
    is_chosen = any((how.base, how.pr, how.carry, how.on))
    return not is_chosen and (bool(how.after) or not repo.config.base)


def options_of(repo: Repo, how: Running) -> RunOptions:
    """What is left open comes from the settings. Work that is to be mended or landed is kept."""
    options = RunOptions(how.test, how.timeout, how.on_failure, how.keep, how.confine, how.here)
    if not how.fix and not how.land:
        return options._replace(on_failure=how.on_failure or repo.config.on_failure)
    test = testing.required(
        repo, how.test, f"{'--land' if how.land else '--fix'} needs a test: give --test CMD"
    )
    if how.land and how.on:
        raise AgentwtError("usage", "--land needs a target, and work --on a branch has none")
    if how.fix:
        mending.require_possible(repo, takes_back=how.land)
    return options._replace(
        test=test if how.fix else how.test,
        on_failure=how.on_failure or "keep",
        fix=how.fix,
        land=test if how.land else None,
    )


def _check_escape(repo: Repo, order: Order) -> None:
    """Warns of a client that would do its work outside the run. To confine it is refused."""
    client = catalog.started_by(order.command)
    if not client or not (how := client.escape(order.command or ())):
        return
    if order.how.confine:
        raise AgentwtError("cannot-confine", how)
    repo.reporter.warn_once(how)


def _check(command: Sequence[str] | None, how: Running) -> None:
    if command is not None and (not command or "\0" in "".join(command)):
        raise AgentwtError("usage", "a command to run is needed, after --")
    testing.check_command(how.test)
    if how.on_failure and how.on_failure not in ("clean", "keep"):
        message = f"on_failure is '{how.on_failure}', but must be clean or keep"
        raise AgentwtError("usage", message)
    if how.timeout is not None and how.timeout < 0:
        raise AgentwtError("usage", "the timeout cannot be negative")
    if how.group is not None:
        names.check(how.group, "group name")
    if how.confine:
        confine.require()
