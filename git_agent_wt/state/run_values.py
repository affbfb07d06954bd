"""What a run puts on a worktree's record: its claim at the start, and its outcome at the end."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.state.records import Ending, Record


class Run(NamedTuple):
    """A run that takes a worktree over."""

    id: str
    command: Sequence[str] | None
    """None for a block of Python code."""
    keep: bool
    group: str | None


class Claim(NamedTuple):
    """Who has a worktree from the moment that it is made or resumed."""

    owner: str | None
    run: Run | None = None

    def put_on(self, record: Record) -> Record:
        """The record with this claim in place of any earlier one."""
        record = record._replace(owner=self.owner or None, used=time.time())
        if not self.run:
            return record._replace(state="active")
        return record._replace(
            state="running",
            run=self.run.id,
            command=list(self.run.command) if self.run.command else None,
            keep=self.run.keep or record.keep,
            group=self.run.group or record.group,
            started=None,
            seconds=None,
            exit_code=None,
            ending=None,
            changes=None,
            lost_work=False,
            warnings=None,
        )


class TestResult(NamedTuple):
    """How a test went."""

    command: str
    passed: bool
    trees: list[str]
    """The contents of the worktree that this result holds for."""


class Outcome(NamedTuple):
    """How a run ended."""

    ending: Ending
    exit_code: int | None
    test: TestResult | None = None
    seconds: float | None = None
    lost_work: bool = False
    """It ended with much less than it had."""
