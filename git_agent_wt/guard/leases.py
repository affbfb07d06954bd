"""Whether a run, a landing or a session is still alive, and whether it was asked to stop.

Each holds a lock, its lease, for as long as it lives. A process id is never trusted for that.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import cache

from git_agent_wt.guard import processes
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import KILLED, Pause, Run
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks

_SESSION = "session:"


def is_alive(repo: Repo, run: Run) -> bool:
    """Whether a run's lease is held. Its command inherits that, so it outlasts the supervisor."""
    # In this order, since a run gets its own lease before its dispatcher lets go.
    return any(repo.is_leased(each) for each in (run.dispatcher, run.id) if each)


def living_runs(repo: Repo) -> list[Run]:
    """All runs that are alive, and have no verdict yet."""
    is_leased = cache(repo.is_leased)  # most share their dispatcher's
    return [run for run in tables.open_runs(repo.database) if is_leased(run.dispatcher or run.id)]


def busy_among(worktrees: Sequence[Worktree]) -> list[Worktree]:
    """Those that are busy. A long queue costs one read."""
    living = {run.id for run in living_runs(worktrees[0].repo)} if worktrees else set()
    return [each for each in worktrees if each.run.id in living or is_busy(each)]


def pause_of(worktree: Worktree) -> Pause | None:
    """Why the worktree's task does not go on, if it has one that does not."""
    record, pause = worktree.record, worktree.record.pause
    if not pause or record.removal:
        return pause if record.is_left_paused else None
    if pause.until and is_yet_to_start(worktree):
        return pause if pause.until > time.time() else None
    if pause != KILLED and not pause.until:
        return None if is_running(worktree) else pause
    if is_alive(worktree.repo, record.run) or is_busy(worktree) or not worktree.is_current():
        return None
    return pause._replace(until=None)


def is_running(worktree: Worktree) -> bool:
    """Whether the worktree has a run that is alive and has no verdict yet."""
    if worktree.record.state != "running" or not worktree.run.id:
        return False
    # Some launchers close the descriptors that they inherit.
    return is_alive(worktree.repo, worktree.run) or bool(processes.of_runs([worktree.run.id]))


def is_busy(worktree: Worktree) -> bool:
    """Whether the worktree has a run of its own, or a queued follow-up that is not over."""
    return bool(_living_runs(worktree)) or has_its_own_run(worktree)


def has_its_own_run(worktree: Worktree) -> bool:
    """Whether the worktree's run is alive, counting its verdict, the last lines of its log and a landing."""
    current = worktree.again()  # an earlier record may still name a dispatcher, which lives on
    if is_alive(worktree.repo, current.run) or worktree.repo.is_leased(worktree.run.id):
        return True
    return is_landing(worktree) or (not current.removal and is_running(current))


def has_crashed(worktree: Worktree) -> bool:
    """Whether the worktree's run died without a verdict."""
    if worktree.record.state != "running" or is_running(worktree):
        return False
    # If the record has changed, the verdict came between reading it and trying the lease.
    return worktree.is_current()


def _current_runs(worktree: Worktree) -> list[Run]:
    return tables.current_runs(worktree.repo.database, worktree.id) if worktree.run.id else []


def _living_runs(worktree: Worktree) -> list[Run]:
    return [run for run in _current_runs(worktree) if is_alive(worktree.repo, run)]


def runs_of(worktree: Worktree) -> list[str]:
    """The ids of the worktree's living runs, and of its latest."""
    ids = [*(run.id for run in _living_runs(worktree)), worktree.run.id]
    return list(dict.fromkeys(filter(None, ids)))


def is_yet_to_start(worktree: Worktree) -> bool:
    """Whether the worktree's own run is queued."""
    return worktree.run.stage == "queued" and is_alive(worktree.repo, worktree.run)


def follow_ups(worktree: Worktree) -> list[Run]:
    """The runs that are waiting to have the worktree, in the order in which they came."""
    return [run for run in _living_runs(worktree) if run.is_follow_up and run.stage != "ended"]


def lost_follow_ups(worktree: Worktree) -> list[Run]:
    """The follow-ups that were killed while they waited, if nothing has been run there since."""
    database = worktree.repo.database
    waiting = [run for run in _current_runs(worktree) if run.is_follow_up]
    dead = [run for run in waiting if not is_alive(worktree.repo, run)]
    return [run for run in dead if tables.run(database, run.id) == run]  # or it has just ended


# The lease of whoever sees a worktree through its landing and its repairs is named after it.


def is_landing(worktree: Worktree) -> bool:
    """Whether someone has the worktree's landing lease."""
    return worktree.repo.is_leased(worktree.id)


def take_landing_lease(worktree: Worktree, patience: float = 0) -> locks.Lock | None:
    """The worktree's landing lease, unless someone else has it. It inherits a stop of the run."""
    lease = worktree.repo.try_lease(worktree.id, patience)
    if lease:
        with worktree.repo.database.transaction():
            _note_stop_of_landing(worktree, must_stop=_run_was_stopped(worktree))
    return lease


def ask_to_stop(worktree: Worktree, pause: Pause) -> None:
    """Notes that the worktree's runs and its landing are being stopped, and so its task."""
    database = worktree.repo.database
    with database.transaction():
        worktree.note_stop(pause)
        for run in _living_runs(worktree):
            tables.change_run(database, run.id, must_stop=True)
        _note_stop_of_landing(worktree, must_stop=is_landing(worktree))


def _note_stop_of_landing(worktree: Worktree, must_stop: bool) -> None:
    current = worktree.reloaded()
    if current and current.record.landing_must_stop != must_stop:
        current.note_stop_of_landing(must_stop)


def was_stopped(worktree: Worktree) -> bool:
    """Whether `ask_to_stop` was called for the worktree's run, or for its landing."""
    if _run_was_stopped(worktree):
        return True
    return is_landing(worktree) and worktree.again().record.landing_must_stop


def _run_was_stopped(worktree: Worktree) -> bool:
    run = tables.run(worktree.repo.database, worktree.run.id)
    return bool(run and run.must_stop and is_alive(worktree.repo, run))


def new_session(repo: Repo) -> tuple[str, locks.Lock]:
    """A new owner's name and its lease. Its claims end with the lease, or with its process."""
    session = files.token()
    return _SESSION + session, repo.lease(session)


def owner_of(worktree: Worktree) -> str | None:
    """The worktree's owner, unless that is a session which has ended."""
    return live_owner(worktree.repo, worktree.record.owner)


def live_owner(repo: Repo, owner: str | None) -> str | None:
    """The owner, or None if it is a session which has ended."""
    if not owner or not owner.startswith(_SESSION):
        return owner
    session = owner.removeprefix(_SESSION)
    return None if session.isalnum() and not repo.is_leased(session) else owner
