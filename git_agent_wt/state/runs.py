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


class Phase(Value, frozen=True):
    """A task's place in a backlog's order. It starts once those with a lower number are over."""

    group: str
    number: int


class Standing(Value, frozen=True):
    """The options that a task keeps when it gets a follow-up."""

    test: str | None = None
    fix: bool = False
    land: bool = False


class Pause(Value, frozen=True):
    """Why a task does not go on. `ask --resume` lifts any but `stopped`, for which it needs a name."""

    kind: Literal["killed", "outage", "blocked", "failed", "stopped", "all-stopped"]
    why: str
    until: Time | None = None
    """When the task goes on by itself, if its process lives that long."""

    @property
    def is_a_stop(self) -> bool:
        """Whether the user has asked for it."""
        return self.kind in ("stopped", "all-stopped")


KILLED = Pause("killed", "its run was killed")
"""A task has this from the moment that it is handed over, since a kill leaves no time to note it.
It counts only once no process sees to the task."""
STOPPED = Pause("stopped", "it was stopped")
ALL_STOPPED = Pause("all-stopped", "it was stopped")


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
    asked: Time = 0
    """When the user last gave a command for it. An earlier outage does not hold it back."""
    client: str | None = None
    """The agent client whose outages pause it."""
    is_patient: bool = False
    """It is detached, and so waits for an outage to end."""
    phase: Phase | None = None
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

    turn: Literal["due", "begun", "done"] = "done"
    """How far its agent has got. One that is done is never paid for again."""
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
