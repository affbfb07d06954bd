"""`NAME:WHEN -- PATH...`: which snapshot a caller means, and which of its files."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import duration
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import snapshots
from git_agent_wt.timeline.log import Moment
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.wording import our_command, shell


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


class ChosenPaths:
    """Files, folders or globs. With none, it is the whole worktree."""

    def __init__(self, worktree: Worktree, given: Sequence[str]) -> None:
        self.given = given
        self._patterns = {path: _from_the_top(worktree, path) for path in given}

    def includes(self, path: str) -> bool:
        """Whether the caller means this path of the worktree."""
        return not self.given or any(_matches(each, path) for each in self._patterns.values())

    def unmatched(self, paths: Collection[str]) -> list[str]:
        """What was given and means none of these paths."""
        return [
            given
            for given, pattern in self._patterns.items()
            if not any(_matches(pattern, path) for path in paths)
        ]


def _from_the_top(worktree: Worktree, path: str) -> str:
    """A path is relative to the caller's directory, as if its checkout were the worktree."""
    repo = worktree.repo
    place = os.path.normpath(repo.cwd / path)
    for top in (worktree.folder, repo.caller or repo.cwd):
        if path and files.is_within(place, top):
            return os.path.relpath(place, top)
    raise AgentwtError("usage", f"{shell(path)} is not a path in the worktree")


def _matches(pattern: str, path: str) -> bool:
    return pattern == "." or files.is_within(path, pattern) or fnmatchcase(path, pattern)
