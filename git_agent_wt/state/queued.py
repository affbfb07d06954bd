"""The runs of a worktree that have had to wait, and what for. Each has a note, named after it."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks, stored

_FOLDER = "agentwt/queued"
"""In the admin folder."""
_FORMAT = stored.Format(version=1)


class Queued(NamedTuple):
    """A run that has had to wait."""

    run: str
    waits_for: str | None = None
    """In words; None once its wait is over."""
    after: list[str] | None = None
    """The ids of the worktrees that must land first."""
    prompt: str = ""
    """That of a follow-up, until the worktree is its own."""


_SCHEMA = stored.Schema(Queued)


def note(worktree: Worktree, queued: Queued) -> None:
    """Stores it, unless the worktree has been removed."""
    if worktree.admin.is_dir():
        path = worktree.admin / _FOLDER / queued.run
        _FORMAT.write(path, queued._asdict())
        path.chmod(0o600)


def alive(worktree: Worktree) -> list[Queued]:
    """Those whose run is alive, whether or not it still waits."""
    return [each for each in _all(worktree) if _is_alive(worktree, each)]


def waiting(worktree: Worktree) -> list[Queued]:
    """Those that are waiting now."""
    return [each for each in alive(worktree) if each.waits_for]


def prompt_of(worktree: Worktree, run: str) -> str:
    """What that follow-up is to ask."""
    return "".join(each.prompt for each in _all(worktree) if each.run == run)


def is_yet_to_start(worktree: Worktree) -> bool:
    """Whether the worktree's own run is waiting."""
    return any(each.run == worktree.record.run for each in waiting(worktree))


def has_a_follow_up(worktree: Worktree) -> bool:
    """Whether another run is waiting to have the worktree."""
    return any(each.run != worktree.record.run for each in waiting(worktree))


def has_lost_a_follow_up(worktree: Worktree) -> bool:
    """Whether one was killed while it waited, and nothing has been run there since."""
    return any(each.prompt and not _is_alive(worktree, each) for each in _all(worktree))


def forget_ended(worktree: Worktree) -> None:
    """Deletes the notes of runs that are over."""
    for each in _all(worktree):
        if not _is_alive(worktree, each):
            (worktree.admin / _FOLDER / each.run).unlink(missing_ok=True)


def _is_alive(worktree: Worktree, queued: Queued) -> bool:
    return locks.is_held(worktree.repo.lock_path(f"run-{queued.run}"))


def _all(worktree: Worktree) -> list[Queued]:
    found = []
    for run in filter(str.isalnum, files.names_in(worktree.admin / _FOLDER)):
        path = worktree.admin / _FOLDER / run
        with suppress(AgentwtError):
            if fields := _FORMAT.read(path):
                found.append(Queued(**_SCHEMA.check(path, fields))._replace(run=run))
    return found
