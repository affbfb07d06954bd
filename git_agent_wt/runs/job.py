"""A run before it starts: its checked options, its worktree and its lease."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard import leases, processes
from git_agent_wt.guard.findings import Finding, RefusedError
from git_agent_wt.runs import after, asking, confine, mending, screen, slots, testing
from git_agent_wt.runs.asking import Question
from git_agent_wt.runs.clients import catalog
from git_agent_wt.state import tables
from git_agent_wt.state.records import Claim, Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import KILLED, Batch, Phase, Run, Standing
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import Lock
from git_agent_wt.system.stored import Value
from git_agent_wt.verbs.running import Running
from git_agent_wt.worktrees import conversations, create, locking, name_clashes, planned, starting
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
    parent: Run | None = None
    """For the repair of a task, that task's run."""
    backlog: str | None = None
    """The path in the checkout of the file that it is an item of."""
    item: str | None = None
    """The digest of that item."""
    phase: Phase | None = None
    earlier: Worktree | None = None
    """The worktree whose task or conversation it goes on with."""


class Dispatch(NamedTuple):
    """What the runs of a fan-out or a backlog share."""

    dispatcher: str
    lease: Lock
    """The dispatcher's."""
    batch: Batch | None
    asked: float
    """When the user gave the command."""
    lender: str | None = None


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
    """Its planned worktree starts from where its target is by then."""
    sparse: list[str] = []
    follow_up: FollowUp | None = None
    """Set for as long as the worktree is still another run's."""
    lender: str | None = None
    """The run of the agent that has asked for it, whose slot its repairs may borrow too."""
    is_alone: bool = True
    """It is no part of a backlog or a fan-out."""
    is_an_item: bool = False
    """Its prompt is that of an item of a file, and no follow-up."""
    standing: Standing | None = None
    """Set if it is paused, and not given up, when something is in its way."""

    def put_on(self, repo: Repo, record: Record) -> Record:
        """The record of the worktree in which this is about to be done."""
        question = self.question
        if question:
            record = asking.put_on(repo, record, question, self.subfolder)
        if question and question.is_repair:
            return record
        if question and not question.is_review:
            record = record._replace(standing=self.standing)
        return record._replace(pause=self.standing and KILLED, before_repair=None)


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
    """Gets the requested worktree for the order, or plans it if the run has to wait.

    A detached run does its own set-up, so that nobody waits for it. So does one that may have to
    queue, whose files may change until its turn.
    """
    run, task = _run_and_task(repo, request, order, detached, call)
    lease = call.lease if call else repo.lease(run.id)
    try:
        if not call and can_be_planned(request, order) and _must_be_planned(repo, order, run):
            draft = _draft(repo, request, order, run, task, Worktree.load_all(repo))
            assert isinstance(draft.task, Task)
            return Job(_store_alone(repo, draft), run.id, lease, draft.task)
        if worktree := _queue_behind_its_run(repo, order, run):
            task = task._replace(
                reused=True, follow_up=FollowUp(request.start.owner, order.how.group)
            )
        else:
            claim = Claim(request.start.owner, run, order.how.keep, order.how.group)
            defers_setup = detached or run.stage == "queued"
            worktree, resumed, was_entered = create.obtain(repo, request, claim, defers_setup)
            task = task._replace(reused=resumed, stays_owned=was_entered)
            _note_order(worktree, order, task)
        tables.write_task(repo.database, run.id, task)
    except BaseException:
        if not call:
            lease.release()
        raise
    return Job(worktree, run.id, lease, task)


def can_be_planned(request: Request, order: Order) -> bool:
    """Whether the order's worktree is new, and can be made later. A fork or a borrowed branch cannot wait."""
    point = request.point
    return bool(point and not point.fork and not point.borrowed and not order.how.resume)


def draft(
    repo: Repo, request: Request, order: Order, call: Dispatch, others: Sequence[Worktree]
) -> planned.Draft:
    """The planned worktree of an order that its call's dispatcher will start."""
    run, task = _run_and_task(repo, request, order, True, call)
    return _draft(repo, request, order, run._replace(stage="queued"), task, others)


def _must_be_planned(repo: Repo, order: Order, run: Run) -> bool:
    if order.earlier and order.earlier.is_planned:
        return True
    if run.stage != "queued":
        return False
    return run.id not in slots.admitted([*leases.living_runs(repo), run], repo.config.jobs)


def _draft(
    repo: Repo, request: Request, order: Order, run: Run, task: Task, others: Sequence[Worktree]
) -> planned.Draft:
    how, point = order.how, request.point or starting.point_of(repo, request.start)
    follows_target = bool(point.target) and _starts_at_its_target(repo, how)
    task = task._replace(follows_target=follows_target, sparse=list(request.start.sparse))
    record = create.new_record(repo, request, point)
    record = record._replace(is_planned=True, lineage=create.lineage_at(point, others))
    record = Claim(request.start.owner, run, how.keep, how.group).put_on(record)
    earlier = order.earlier if order.earlier and _has_no_folder(order.earlier) else None
    if earlier:
        record = conversations.inherited(record, earlier)
    elif not order.item:  # an item's name was made up to be free
        name_clashes.require_free_for_new_branch(Worktree(repo, record), how.base)
    return planned.Draft(_with_order(repo, record, order, task), task, follows_target, earlier)


