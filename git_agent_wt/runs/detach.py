"""Hands jobs to processes that outlive the caller.

Each run that starts gets a supervisor. Those of one call that have to wait share a dispatcher,
which has the caller's environment, starts each in its turn, and exits when none is left.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs import log_file, queueing
from git_agent_wt.runs.job import Job, Task
from git_agent_wt.runs.queueing import Queue
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system import stored
from git_agent_wt.system.locks import Lock
from git_agent_wt.worktrees import session


def detach(job: Job) -> RunResult:
    """Starts the supervisor of a call's only job, which waits for its turn itself."""
    repo = job.worktree.repo
    may_start(Queue(repo), job)  # so that it does not read as queued while its supervisor loads
    worktree = job.worktree.again()
    described = describe.describe(worktree) if job.task.reused else describe.just_made(worktree)
    _start_supervisor(job)
    return RunResult(described, "running", None, None, tuple(repo.reporter.warnings))


def may_start(queue: Queue, job: Job) -> bool:
    """Claims the job's slot if its turn has come. An obstacle is for its own process to report."""
    try:
        return queue.claim(job, queueing.row_of(job))
    except AgentwtError:
        return False


def start(job: Job) -> None:
    """Starts the supervisor of a job that has lived on its dispatcher's lease so far."""
    _start_supervisor(with_own_lease(job))


def with_own_lease(job: Job) -> Job:
    """The job, no longer kept alive by its dispatcher."""
    repo = job.worktree.repo
    lease = repo.lease(job.run)
    tables.change_run(repo.database, job.run, dispatcher=None)
    return job._replace(lease=lease, worktree=job.worktree.again())


def _start_supervisor(job: Job) -> None:
    """The supervisor gets the job's lease, and writes to its log. The name is only for `ps`."""
    descriptor = job.lease.descriptor
    arguments = ("supervise", job.run, str(descriptor), job.worktree.name)
    with log_file.appending(job.worktree) as log:
        session.spawn(job.worktree.repo, *arguments, output=log, keep=[descriptor])
    job.lease.hand_over()


def leave_to_dispatcher(jobs: Sequence[Job], dispatcher: str) -> None:
    """Starts the dispatcher of these jobs, which gets the lease that they share."""
    for job in jobs:
        with log_file.appending(job.worktree) as log:
            os.write(log, os.fsencode(f"{queueing.note_for(queueing.row_of(job))}\n"))
    lease = jobs[0].lease
    arguments = ("dispatch", dispatcher, str(lease.descriptor))
    session.spawn(jobs[0].worktree.repo, *arguments, keep=[lease.descriptor])
    lease.hand_over()


def take_over(repo: Repo, run: str, lease: Lock) -> Job:
    """The job of a stored run, for the process that has been handed its lease."""
    worktree_id, fields = tables.task_of(repo.database, run) or ("", {})
    if not (record := tables.with_id(repo.database, worktree_id)):
        raise AgentwtError("not-found", "the run's worktree was removed")
    task = stored.convert(repo.database.path, fields, Task)
    return Job(Worktree(repo, record), run, lease, task)


def dispatch(repo: Repo, dispatcher: str, lease: Lock, conclude: Callable[[Job], None]) -> None:
    """Starts each of a call's queued runs in its turn. `conclude` ends one that will never start."""
    queue = Queue(repo)
    jobs: dict[str, Job] = {}
    while runs := [run for run in tables.open_runs(repo.database) if run.dispatcher == dispatcher]:
        for run in runs:
            try:
                job = jobs[run.id] = jobs.get(run.id) or take_over(repo, run.id, lease)
            except AgentwtError:
                tables.change_run(repo.database, run.id, dispatcher=None)
                continue
            try:
                has_its_turn = not run.must_stop and queue.claim(job, run)
                is_over = run.must_stop
            except AgentwtError:
                has_its_turn, is_over = False, True
            if has_its_turn:
                start(job)
            elif is_over:
                conclude(with_own_lease(job))
        queue.rest()
