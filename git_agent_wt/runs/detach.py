"""Hands jobs to processes that outlive the caller.

Each run that starts gets a supervisor. Those of one call that have to wait share a dispatcher.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs import log_file, queueing
from git_agent_wt.runs.job import Dispatch, Job, Task, lender_of
from git_agent_wt.runs.queueing import Paused, Queue
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Batch
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system import files, stored
from git_agent_wt.system.locks import Lock
from git_agent_wt.worktrees import session


def detach(job: Job) -> RunResult:
    """Starts the supervisor of a call's only job, which waits for its turn itself."""
    repo = job.worktree.repo
    may_start(Queue(repo), job)  # so that it does not read as queued while its supervisor loads
    worktree = job.worktree.again()
    is_new = not job.task.reused and not worktree.is_planned
    described = describe.just_made(worktree) if is_new else describe.describe(worktree)
    _start_supervisor(job)
    return RunResult(described, "running", None, None, tuple(repo.reporter.warnings))


def may_start(queue: Queue, job: Job) -> bool:
    """Claims the job's slot if its turn has come. An obstacle is for its own process to report."""
    try:
        return queue.claim(job, queueing.row_of(job))
    except (AgentwtError, Paused):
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


@contextmanager
def dispatching(repo: Repo, batch: Batch | None = None) -> Iterator[Dispatch]:
    """Gives the block a call. The runs that it leaves queued on that call's lease then get their dispatcher."""
    dispatcher = files.token()
    lease = repo.lease(dispatcher)
    try:
        yield Dispatch(dispatcher, lease, batch, time.time(), lender_of(repo))
        if tables.has_open_runs_of(repo.database, dispatcher):
            session.spawn(
                repo, "dispatch", dispatcher, str(lease.descriptor), keep=[lease.descriptor]
            )
            lease.hand_over()
    finally:
        lease.release()
    session.start_background_tasks(repo)


def take_over(repo: Repo, run: str, lease: Lock) -> Job:
    """The job of a stored run, for the process that has been handed its lease."""
    worktree_id, fields = tables.task_of(repo.database, run) or ("", {})
    if not (record := tables.with_id(repo.database, worktree_id)):
        raise AgentwtError("not-found", "the run's worktree was removed")
    task = stored.convert(repo.database.path, fields, Task)
    return Job(Worktree(repo, record), run, lease, task)
