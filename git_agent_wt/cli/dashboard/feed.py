"""Reads the dashboard's rows, whenever they may have changed."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from git_agent_wt.actions.list import Overview, outline, overview
from git_agent_wt.errors import explain
from git_agent_wt.state import admins
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.worktrees import session

_LOOK_SECONDS = 0.5
_SHORTEST_IDLE_REST = 5.0
# Rests are multiples of the processor time that a reading took, which bounds its share of a core.
_REST_WHILE_BUSY = 3
_REST_WHILE_IDLE = 40
_SIGNS_IN_A_GIT_DIR = ("HEAD", "index", "logs/HEAD", "reftable", "agentwt", "FETCH_HEAD")


class Update(NamedTuple):
    """An overview, or None if there is only trouble to report."""

    overview: Overview | None
    is_complete: bool
    """False for the first, which has names and no measures."""
    trouble: list[str]


class Feed:
    """Works in a thread of its own. Nothing announces an edit by hand, so it also reads unasked."""

    def __init__(self, repo: Repo, deliver: Callable[[Update], object]) -> None:
        self._repo = repo
        self._deliver = deliver
        self._wanted = threading.Event()
        self._has_stopped = False

    def start(self) -> None:
        """Delivers the names, then the first full reading, and so on."""
        threading.Thread(target=self._run, daemon=True).start()

    def hurry(self) -> None:
        """Asks for a reading at once."""
        self._wanted.set()

    def stop(self) -> None:
        """Lets the thread end after its present reading."""
        self._has_stopped = True
        self.hurry()

    def _run(self) -> None:
        self._read(outline, is_complete=False)
        costs = [0.0]  # the first reading fills the cache, so its own cost says little
        while not self._has_stopped:
            self._wanted.clear()
            signs = self._signs()
            before = _processor_seconds()
            self._read(overview, is_complete=True)
            costs = [costs[-1], _processor_seconds() - before]
            self._rest(signs, min(costs))

    def _read(self, read: Callable[[Repo], Overview], is_complete: bool) -> None:
        reporter = Reporter()
        try:
            with session.opened(self._repo.home, reporter) as repo:
                self._deliver(Update(read(repo), is_complete, reporter.warnings))
        except Exception as error:
            self._deliver(Update(None, is_complete, [explain(error).message]))

    def _rest(self, signs: list[str | None], cost: float) -> None:
        started = time.monotonic()
        while not self._wanted.wait(_LOOK_SECONDS):
            rested = time.monotonic() - started
            if rested > max(cost * _REST_WHILE_IDLE, _SHORTEST_IDLE_REST):
                return
            if rested > cost * _REST_WHILE_BUSY and self._signs() != signs:
                return

    def _signs(self) -> list[str | None]:
        """These change with each command of ours, each commit, each tool call and each snapshot."""
        repo = self._repo
        places = [str(repo.database.path), f"{repo.state}/trash"]
        places += [f"{repo.timelines}/{name}/log" for name in files.names_in(repo.timelines)]
        for git_dir in (repo.common, *admins.listed(repo)):
            places += [f"{git_dir}/{name}" for name in _SIGNS_IN_A_GIT_DIR]
        try:
            return list(map(files.signature, places))
        except OSError:
            return []


def _processor_seconds() -> float:
    """Ours and git's."""
    return sum(os.times()[:4])
