"""`-- PATH...`: which of a snapshot's files a caller means."""

from __future__ import annotations

import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import shell


class Selection:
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
