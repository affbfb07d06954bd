"""What a forge last said of a worktree's pull request."""

from __future__ import annotations

from contextlib import suppress
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.worktree import PULL_REQUEST, Worktree
from git_agent_wt.system import stored

_FORMAT = stored.Format(version=1)

State = Literal["open", "merged", "closed"]
Checks = Literal["passed", "failed", "pending"]
Review = Literal["approved", "changes-requested", "required"]


class PullRequest(NamedTuple):
    """A pull request at the moment `as_of`."""

    number: int
    url: str
    state: State
    commit: str
    """Its latest, which the checks are of."""
    checks: Checks | None
    review: Review | None
    as_of: float


_SCHEMA = stored.Schema(PullRequest)


def note(worktree: Worktree, request: PullRequest | None) -> None:
    """Stores it, or that there is none."""
    if request:
        _FORMAT.write(worktree.admin / PULL_REQUEST, request._asdict())
    else:
        (worktree.admin / PULL_REQUEST).unlink(missing_ok=True)


def read(worktree: Worktree) -> PullRequest | None:
    """The latest that was stored."""
    path = worktree.admin / PULL_REQUEST
    with suppress(AgentwtError):
        if fields := _FORMAT.read(path):
            return PullRequest(**_SCHEMA.check(path, fields))
    return None
