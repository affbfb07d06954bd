"""`NAME:WHEN`: which snapshot a caller means."""

from __future__ import annotations

import re
import time

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.config import duration
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import snapshots
from git_agent_wt.timeline.log import Moment
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.wording import our_command


def moment_at(worktree: Worktree, when: str) -> Moment:
    """The snapshot with that number, or the one that was the newest that long ago."""
    number = int(when) if re.fullmatch(r"[0-9]{1,9}", when) else _number_at_age(worktree, when)
    return numbered(worktree, number)


def numbered(worktree: Worktree, number: int) -> Moment:
    """The snapshot with that number."""
    if number == 0:
        return snapshots.start_of(worktree)
    if moment := Timeline(worktree.repo, worktree.id).log.moment(number):
        return moment
    raise _not_found(worktree, f"has no snapshot {number}")


def _number_at_age(worktree: Worktree, age: str) -> int:
    try:
        then = time.time() - duration(age)
    except ValueError:
        message = f"'{age}' is neither a snapshot's number nor an age such as 5m"
        raise AgentwtError("usage", message) from None
    listed = Timeline(worktree.repo, worktree.id).log.snapshots()
    if earlier := [snapshot for snapshot in listed if snapshot.time <= then]:
        return earlier[-1].number
    was_thinned = bool(listed) and listed[0].number > 1
    if then < worktree.record.created or was_thinned:
        raise _not_found(worktree, f"has no snapshot as old as {age}")
    return 0


def _not_found(worktree: Worktree, what: str) -> AgentwtError:
    hint = f"see them: {our_command('timeline', worktree.name)}"
    return AgentwtError("not-found", f"worktree '{worktree.name}' {what}", hint)
