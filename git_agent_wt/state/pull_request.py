"""What a forge last said of a worktree's pull request."""

from __future__ import annotations

from typing import Literal

from git_agent_wt.system.stored import Time, Value

State = Literal["open", "merged", "closed"]
Checks = Literal["passed", "failed", "pending"]
Review = Literal["approved", "changes-requested", "required"]


class PullRequest(Value, frozen=True):
    """A pull request at the moment `as_of`."""

    number: int
    url: str
    state: State
    commit: str
    """Its latest, which the checks are of."""
    checks: Checks | None
    review: Review | None
    as_of: Time
