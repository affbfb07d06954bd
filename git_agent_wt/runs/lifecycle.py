"""The one life of every run: its turn, set-up, the work, the test, and the verdict.

The work is a command, in the caller's process or a detached supervisor's, or a block of Python.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard import leases
from git_agent_wt.runs import (
    confine,
    log_file,
    mending,
    outside_changes,
    queueing,
    testing,
    verdict,
)
from git_agent_wt.runs.clients import catalog
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.queueing import Paused
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.runs import Outcome, Pause
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system.relay import Relay
from git_agent_wt.workspace import packages, setup, supervisor
from git_agent_wt.workspace.supervisor import Launch
from git_agent_wt.worktrees import planned, session

_TOOL_FAILED = 125


class Console(NamedTuple):
    """What a run is attached to.

    A descriptor that is None is this process's own, which in a detached supervisor is the log.
    """

    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = None
    others: Sequence[int] = ()
    """Further descriptors for the command."""
    relay: Relay | None = None
    on_end: Callable[[], None] = lambda: None
    """Called once the work has written its last, perhaps in the middle of a line."""
    on_verdict: Callable[[RunResult], None] = lambda result: None
    """Called while the lease is still held, so that whoever waits for the run finds its log whole."""


class _Run:
    """The work sets the outcome, and the verdict the result."""

    outcome = verdict.INTERRUPTED
    has_started = False
    result: RunResult


def execute(job: Job, console: Console) -> RunResult:
    """Runs the job's command, and returns with its verdict."""
    if job.task.follow_up:
        job = queueing.follow_the_running_turn(job, console.relay)
    with _life(job, console) as run:
        if run.has_started:
            run.outcome = _set_up_and_run(job, console)
    return run.result


@contextmanager
def running(job: Job, console: Console) -> Iterator[None]:
    """Makes the block the job's work. An Exception fails it, and any other exit interrupts it."""
    with _life(job, console) as run:
        try:
            with _on_the_timeline(job):
                yield
            run.outcome = Outcome("succeeded", 0)
        except Exception:
            run.outcome = Outcome("failed", 1)
            raise


@contextmanager
def _life(job: Job, console: Console) -> Iterator[_Run]:
    """Waits for the job's turn. Whatever happens then, gives the verdict and releases the lease."""
    worktree = job.worktree
    run = _Run()
    started = time.time()
    outside = None
    with ExitStack() as at_last:
        at_last.callback(session.start_background_tasks, worktree.repo)
        at_last.enter_context(job.lease)
        session.start_background_tasks(worktree.repo)
        try:
            unstarted = _get_going(job, console.relay)
            started = time.time()
            if unstarted:
                run.outcome = unstarted
            else:
                run.has_started = True
                outside = outside_changes.look(worktree.repo, _can_reach_out(job))
                worktree.start_run(started)
            yield run
        finally:
            outcome = run.outcome._replace(seconds=round(time.time() - started, 3))
            console.on_end()
            log_file.trim(worktree)
            if outside:
                outside_changes.warn(worktree, outside)
                outcome = outcome._replace(remnant=outside_changes.stashed_work(worktree))
            if outcome.ending != "succeeded" and leases.was_stopped(worktree):
                outcome = outcome._replace(ending="interrupted")
            run.result = verdict.conclude(job, outcome)
            console.on_verdict(run.result)


def _get_going(job: Job, relay: Relay | None) -> Outcome | None:
    """Waits for the job's turn, and makes its worktree if that is planned. Or gives why it never starts."""
    worktree = job.worktree
    try:
        queueing.wait_for_turn(job, relay)
    except Paused as paused:
        worktree.note_pause(paused.pause)
        return verdict.INTERRUPTED
    except AgentwtError as obstacle:
        if not job.task.reused and worktree.reloaded():
            worktree.note_pause(None)  # what it waited for has gone for good
        return _never_started(worktree, obstacle.message)
    if queueing.is_called_off(job, relay):
        return verdict.INTERRUPTED
    if worktree.is_planned:
        try:
            planned.check_out(worktree, job.task.sparse, job.task.follows_target)
        except (AgentwtError, OSError) as error:
            why = explain(error).message
            if worktree.reloaded():
                worktree.note_pause(Pause("blocked", f"its worktree could not be made: {why}"))
            return _never_started(worktree, why)
    return None


