"""Which queued runs may start: oldest first, within `-j` and `agentwt.jobs`. These are pure functions.

An agent may wait for those that it has asked, so it lends its own slot to one of them at a time.
"""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.state.runs import Run


def admitted(living: Sequence[Run], jobs: int) -> dict[str, Run]:
    """The runs that have a slot or can have one now, by id, each as it is once started."""
    started = {run.id: run for run in living if run.stage == "started"}
    queued = [run for run in living if run.stage == "queued" and run.wants_slot]
    for run in sorted(queued, key=lambda run: run.since):
        others = list(started.values())
        if not _fits_its_batch(run, others):
            continue
        if run.lender in started and all(other.lender != run.lender for other in others):
            started[run.id] = run._replace(stage="started")
        elif not run.is_an_agent or not jobs or _slots_taken(others) < jobs:
            started[run.id] = run._replace(stage="started", lender=None)
    return started


def _fits_its_batch(run: Run, started: Sequence[Run]) -> bool:
    return not run.batch or sum(other.batch == run.batch for other in started) < run.batch.size


def _slots_taken(started: Sequence[Run]) -> int:
    """A run whose lender has ended has that one's slot for good."""
    ids = {run.id for run in started}
    return sum(run.is_an_agent and run.lender not in ids for run in started)
