"""Locks that die with their holders. The only importer of filelock.

A lock's file exists only while it is held, or after its holder was killed. Unlinking a lock file
would admit a second holder, so whoever gets a lock checks that its file is still the one on disk.
"""

from __future__ import annotations

import fcntl
import os
import resource
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

FOLDER = "flocks"
"""Where the lock files lie, in the folder of our state."""
_ANNOUNCE_AFTER = 1.0
_thread = threading.local()


def held_descriptors() -> list[int]:
    """The locks that this thread holds.

    Git inherits them, so a git that outlives a killed caller still holds them.
    """
    held: list[int] = _thread.__dict__.setdefault("held", [])
    return held


class Lock:
    """A lock that is held. A `with` block shares it with git, and releases it at the end."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self.descriptor = descriptor

    def release(self) -> None:
        """Frees the lock and deletes its file, unless it was released or handed over."""
        from filelock import unlock_descriptor

        if self.descriptor < 0:
            return
        with suppress(OSError):
            self.path.unlink()
        # Closing is not enough: daemons may have inherited the descriptor.
        unlock_descriptor(self.descriptor)
        self.hand_over()

    def hand_over(self) -> None:
        """Leaves the lock to the children that inherited it."""
        os.close(self.descriptor)
        self.descriptor = -1

    def __enter__(self) -> Lock:
        held_descriptors().append(self.descriptor)
        return self

    def __exit__(self, *error: object) -> None:
        held_descriptors().remove(self.descriptor)
        self.release()


def acquire(
    path: Path, timeout: float = 0, announce: Callable[[], None] | None = None
) -> Lock | None:
    """Takes the lock, or gives None after `timeout` seconds.

    `announce` is called once if the wait gets long.
    """
    started = time.monotonic()
    pause = 0.002
    while not (lock := _attempt(path)):
        waited = time.monotonic() - started
        if announce and waited > _ANNOUNCE_AFTER:
            announce()
            announce = None
        if waited >= timeout:
            return None
        time.sleep(pause)
        pause = min(pause * 1.5, 0.04)
    return lock


def _attempt(path: Path) -> Lock | None:
    from filelock import lock_descriptor

    path.parent.mkdir(parents=True, exist_ok=True)
    while True:
        opened = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            if not lock_descriptor(opened, blocking=False):
                return None
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(opened), path.stat()):
                    return Lock(path, _inheritable_copy(opened))
        finally:
            os.close(opened)


def _inheritable_copy(descriptor: int) -> int:
    """A copy that children inherit, if possible above the numbers that scripts redirect."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    lowest = 100 if limit == resource.RLIM_INFINITY else min(100, limit // 2)
    return fcntl.fcntl(descriptor, fcntl.F_DUPFD, lowest)


def is_held(path: Path) -> bool:
    """Whether anyone holds the lock. This needs no write access.

    The probe is a shared flock, so that probes never see each other.
    """
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            fcntl.flock(file, fcntl.LOCK_UN)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


# The mutex around every start of a process.

# On Python 3.12+, once filelock is imported, forks that overlap raise RuntimeError.
SPAWNING = threading.Lock()


@contextmanager
def signals_blocked() -> Iterator[None]:
    """Blocks all signals, so that a thread started meanwhile takes none away from a relay."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
