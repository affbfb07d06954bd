"""How a test went on a tree, noted for a day under a key that stands for both."""

from __future__ import annotations

from git_agent_wt.git.config import DAY
from git_agent_wt.state import notes
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.stored import Value

PREFIX = "verdict "


class Verdict(Value, frozen=True):
    """The latest run of a test on one tree, and how many have failed."""

    failures: int
    """None at all for a pass."""
    status: int | None
    failure: str
    output: str
    is_of_a_dry_run: bool = False


def remember(repo: Repo, key: str, verdict: Verdict) -> None:
    """Notes a verdict if that can be done. Otherwise the tree is tested again."""
    notes.write(repo, PREFIX + key, verdict)


def read(repo: Repo, key: str) -> Verdict | None:
    """The verdict with that key, unless it is too old."""
    return notes.read(repo, PREFIX + key, Verdict, DAY)


def forget(repo: Repo, key: str) -> None:
    """Deletes a verdict, if it is there."""
    notes.delete(repo, PREFIX + key)


def expire(repo: Repo) -> None:
    """Deletes the verdicts that no longer count."""
    notes.delete(repo, PREFIX, older_than=DAY)
