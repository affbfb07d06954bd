"""`NAME:WHEN -- PATH...`: which snapshot a caller means, and which of its files."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import duration
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import snapshots
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.wording import Hint, shell


def snapshot_at(worktree: Worktree, when: str) -> FullSnapshot:
    """The snapshot with that number, the newest of that long ago, or the latest with that label."""
    if re.fullmatch(r"[0-9]{1,9}", when):
        return numbered(worktree, int(when))
    with suppress(ValueError):
        return numbered(worktree, _number_at_age(worktree, when))
    if number := labelled(worktree, when):
        return numbered(worktree, number)
    message = f"'{when}' is neither a snapshot's number or label, nor an age such as 5m"
    raise AgentwtError("usage", message, _hint(worktree))


def labelled(worktree: Worktree, label: str) -> int | None:
    """The number of the latest snapshot with that label."""
    listed = Timeline(worktree.repo, worktree.id).log.records()
    return max((each.number for each in listed if each.label == label), default=None)


def numbered(worktree: Worktree, number: int) -> FullSnapshot:
    """The snapshot with that number."""
    if number == 0:
        return snapshots.start_of(worktree)
    if snapshot := Timeline(worktree.repo, worktree.id).log.snapshot(number):
        return snapshot
    raise _not_found(worktree, f"has no snapshot {number}")


def _number_at_age(worktree: Worktree, age: str) -> int:
    then = time.time() - duration(age)
    listed = Timeline(worktree.repo, worktree.id).log.records()
    if earlier := [snapshot for snapshot in listed if snapshot.time <= then]:
        return earlier[-1].number
    was_thinned = bool(listed) and listed[0].number > 1
    if then < worktree.record.created or was_thinned:
        raise _not_found(worktree, f"has no snapshot as old as {age}")
    return 0


def _not_found(worktree: Worktree, what: str) -> AgentwtError:
    return AgentwtError("not-found", f"worktree '{worktree.name}' {what}", _hint(worktree))


def _hint(worktree: Worktree) -> Hint:
    return Hint("see them", "timeline", [worktree.name])


class ChosenPaths:
    """Files, folders or globs. With none, it is the whole worktree."""

    def __init__(self, worktree: Worktree, given: Sequence[str]) -> None:
        self.given = given
        self._patterns = {path: from_the_top(worktree, path) for path in given}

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


def from_the_top(worktree: Worktree, path: str) -> str:
    """A path is relative to the caller's directory, as if its checkout were the worktree."""
    repo = worktree.repo
    place = os.path.normpath(repo.cwd / path)
    for top in (worktree.folder, repo.caller or repo.cwd):
        if path and files.is_within(place, top):
            return os.path.relpath(place, top)
    raise AgentwtError("usage", f"{shell(path)} is not a path in the worktree")


def _matches(pattern: str, path: str) -> bool:
    return pattern == "." or files.is_within(path, pattern) or fnmatchcase(path, pattern)
