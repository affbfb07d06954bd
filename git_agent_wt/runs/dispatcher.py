"""A call's dispatcher: it has the caller's environment, and starts each queued run in its turn.

It exits when none is left. Tasks that could only fail, as the ones before them have, are paused.
"""

from __future__ import annotations

from collections.abc import Callable

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs import detach
from git_agent_wt.runs.job import Job
from git_agent_wt.runs.queueing import Paused, Queue
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import FAILURES, Pause, Run
from git_agent_wt.system.locks import Lock

_MOST_FAILURES_IN_A_ROW = 3
_TOO_MANY_FAILURES = Pause("blocked", "three tasks in a row have failed with no change")
_MOST_ON_THEIR_WAY = 16
"""Each task that waits to land has a process."""


class Dispatcher:
    """Starts the runs that live on one lease."""

    def __init__(self, repo: Repo, name: str, lease: Lock, conclude: Callable[[Job], None]) -> None:
        """`conclude` gives its verdict to a run that will never start."""
        self._repo = repo
        self._name = name
        self._lease = lease
        self._conclude = conclude
        self._queue = Queue(repo)
        self._jobs: dict[str, Job] = {}
        self._at_work: list[str] = []
        self._on_their_way: list[str] = []
        self._failures_in_a_row = 0

    def dispatch(self) -> None:
        """Returns once every run has started, was called off, or is paused."""
        while runs := [run for run in self._queue.runs if run.dispatcher == self._name]:
            self._see_who_has_ended()
            for run in runs:
                try:
                    self._see_to(self._job_of(run), run)
                except AgentwtError as error:
                    if error.code != "not-found":
                        raise
                    tables.change_run(self._repo.database, run.id, dispatcher=None)
            self._queue.rest()

    def _job_of(self, run: Run) -> Job:
        if run.id not in self._jobs:
            self._jobs[run.id] = detach.take_over(self._repo, run.id, self._lease)
        return self._jobs[run.id]

    def _see_who_has_ended(self) -> None:
        living = {run.id for run in self._queue.runs}
        for run_id in [each for each in self._at_work if each not in living]:
            self._at_work.remove(run_id)
            self._on_their_way.append(run_id)
            run = tables.run(self._repo.database, run_id)
            is_in_vain = (
                run and run.ending in FAILURES and run.turn != "done" and run.changes == (0, 0)
            )
            self._failures_in_a_row = self._failures_in_a_row + 1 if is_in_vain else 0
        self._on_their_way = list(filter(self._is_on_its_way, self._on_their_way))

    def _is_on_its_way(self, run_id: str) -> bool:
        return any(map(self._repo.is_leased, (run_id, self._jobs[run_id].worktree.id)))

    def _see_to(self, job: Job, run: Run) -> None:
        try:
            has_its_turn = not run.must_stop and self._claim(job, run)
            is_over = run.must_stop
        except Paused as paused:
            job.worktree.park(paused.pause)
            return
        except AgentwtError:
            has_its_turn, is_over = False, True
        if has_its_turn:
            detach.start(job)
            (self._on_their_way if run.turn == "done" else self._at_work).append(run.id)
        elif is_over:
            self._conclude(detach.with_own_lease(job))

    def _claim(self, job: Job, run: Run) -> bool:
        is_a_task = job.task.standing and not run.is_follow_up
        if is_a_task and run.turn != "done" and self._failures_in_a_row >= _MOST_FAILURES_IN_A_ROW:
            raise Paused(_TOO_MANY_FAILURES)
        if is_a_task and len(self._on_their_way) >= _MOST_ON_THEIR_WAY:
            return False
        return self._queue.claim(job, run)
