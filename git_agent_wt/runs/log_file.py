"""A worktree's log, which detached runs, compared tests and the turns of agents write."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.state.worktree import Worktree

_TRIES = 3
_LONGEST = 48 << 20
KEPT_BYTES = 4 << 20
"""What a longer log keeps of its start, and of its end."""
_GAP = b"\n[the middle of this log was dropped]\n"


@contextmanager
def appending(worktree: Worktree) -> Iterator[int]:
    """A descriptor that adds to the log."""
    worktree.log.parent.mkdir(exist_ok=True)
    descriptor = os.open(worktree.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def trim(worktree: Worktree) -> None:
    """Drops the middle of a log that has grown too long. Those who append to it can go on."""
    with suppress(OSError):
        if worktree.log.stat().st_size <= _LONGEST:
            return
        with worktree.log.open("r+b", buffering=0) as log:
            size = log.seek(0, os.SEEK_END)
            end = _GAP + os.pread(log.fileno(), KEPT_BYTES, size - KEPT_BYTES)
            length = KEPT_BYTES + os.pwrite(log.fileno(), end, KEPT_BYTES)
            # What came meanwhile may be the run's last words.
            latest = max(size, log.seek(0, os.SEEK_END) - 4096)
            length += os.pwrite(log.fileno(), os.pread(log.fileno(), KEPT_BYTES, latest), length)
            log.truncate(length)


def is_our_output(worktree: Worktree) -> bool:
    """Whether this process writes to the worktree's log anyway, as a detached run's supervisor does."""
    with suppress(OSError):
        return os.path.samestat(os.fstat(2), worktree.log.stat())
    return False


class Transcript:
    """Puts one turn of an agent in the log. A client that never says anything starts no log."""

    def __init__(self, worktree: Worktree, prompt: str) -> None:
        self._worktree = worktree
        self._unwritten = [f"> {line}" for line in prompt.strip().splitlines()]
        self._has_the_notes = is_our_output(worktree)
        if self._has_the_notes:
            self.add()

    def add_note(self, note: str) -> None:
        """Adds what the user has been told too."""
        if not self._has_the_notes:
            self.add(note)

    def add(self, *lines: str) -> None:
        """Adds lines to the log, after the prompt."""
        text = "".join(f"{line}\n" for line in (*self._unwritten, *lines))
        self._unwritten = []
        with suppress(OSError), appending(self._worktree) as log:  # the agent's work matters more
            os.write(log, text.encode(errors="replace"))


def opened(worktree: Worktree) -> BinaryIO:
    """Opens the log. A run that is just starting gets a moment to begin it."""
    for _ in range(_TRIES):
        with suppress(FileNotFoundError):
            return worktree.log.open("rb")
        if leases.is_busy(worktree):
            time.sleep(0.05)
    reason = "only ask, detached runs, fanout and compare --test write one"
    raise AgentwtError("not-found", f"worktree '{worktree.name}' has no log: {reason}")


def tail(worktree: Worktree, size: int) -> str:
    """The last `size` bytes of the log as text, or nothing if there is no log."""
    with suppress(AgentwtError), opened(worktree) as file:
        end = file.seek(0, os.SEEK_END)
        file.seek(max(0, end - size))
        return file.read(size).decode(errors="replace")
    return ""
