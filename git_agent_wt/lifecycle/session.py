"""The start and end of every call."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from git_agent_wt.lifecycle import recover, spawn
from git_agent_wt.repo.reporter import Reporter
from git_agent_wt.repo.repository import Repo


@contextmanager
def opened(place: Path | None, reporter: Reporter, from_files: bool = False) -> Iterator[Repo]:
    """Finds the repository and mends what was cut short. At the end, starts the chores."""
    repo = Repo(place, reporter, from_files)
    try:
        recover.recover(repo)
        yield repo
    finally:
        spawn.start_chores(repo)
