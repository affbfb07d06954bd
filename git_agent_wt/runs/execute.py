"""Carries a job out: waits for its turn, runs set-up, the command and the test, and concludes."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from git_agent_wt.guard import leases
from git_agent_wt.runs import confine, outside_changes, testing, verdict
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.verdict import INTERRUPTED, RunResult
from git_agent_wt.state.worktree import Outcome, Worktree
from git_agent_wt.system.relay import Relay
from git_agent_wt.workspace import packages, setup, supervisor
from git_agent_wt.workspace.supervisor import Ended, Launch
from git_agent_wt.worktrees import session

_TEST_FAILED = 4
_TOOL_FAILED = 125


class Streams(NamedTuple):
    """Descriptors for the command; None leaves it ours."""

    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = None
    others: Sequence[int] = ()


def execute(
    job: Job,
    streams: Streams,
    relay: Relay | None = None,
    on_end: Callable[[], None] | None = None,
) -> RunResult:
    """Runs the job and gives its verdict, whatever goes wrong. The caller releases the lease.

    `on_end` is called once the command has written its last, perhaps in the middle of a line.
    """
    worktree = job.worktree
    session.start_chores(worktree.repo)
    started = time.time()
    outside = None
    outcome = INTERRUPTED
    try:
        with _turn(job, relay):
            outside = outside_changes.look(worktree.repo)
            started = time.time()
            if not _is_called_off(job, relay):
                worktree.start_run(started)
                outcome = _set_up_and_run(job, streams, relay)
    finally:
        outcome = outcome._replace(seconds=round(time.time() - started, 3))
        if on_end:
            on_end()
        if outside:
            outside_changes.warn(worktree, outside)
        if outcome.ending != "succeeded" and leases.was_stopped(worktree):
            outcome = outcome._replace(ending="interrupted")
        result = verdict.conclude(job, outcome)
    return result


def _set_up_and_run(job: Job, streams: Streams, relay: Relay | None) -> Outcome:
    worktree = job.worktree
    owed_setup = worktree.record.owes_setup
    if failure := setup.run_if_owed(worktree, worktree.record.run):
        worktree.repo.reporter.tell("warning", failure)
        return Outcome("setup-failed", _TOOL_FAILED)
    if owed_setup:
        packages.link(worktree)
    if _is_called_off(job, relay):
        return INTERRUPTED
    session.snapshot_before(worktree, is_fresh=not job.reused)
    launch = Launch(
        worktree.record.command or (),
        *streams,
        timeout=job.options.timeout,
        run=worktree.record.run,
        lease=job.lease.descriptor,
        confinement=confine.command(worktree) if job.options.confine else (),
        subfolder=job.subfolder,
    )
    with session.watching(worktree, job.lease.path):
        ended = _run(job, launch, relay)
    if ended.timed_out:
        return Outcome("timed-out", ended.status)
    if ended.interrupted or leases.was_stopped(worktree):
        return Outcome("interrupted", ended.status)
    if ended.status:
        return Outcome("failed", ended.status, cut_short=ended.cut_short)
    if job.options.test:
        return _test(worktree, job.options.test, launch, relay)
    return Outcome("succeeded", 0)


def _run(job: Job, launch: Launch, relay: Relay | None) -> Ended:
    if not job.question:
        return supervisor.supervise(job.worktree, launch, relay)
    from git_agent_wt.runs import asking

    return asking.converse(job.worktree, job.question, launch, relay)


def _test(worktree: Worktree, command: str, launch: Launch, relay: Relay | None) -> Outcome:
    worktree.repo.reporter.tell("note", f"testing: {command}")
    on_stderr = launch._replace(stdout=launch.stderr or 2, subfolder=".")
    ended, result = testing.run_test(worktree, command, on_stderr, relay)
    if ended.timed_out:
        return Outcome("timed-out", ended.status, result)
    if ended.interrupted:
        return Outcome("interrupted", ended.status)
    if ended.status:
        return Outcome("test-failed", _TEST_FAILED, result)
    return Outcome("succeeded", 0, result)


def _is_called_off(job: Job, relay: Relay | None) -> bool:
    return bool(relay and relay.ending) or leases.was_stopped(job.worktree)


def _turn(job: Job, relay: Relay | None) -> AbstractContextManager[object]:
    """Waits in the queue of `fanout -j`, and returns the slot that it gets."""
    while job.slots and not _is_called_off(job, relay):
        if not _is_behind_another(job):
            for slot in job.slots:
                if lock := job.worktree.repo.try_lock(slot):
                    return lock
        time.sleep(0.1)
    return nullcontext()


def _is_behind_another(job: Job) -> bool:
    ahead = Worktree.load(job.worktree.repo, job.after) if job.after else None
    return bool(ahead and not ahead.record.started and leases.is_running(ahead))
