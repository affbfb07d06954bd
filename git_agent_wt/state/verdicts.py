"""How a test went on a tree, stored for a day under a key that stands for both."""

from __future__ import annotations

import time
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import DAY
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files, stored

_FORMAT = stored.Format(version=1)
_FOLDER = "verdicts"


class Verdict(NamedTuple):
    """The latest run, and how many have failed."""

    time: float
    failures: int
    """None at all for a pass."""
    status: int | None
    failure: str
    output: str


_SCHEMA = stored.Schema(Verdict)


def remember(repo: Repo, key: str, verdict: Verdict) -> None:
    """Stores it if that can be done. Otherwise the tree is tested again."""
    with suppress(OSError):
        _FORMAT.write(repo.state / _FOLDER / key, verdict._asdict())


def read(repo: Repo, key: str) -> Verdict | None:
    """None if it is absent, damaged or too old."""
    path = repo.state / _FOLDER / key
    with suppress(AgentwtError):
        if fields := _FORMAT.read(path):
            verdict = Verdict(**_SCHEMA.check(path, fields))
            if 0 <= time.time() - verdict.time < DAY:
                return verdict
    return None


def forget(repo: Repo, key: str) -> None:
    """Deletes it, if it is there."""
    (repo.state / _FOLDER / key).unlink(missing_ok=True)


def expire(repo: Repo) -> None:
    """Deletes the verdicts that no longer count."""
    for key in files.names_in(repo.state / _FOLDER):
        if not key.startswith(".") and not read(repo, key):
            forget(repo, key)
