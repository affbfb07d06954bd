"""The one way to wait for a turn: first come, first served, and with no daemon.

Whoever waits in a line holds a ticket. That is a lock, so it dies with its holder. Only the first
in line looks whether it may go; each of the others sleeps until the ticket before its own is gone.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from git_agent_wt.git import reader
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files, locks
from git_agent_wt.system.locks import Lock

T = TypeVar("T")

SHORT_PAUSE = 0.1
"""Between two looks, for what only the first of one line looks at."""
LONG_PAUSE = 0.5
"""For what each worktree may have a line for."""
_NAP = 1.5
"""How long those further back sleep before they look whether they were called off."""


def take(repo: Repo, line: str, since: float) -> Lock:
    """A ticket for that line, ahead of all who came after the time `since`."""
    return repo.lock(f"ticket-{line}-{since:020.6f}-{files.token()}", "a new ticket")


def wait(
    ticket: Lock,
    attempt: Callable[[], T | None],
    is_called_off: Callable[[], bool] = lambda: False,
    pause: float = SHORT_PAUSE,
) -> T | None:
    """What the attempt gives once it is the ticket's turn, or None if that is called off.

    Either way the ticket is used up.
    """
    try:
        while True:
            ahead = _ticket_before(ticket)
            if not ahead and (result := attempt()):
                return result
            if is_called_off():
                return None
            reader.rest()
            if not ahead:
                time.sleep(pause)
                continue
            while not ahead.wait(_NAP):
                if is_called_off():
                    return None
    finally:
        ticket.release()


def any_of(repo: Repo, places: Sequence[str]) -> Lock | None:
    """Takes the first of these locks that is free."""
    return next(filter(None, map(repo.try_lock, places)), None)


def _ticket_before(ticket: Lock) -> locks.Release | None:
    """The release of the nearest earlier ticket that is still held."""
    folder, own = ticket.path.parent, ticket.path.name
    for name in reversed(files.names_in(folder)):
        if name < own and _line_of(name) == _line_of(own) and locks.is_held(folder / name):
            return locks.Release(folder / name)
    return None


def _line_of(ticket: str) -> str:
    return ticket.rsplit("-", 2)[0]
