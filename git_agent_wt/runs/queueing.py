"""All that a run waits for, in this order: the running turn's end, landings, and a free slot.

Waiting is looking at the rows several times a second. Claiming a slot is one transaction.
"""

from __future__ import annotations

import time
from functools import cache, partial

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import reader
from git_agent_wt.guard import leases
from git_agent_wt.runs import asking, slots
from git_agent_wt.runs.after import Awaited
from git_agent_wt.runs.job import Job
from git_agent_wt.state import tables
from git_agent_wt.state.records import Claim
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Run
from git_agent_wt.status import reasons
from git_agent_wt.system.relay import Relay
from git_agent_wt.worktrees import create, locking, select

PAUSE = 0.15
"""The seconds between two looks."""


class Queue:
    """One process's view of the queue."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._awaited = cache(partial(Awaited, repo))
        self._admitted: dict[str, Run] | None = None

    def rest(self) -> None:
        """Sleeps until the next look."""
        reader.rest()
        time.sleep(PAUSE)
        self._admitted = None

    def claim(self, job: Job, run: Run) -> bool:
        """Starts the job's run in its row, if its turn has come. Raises if it never can."""
        if run.stage != "queued":
            return True
        if not run.wants_slot and not self._has_nothing_else_to_wait_for(job, run):
            return False
        if self._admitted is None:
            self._admitted = self._admit()
        if run.id not in self._admitted:
            return False
        database = self._repo.database
        with database.transaction():
            if started := self._admit().get(run.id):
                tables.write_run(database, job.worktree.id, started)
        return bool(started)

    def _admit(self) -> dict[str, Run]:
        runs = tables.open_runs(self._repo.database)
        is_leased = cache(self._repo.is_leased)  # most share their dispatcher's
        living = [run for run in runs if is_leased(run.dispatcher or run.id)]
        jobs = self._repo.config.jobs if any(run.is_an_agent for run in living) else 0
        return slots.admitted(living, jobs)

    def _has_nothing_else_to_wait_for(self, job: Job, run: Run) -> bool:
        if run.is_follow_up and not _is_next_for_its_worktree(job):
            return False
        after = {key: name for key, name in run.after.items() if not self._has_landed(key, name)}
        if not after or after != run.after:
            tables.change_run(self._repo.database, run.id, after=after, wants_slot=not after)
            self._admitted = None
        return not after

    def _has_landed(self, worktree_id: str, name: str) -> bool:
        return self._awaited(worktree_id, name).has_landed()


def _is_next_for_its_worktree(job: Job) -> bool:
    if not (current := job.worktree.reloaded()):
        raise select.not_found(job.worktree.repo, job.worktree.name)
    waiting = [run.id for run in leases.follow_ups(current)]
    return waiting[:1] == [job.run] and not leases.has_its_own_run(current)


def row_of(job: Job) -> Run:
    """The job's run as it is stored now. One whose worktree has gone for good reads as stopped."""
    stored = tables.run(job.worktree.repo.database, job.run)
    return stored or Run(job.run, must_stop=True)


def note_for(run: Run) -> str:
    """What the user and the log are told when a run has to wait."""
    return f"queued: waiting for {reasons.awaited_by(run)}"


def is_called_off(job: Job, relay: Relay | None) -> bool:
    """Whether a signal or `stop` has asked the job to end."""
    if relay and relay.ending:
        return True
    return row_of(job).must_stop if job.task.follow_up else leases.was_stopped(job.worktree)


def wait_for_turn(job: Job, relay: Relay | None) -> None:
    """Returns once the job may start, or was called off. Raises if it can never start."""
    queue = Queue(job.worktree.repo)
    said = None
    while not is_called_off(job, relay):
        if queue.claim(job, row_of(job)):
            if job.task.follows_target:
                create.move_to_its_target(job.worktree)
            return
        if said != (note := note_for(row_of(job))):
            job.worktree.repo.reporter.tell("note", said := note)
        queue.rest()


def follow_the_running_turn(job: Job, relay: Relay | None) -> Job:
    """Waits until a queued follow-up can take its worktree over. Raises if it never can."""
    try:
        wait_for_turn(job, relay)
        while not is_called_off(job, relay):
            if taken := _take_over(job):
                return taken
            time.sleep(PAUSE)  # a run that did not queue has got there first
        raise AgentwtError("interrupted", "the queued follow-up was cancelled")
    except BaseException:
        with job.lease:
            tables.change_run(job.worktree.repo.database, job.run, stage="ended")
        raise


def _take_over(job: Job) -> Job | None:
    from git_agent_wt.worktrees import bring_back  # which loads the timeline and the trash

    task = job.task
    with locking.held(job.worktree) as worktree:
        if leases.has_its_own_run(worktree):
            return None
        assert task.question and task.follow_up
        owner = task.follow_up.owner
        was_entered = worktree.record.state == "active" and bool(leases.owner_of(worktree))
        bring_back.resume_existing(worktree, owner)
        with worktree.repo.database.transaction():
            run = row_of(job)._replace(is_follow_up=False)
            job.worktree.resume(Claim(owner, run, task.options.keep, task.follow_up.group))
        asking.put(job.worktree, task.question, task.subfolder)
    return job._replace(task=task._replace(follow_up=None, stays_owned=was_entered))
