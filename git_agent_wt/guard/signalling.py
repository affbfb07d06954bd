"""Sends signals to processes, and ends them."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress

from git_agent_wt.guard import process_table

_GRACE_SECONDS = 5.0


def send(pids: Iterable[int], number: int) -> None:
    """Signals each process, passing over any that has gone or is another user's."""
    for pid in sorted(pids):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def end(find: Callable[[], set[int]]) -> None:
    """Asks the processes that `find` names to end, and after a grace kills those that have not.

    `find` is asked again and again, since they may start others. After a second grace it gives up.
    """
    started = time.monotonic()
    asked: set[int] = set()
    # One that was asked is followed to its end, even if `find` loses sight of it.
    while alive := find() | _still_alive(asked):
        waited = time.monotonic() - started
        if waited > 2 * _GRACE_SECONDS:
            return
        if not_yet_asked := alive - asked:
            groups = _suspended_groups(alive)
            send(not_yet_asked, signal.SIGTERM)
            # The whole job: Ctrl-Z has suspended the supervisor too, which must give the verdict.
            send([-group for group in groups], signal.SIGCONT)
        if waited > _GRACE_SECONDS:
            send(alive, signal.SIGKILL)
        asked = alive
        time.sleep(0.03)


def _still_alive(pids: set[int]) -> set[int]:
    if not pids:
        return set()
    return pids & process_table.read().keys()


def _suspended_groups(pids: set[int]) -> set[int]:
    """The process groups of those that are suspended."""
    groups = set()
    for pid, row in process_table.read().items():
        if row.stopped and pid in pids:
            with suppress(ProcessLookupError):
                groups.add(os.getpgid(pid))
    # Negated for `kill`, these would mean our own group and every process.
    return groups - {0, 1}
