"""A run before it starts: its checked options, its worktree and its lease."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard import leases, processes
from git_agent_wt.runs import after, asking, confine, mending, testing
from git_agent_wt.runs.asking import Question
from git_agent_wt.runs.clients import catalog
from git_agent_wt.state import tables
from git_agent_wt.state.records import Claim
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Batch, Run
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import Lock
from git_agent_wt.system.stored import Value
from git_agent_wt.verbs.running import Running
from git_agent_wt.worktrees import conversations, create, locking
from git_agent_wt.worktrees.starting import Request, StartPoint


class RunOptions(Value, frozen=True):
    """The options that a run needs once it has a worktree."""

    test: str | None = None
    """It runs in the worktree itself, unless the work is to be mended or landed."""
    timeout: float | None = None
    on_failure: str | None = None
    keep: bool = False
    confine: bool = False
    here: bool = False
    """The command starts in the counterpart of the caller's subfolder."""
    fix: bool = False
    land: bool = False

    @property
    def is_judged(self) -> bool:
        """Whether its test comes after the verdict, in a scratch worktree."""
        return self.fix or self.land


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
    lender: str | None = None
    """For a repair, that of the task itself, which a detached supervisor could not find out."""
    backlog: str | None = None
    """The path in the checkout of the file that it is an item of."""


class Dispatch(NamedTuple):
    """What the runs of a fan-out or a backlog share."""

    dispatcher: str
    lease: Lock
    """The dispatcher's."""
    batch: Batch | None


class FollowUp(Value, frozen=True):
    """How a queued follow-up will claim its worktree."""

    owner: str | None
    group: str | None


class Task(Value, frozen=True):
    """All that a process needs to carry a run out. It is stored on the run's row."""

    options: RunOptions = RunOptions()
    question: Question | None = None
    subfolder: str = "."
    reused: bool = False
    stays_owned: bool = False
    """Its owner had entered the worktree, and gets it back afterwards."""
    follows_target: bool = False
    """Once its turn has come, it starts from where its target is by then."""
    follow_up: FollowUp | None = None
    """Set for as long as the worktree is still another run's."""
    lender: str | None = None
    """The run of the agent that has asked for it, whose slot its repairs may borrow too."""
    is_alone: bool = True
    """It is no part of a backlog or a fan-out."""


class Job(NamedTuple):
    """A run in the hands of a process: its worktree, its id, and the lease that keeps it alive."""

    worktree: Worktree
    run: str
    lease: Lock
    task: Task


def follow_up(worktree: Worktree, request: mending.RepairRequest, how: Running) -> Order:
    """The order that hands a request to the worktree's agent, in a run of its own."""
    question = mending.question(worktree, request)
    if question.full_access:
        how = confine.where_possible(worktree.repo, how)
    return Order([question.agent], worktree.name, how.replace(resume=True), question)


def prepare(
    repo: Repo,
    request: Request,
    order: Order,
    detached: bool = False,
    call: Dispatch | None = None,
) -> Job:
    """Gets the requested worktree for the order.

    A detached run does its own set-up, so that nobody waits for it. So does one that may have to
    queue, whose files may change until its turn.
    """
    how = order.how
    _check(order.command, how)
    if not order.question:
        _check_escape(repo, order)
    options = options_of(repo, how)
    question = order.question
    if question and options.test:
        question = question._replace(test=options.test)
    run = _new_run(repo, request.name, order, call)
    subfolder = repo.subfolder if options.here else "."
    task = Task(options, question, subfolder, lender=run.lender, is_alone=not call)
    lease = call.lease if call else repo.lease(run.id)
    try:
        if worktree := _queue_behind_its_run(repo, order, run):
            task = task._replace(reused=True, follow_up=FollowUp(request.start.owner, how.group))
        else:
            is_queued = run.stage == "queued"
            claim = Claim(request.start.owner, run, how.keep, how.group)
            worktree, resumed, was_entered = create.obtain(
                repo, request, claim, detached or is_queued
            )
            shares_its_base = call and not order.is_a_task and not run.after  # as attempts do
            may_move = is_queued and not resumed and not shares_its_base
            follows_target = may_move and _starts_at_its_target(repo, how)
            task = task._replace(
                reused=resumed, stays_owned=was_entered, follows_target=follows_target
            )
            _note_order(worktree, order, task)
        tables.write_task(repo.database, run.id, task)
    except BaseException:
        if not call:
            lease.release()
        raise
    return Job(worktree, run.id, lease, task)


def _new_run(repo: Repo, name: str, order: Order, call: Dispatch | None) -> Run:
    """The row of a new run, queued if it must wait. An agent on its own screen has a person, and needs no slot."""
    question = order.question
    is_an_agent = bool(question and not question.on_screen and repo.config.jobs)
    awaited = after.checked(repo, name, order.how.after)
    batch = call.batch if call else None
    return Run(
        files.token(),
        list(order.command) if order.command else None,
        "queued" if is_an_agent or awaited or batch else "started",
        dispatcher=call.dispatcher if call else None,
        since=0 if question and question.is_repair else time.time(),  # or the target would move on
        after=awaited,
        wants_slot=not awaited,
        batch=batch,
        is_an_agent=is_an_agent,
        lender=(_lender(repo) or order.lender) if is_an_agent else None,
    )


def _lender(repo: Repo) -> str | None:
    """The nearest run around this call that has a slot."""
    runs = tables.open_runs(repo.database)
    with_a_slot = {run.id for run in runs if run.stage == "started" and run.is_an_agent}
    callers = processes.enclosing_runs() if with_a_slot else ()
    return next(filter(with_a_slot.__contains__, callers), None)


def _queue_behind_its_run(repo: Repo, order: Order, run: Run) -> Worktree | None:
    """The worktree, if the order has to wait for it. The row keeps a verdict from removing it."""
    if not order.queue or not order.name or not order.question:
        return None
    with locking.name(repo, order.name) as worktree:
        if not worktree or not leases.is_busy(worktree):
            return None
        waiting = run._replace(stage="queued", is_follow_up=True, wants_slot=False)
        tables.write_run(repo.database, worktree.id, waiting)
        return worktree


def _note_order(worktree: Worktree, order: Order, task: Task) -> None:
    """Stores on the worktree's row what it is for. A new run outdates any follow-up that was lost."""
    for lost in leases.lost_follow_ups(worktree) if task.reused else ():
        tables.change_run(worktree.repo.database, lost.id, stage="ended")
    if task.question and not task.reused:
        conversations.take_over(worktree)
    if order.is_a_task:
        worktree.note_task(order.backlog)
    if task.question:
        asking.put(worktree, task.question, task.subfolder)
        conversations.note_options(worktree, order.how)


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
        test=test, on_failure=how.on_failure or "keep", fix=how.fix, land=how.land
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
