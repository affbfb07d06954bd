"""Why a worktree did not land, the last time that was tried."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.run_values import TestResult
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored

FILE = "agentwt/setback.json"
"""In the admin folder."""
_FORMAT = stored.Format(version=1)


class Setback(NamedTuple):
    """It holds for as long as the worktree's files are that tree."""

    outcome: Literal["failed", "held"]
    why: str
    partners: list[str]
    tree: str
    target_tip: str
    """Where its target was when that landing had ended. Empty if it was never tried on top of that."""
    command: str


_SCHEMA = stored.Schema(Setback)


def note(worktree: Worktree, setback: Setback) -> None:
    """Stores it. A failure also becomes the worktree's latest test."""
    _FORMAT.write(worktree.admin / FILE, setback._asdict())
    if setback.outcome == "failed":
        worktree.note_test(TestResult(setback.command, passed=False, trees=[setback.tree]))


def clear(worktree: Worktree, passed: TestResult) -> None:
    """Notes that a worktree which may have had one has now passed on top of its target."""
    (worktree.admin / FILE).unlink(missing_ok=True)
    worktree.note_test(passed)


def read(worktree: Worktree) -> Setback | None:
    """The latest, unless it is a failure and the worktree has passed a test since."""
    path = worktree.admin / FILE
    with suppress(AgentwtError):
        if fields := _FORMAT.read(path):
            setback = Setback(**_SCHEMA.check(path, fields))
            has_passed = worktree.test and worktree.test.passed
            return None if setback.outcome == "failed" and has_passed else setback
    return None