def _never_started(worktree: Worktree, why: str) -> Outcome:
    worktree.repo.reporter.tell("warning", f"it never started: {why}")
    return Outcome("setup-failed", _TOOL_FAILED)


def _can_reach_out(job: Job) -> bool:
    """Whether the work could write to the main checkout. Unattended, a built-in client edits only its own."""
    question = job.task.question
    if job.task.options.confine:
        return False
    if not question or question.full_access or question.on_screen:
        return True
    repo = job.worktree.repo
    is_built_in = catalog.find(repo, question.agent).hear
    return not is_built_in or bool(catalog.extra_words(repo, question.agent))


def _on_the_timeline(job: Job) -> AbstractContextManager[None]:
    if job.task.question:
        session.snapshot_before(job.worktree, is_fresh=False, label="asked")
    else:
        session.snapshot_before(job.worktree, is_fresh=not job.task.reused)
    return session.watching(job.worktree, job.lease.path)


def _set_up_and_run(job: Job, console: Console) -> Outcome:
    worktree = job.worktree
    relay = console.relay
    owed_setup = worktree.record.owes_setup
    if failure := setup.run_if_owed(worktree, worktree.run.id):
        worktree.repo.reporter.tell("warning", failure.message)
        return Outcome("setup-failed", _TOOL_FAILED)
    if owed_setup:
        packages.link(worktree)
    if queueing.is_called_off(job, relay):
        return verdict.INTERRUPTED
    if job.task.question and worktree.run.turn == "done":
        _take_back_any_repair(worktree)
    elif mishap := _work(job, console):
        return mishap
    if job.task.options.test and not job.task.options.is_judged:
        return _test(job, console)
    return Outcome("succeeded", 0)


def _take_back_any_repair(worktree: Worktree) -> None:
    """Puts a task back as it was before a round of repair that was killed."""
    if before := worktree.record.before_repair:
        from git_agent_wt.timeline import when
        from git_agent_wt.worktrees import going_back, locking

        with locking.held(worktree) as current:
            going_back.to(current, when.numbered(current, before[0]), mending.OWNER)
            current.note_unfinished(None)
        worktree.note_repair(None)


def _work(job: Job, console: Console) -> Outcome | None:
    """Runs the command, or gives the agent its turn. None if that has succeeded."""
    worktree = job.worktree
    relay = console.relay
    with _on_the_timeline(job):
        launch = _launch(job, console)
        if job.task.question:
            from git_agent_wt.runs import turns  # which a plain `run` need not load

            ended = turns.take(job, job.task.question, launch, relay)
        else:
            ended = supervisor.supervise(worktree, launch, relay)
    if ended.timed_out:
        return Outcome("timed-out", ended.status)
    if ended.interrupted or leases.was_stopped(worktree):
        return Outcome("interrupted", ended.status)
    if ended.status:
        return Outcome("failed", ended.status)
    return None


def _launch(job: Job, console: Console) -> Launch:
    return Launch(
        job.worktree.run.command or (),
        console.stdin,
        console.stdout,
        console.stderr,
        console.others,
        timeout=job.task.options.timeout,
        run=job.worktree.run.id,
        lease=job.lease.descriptor,
        confinement=confine.command(job.worktree) if job.task.options.confine else (),
        subfolder=job.task.subfolder,
        meanwhile=partial(log_file.trim, job.worktree),
    )


def _test(job: Job, console: Console) -> Outcome:
    command = str(job.task.options.test)
    job.worktree.repo.reporter.tell("note", f"testing: {command}")
    on_stderr = _launch(job, console)._replace(stdout=console.stderr or 2, subfolder=".")
    ended, result = testing.run_test(job.worktree, command, on_stderr, console.relay)
    if ended.timed_out:
        return Outcome("timed-out", ended.status, result)
    if ended.interrupted:
        return Outcome("interrupted", ended.status)
    if ended.status:
        return Outcome("test-failed", verdict.TEST_FAILED, result)
    return Outcome("succeeded", 0, result)
