"""The row of one run or task: what it waits for, how it ended, and the landing that it asked for."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from git_agent_wt.system.stored import CommitId, Time, Value
from git_agent_wt.wording import Hint

Ending = Literal["succeeded", "failed", "timed-out", "test-failed", "setup-failed", "interrupted"]
FAILURES = ("failed", "timed-out", "test-failed", "setup-failed")
"""The endings of a run that count against its work."""


class LandingRequest(Value, frozen=True):
    """A finished task's request to be landed. Whoever has the turn to land may answer it."""

    test: str
    keep: bool
    fix: bool = False
    answer: dict[str, Any] | None = None
    """The fields of a `Landing`."""


class Batch(Value, frozen=True):
    """The runs of one call, of which `-j` lets only so many work at once."""

    id: str
    size: int


class Run(Value, frozen=True):
    """One command, or one prompt with its repairs. The defaults stand for "nothing has run here"."""

    id: str = ""
    """Names its lease, and marks its processes."""
    command: list[str] | None = None
    """None for a block of Python code."""
    stage: Literal["queued", "started", "ended"] = "ended"
    dispatcher: str | None = None
    """The lease that keeps it alive until it has a process of its own."""
    must_stop: bool = False
    """`stop` has asked for its end."""

    since: Time = 0
    """When it was asked for, which decides its place in the queue."""
    after: dict[str, str] = {}
    """The names of the worktrees that have yet to land first, by their ids."""
    is_follow_up: bool = False
    """It has yet to take its worktree over from another run."""
    wants_slot: bool = False
    """It waits for nothing else any more."""
    batch: Batch | None = None
    is_an_agent: bool = False
    """It counts towards `agentwt.jobs`."""
    lender: str | None = None
    """The run of the agent that has asked for it. Once started, it has that one's slot."""

    started: Time | None = None
    seconds: Time | None = None
    exit_code: int | None = None
    ending: Ending | None = None
    changes: tuple[int, int] | None = None
    """The worktree's commits and files when it ended."""
    lost_work: bool = False
    """It ended with much less than it had."""
    remnant: str | None = None
    """Why its files are only a part of what it made."""
    warnings: list[str | Hint] = []
    landing: LandingRequest | None = None


class TestResult(Value, frozen=True):
    """How a test went."""

    command: str = ""
    passed: bool = False
    trees: list[CommitId] = []
    """The contents of the worktree that this result holds for."""
    timed_out: bool = False


class Outcome(NamedTuple):
    """How a run ended."""

    ending: Ending
    exit_code: int | None
    test: TestResult | None = None
    seconds: float | None = None
    lost_work: bool = False
    """It ended with much less than it had."""
    remnant: str | None = None
    """Why its files are only a part of what it made."""
