"""What a worktree's agent is doing, and whether anything has happened there lately.

A note counts only while the process that it names lives.
"""

from __future__ import annotations

import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system import files, process_table, stored

if TYPE_CHECKING:  # each tool call's hook loads this module
    from git_agent_wt.state.worktree import Worktree

State = Literal["working", "waiting"]
_FORMAT = stored.Format(version=1)
_FILE = "agentwt/activity.json"


class Note(stored.Value, frozen=True):
    """What a client last said of its agent."""

    state: State
    label: str | None
    time: stored.Time
    pid: int
    started: str
    """When that process started, since its id may be given out again."""

    @property
    def is_current(self) -> bool:
        row = process_table.one(self.pid)
        return bool(row and row.started == self.started)


def note(admin: Path, state: State, label: str | None, pid: int) -> None:
    """Replaces the note in a worktree's admin folder, if that can be done."""
    if admin.is_dir() and (row := process_table.one(pid)):
        with suppress(OSError):
            _FORMAT.save(admin / _FILE, Note(state, label, time.time(), pid, row.started))


def clear(admin: Path) -> None:
    """Takes the note back, as when the process that it names outlives the agent's turn."""
    with suppress(OSError):
        (admin / _FILE).unlink()


def read(admin: Path) -> Note | None:
    """The latest note, current or not."""
    with suppress(AgentwtError):
        return _FORMAT.load(admin / _FILE, Note)
    return None


def is_idle(worktree: Worktree, seconds: float) -> bool:
    """Whether there was no command, commit or file change for that long."""
    cutoff = time.time() - seconds
    if worktree.record.used > cutoff:
        return False
    # The walk of the whole folder is slow, so it comes last.
    places = (worktree.admin / "logs", worktree.admin / "reftable", worktree.folder)
    return all(_last_change(place) <= cutoff for place in places if files.is_folder(place))


def _last_change(folder: Path) -> float:
    """When anything in the folder was last written. What cannot be read may be changing now."""
    try:
        latest = folder.stat().st_mtime
        for _, entries in files.walk(folder):
            for entry in entries:
                latest = max(latest, entry.stat(follow_symlinks=False).st_mtime)
    except OSError:
        return float("inf")
    return latest