def _has_no_folder(worktree: Worktree) -> bool:
    return worktree.is_planned or worktree.record.has_only_a_conversation


def _store_alone(repo: Repo, draft: planned.Draft) -> Worktree:
    for worktree in planned.store(repo, [draft]):
        return worktree
    message = f"the task in '{draft.record.name}' has just started"
    raise RefusedError(message, [Finding("running", "a run is alive")], "ask again, with --queue")


def _run_and_task(
    repo: Repo, request: Request, order: Order, detached: bool, call: Dispatch | None
) -> tuple[Run, Task]:
    how, question = order.how, order.question
    _check(order.command, how)
    if not question:
        _check_escape(repo, order)
    options = options_of(repo, how)
    if question and options.test:
        question = question._replace(test=options.test)
    has_standing = order.is_a_task or how.land or (order.earlier and order.earlier.record.standing)
    standing = Standing(how.test, how.fix, how.land) if has_standing else None
    run = _new_run(repo, request.name, order, call)
    if order.parent:
        run = _as_repair_of(order.parent, run)
    elif standing and question:
        run = run._replace(client=question.agent, is_patient=how.detach if call else detached)
    subfolder = repo.subfolder if options.here else "."
    task = Task(options, question, subfolder, lender=run.lender, is_alone=not call)
    return run, task._replace(is_an_item=bool(order.item), standing=standing)


def _new_run(repo: Repo, name: str, order: Order, call: Dispatch | None) -> Run:
    """The row of a new run, queued if it must wait. An agent on its own screen has a person, and needs no slot."""
    question = order.question
    is_an_agent = bool(question and not question.on_screen and repo.config.jobs)
    awaited = after.checked(repo, name, order.how.after)
    if order.earlier and order.earlier.is_planned:
        awaited = order.earlier.run.after | awaited
    batch = call.batch if call else None
    lender = call.lender if call else lender_of(repo) if is_an_agent else None
    return Run(
        files.token(),
        list(order.command) if order.command else None,
        "queued" if is_an_agent or awaited or batch or order.phase else "started",
        dispatcher=call.dispatcher if call else None,
        since=0 if question and question.is_repair else time.time(),  # or the target would move on
        asked=call.asked if call else time.time(),
        phase=order.phase,
        after=awaited,
        wants_slot=not awaited and not order.phase,
        batch=batch,
        is_an_agent=is_an_agent,
        lender=lender if is_an_agent else None,
        turn="due" if question else "done",
    )


def _as_repair_of(parent: Run, run: Run) -> Run:
    """A repair keeps its task's place in the backlog, and pauses as that would."""
    return run._replace(
        asked=parent.asked,
        client=parent.client,
        is_patient=parent.is_patient,
        phase=parent.phase,
        lender=run.lender or (parent.lender if run.is_an_agent else None),
    )


def lender_of(repo: Repo) -> str | None:
    """The nearest run around this call that has a slot."""
    runs = tables.open_runs(repo.database)
    with_a_slot = {run.id for run in runs if run.stage == "started" and run.is_an_agent}
    callers = processes.enclosing_runs() if with_a_slot else ()
    return next(filter(with_a_slot.__contains__, callers), None)


def _queue_behind_its_run(repo: Repo, order: Order, run: Run) -> Worktree | None:
    """The worktree, if the order has to wait for it. The row keeps a verdict from removing it."""
    is_paused = order.earlier and leases.pause_of(order.earlier)
    if not (order.queue or is_paused) or not order.name or not order.question:
        return None
    with locking.name(repo, order.name) as worktree:
        if not worktree or not leases.is_busy(worktree):
            return None
        waiting = run._replace(stage="queued", is_follow_up=True, wants_slot=False)
        tables.write_run(repo.database, worktree.id, waiting)
        if is_paused:  # the turn that waits for an outage to end tries at once
            tables.change_run(repo.database, worktree.run.id, asked=run.asked)
        return worktree


def _note_order(worktree: Worktree, order: Order, task: Task) -> None:
    """Stores on the worktree's row what it is for. A new run outdates any follow-up that was lost."""
    for lost in leases.lost_follow_ups(worktree) if task.reused else ():
        tables.change_run(worktree.repo.database, lost.id, stage="ended")
    if task.question and not task.reused:
        conversations.take_over(worktree)
    if task.question and task.question.in_tmux:
        screen.announce(worktree)
    if task.question or task.reused:
        worktree.note_order(lambda record: _with_order(worktree.repo, record, order, task))


def _with_order(repo: Repo, record: Record, order: Order, task: Task) -> Record:
    record = task.put_on(repo, record)
    if order.is_a_task:
        record = record._replace(
            is_a_task=True, backlog=order.backlog or record.backlog, item=order.item or record.item
        )
    if task.question and record.agent:
        options = conversations.shaping_options(order.how)
        record = record._replace(agent=record.agent._replace(options=options))
    return record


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
