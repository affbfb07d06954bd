"""All that a run waits for: an outage's or the running turn's end, landings, and a free slot.

Waiting is looking at the rows whenever they may have changed. Claiming a slot is one transaction.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from functools import cache, partial

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import reader
from git_agent_wt.guard import leases
from git_agent_wt.runs import outages, screen, slots
from git_agent_wt.runs.after import Awaited
from git_agent_wt.runs.job import Job
from git_agent_wt.state import tables
from git_agent_wt.state.records import Claim
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import KILLED, Pause, Run
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import reasons
from git_agent_wt.system import files, locks
from git_agent_wt.system.relay import Relay
from git_agent_wt.worktrees import locking, select

_TICK = 0.1
_TICKS_BETWEEN_LOOKS = 8
"""A kill, a merge with plain git and the passing of time change no row."""


class Paused(Exception):
    """A task cannot wait for what holds it back."""

    def __init__(self, pause: Pause) -> None:
        self.pause = pause


class Queue:
    """One process's view of the queue."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._awaited = cache(partial(Awaited, repo))
        self._noted: dict[str, Pause] = {}
        self._look()

    def _look(self) -> None:
        self._signs = self._signs_of_change()
        self.runs = leases.living_runs(self._repo)
        self._outage = cache(partial(outages.read, self._repo))
        self._open_phase = cache(self._find_open_phase)
        self._admitted = self._admit(self.runs)

    def _signs_of_change(self) -> object:
        places = (self._repo.database.path, self._repo.state / locks.FOLDER)
        return list(map(files.signature, places))

    def rest(self, must_end: Callable[[], object] = lambda: False) -> None:
        """Sleeps until something may have changed, and looks again."""
        reader.rest()
        for _ in range(_TICKS_BETWEEN_LOOKS):
            time.sleep(_TICK)
            if must_end() or self._signs_of_change() != self._signs:
                break
        self._look()

    def claim(self, job: Job, run: Run) -> bool:
        """Starts the job's run in its row, if its turn has come. Raises if it never can, or is paused."""
        if run.stage != "queued":
            return True
        if self._waits_out_an_outage(job, run):
            return False
        if not run.wants_slot:
            self._see_what_is_left_to_wait_for(job, run)
        if run.id not in self._admitted:
            return False
        with self._repo.database.transaction():
            self._outage.cache_clear()
            started = self._admit(leases.living_runs(self._repo)).get(run.id)
            if started:
                tables.write_run(self._repo.database, job.worktree.id, started)
                self._end_pause(job)
        return bool(started)

    def _admit(self, living: Sequence[Run]) -> dict[str, Run]:
        def may_start(run: Run) -> bool:
            return not run.must_stop and not self._pause_for(run)

        jobs = self._repo.config.jobs if any(run.is_an_agent for run in living) else 0
        return slots.admitted(
            [run for run in living if run.stage == "started" or may_start(run)], jobs
        )

    def _pause_for(self, run: Run) -> Pause | None:
        return outages.pause_for(run, self._outage(run.client)) if run.client else None

    def _waits_out_an_outage(self, job: Job, run: Run) -> bool:
        pause = self._pause_for(run)
        if pause and not pause.until:
            raise Paused(pause)
        if pause and pause != self._noted.get(run.id):
            self._noted[run.id] = pause
            job.worktree.note_pause(pause)
        elif not pause and run.id in self._noted and not self._outage(str(run.client)):
            self._end_pause(job)
        return bool(pause)

    def _end_pause(self, job: Job) -> None:
        if self._noted.pop(job.run, None):
            job.worktree.note_pause(KILLED)

    def _see_what_is_left_to_wait_for(self, job: Job, run: Run) -> None:
        if run.is_follow_up and not _is_next_for_its_worktree(job):
            return
        if run.phase and run.phase.number > self._open_phase(run.phase.group):
            return
        after = {key: name for key, name in run.after.items() if not self._has_landed(key, name)}
        if not after or after != run.after:
            tables.change_run(self._repo.database, run.id, after=after, wants_slot=not after)

    def _find_open_phase(self, group: str) -> float:
        """The first phase of a backlog that has a task queued, at work or on its way to the target."""
        made = [each for each in Worktree.load_all(self._repo) if each.run.phase]
        phases = [run.phase for run in self.runs]
        phases += [each.run.phase for each in made if leases.has_its_own_run(each)]
        return min(
            (each.number for each in phases if each and each.group == group), default=math.inf
        )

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


def _note_for(job: Job) -> str:
    """What the user and the log are told when a run has to wait."""
    pause = None if job.task.follow_up else leases.pause_of(job.worktree.again())
    return reasons.paused_for(pause.why, pause.until) if pause else reasons.queued_for(row_of(job))


def is_called_off(job: Job, relay: Relay | None) -> bool:
    """Whether a signal or `stop` has asked the job to end."""
    if relay and relay.ending:
        return True
    run = row_of(job)
    if job.task.follow_up or run.stage == "ended":  # `rm` or a follow-up has ended a planned one
        return run.must_stop or run.stage == "ended"
    return leases.was_stopped(job.worktree)


def wait_for_turn(job: Job, relay: Relay | None) -> None:
    """Returns once the job may start, or was called off. Raises if it can never start."""
    if row_of(job).stage != "queued":
        return
    queue = Queue(job.worktree.repo)
    said = None
    while not is_called_off(job, relay):
        if queue.claim(job, row_of(job)):
            return
        if said != (note := _note_for(job)):
            job.worktree.repo.reporter.tell("note", said := note)
        queue.rest(lambda: relay and relay.ending)


def follow_the_running_turn(job: Job, relay: Relay | None) -> Job:
    """Waits until a queued follow-up can take its worktree over. Raises if it never can."""
    try:
        wait_for_turn(job, relay)
        while not is_called_off(job, relay):
            if taken := _take_over(job):
                return taken
            time.sleep(_TICK)  # a run that did not queue has got there first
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
            job.worktree.note_order(partial(task.put_on, worktree.repo))
        if task.question.in_tmux:
            screen.announce(job.worktree)
    return job._replace(task=task._replace(follow_up=None, stays_owned=was_entered))
