"""What can be rebuilt, and so need not be kept. Callers make sure that git ignores it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.state import known_caches
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files


class Caches:
    """The caches in one checkout: the well-known kinds, and the matches of `agentwt.disposable`."""

    def __init__(self, repo: Repo, top: Path) -> None:
        self._repo = repo
        self._top = top

    def __contains__(self, path: str) -> bool:
        if self.is_disposable(path):
            return True
        return files.is_folder(self._top / path) and known_caches.is_one(self._top / path)

    def is_disposable(self, path: str) -> bool:
        """Whether the user's patterns match the path, or a folder that it is in."""
        return bool(self._matches) and not self._matches.isdisjoint((path, *files.ancestors(path)))

    @cached_property
    def _matches(self) -> set[str]:
        """Git lists a folder whose every file matches, too."""
        patterns = self._repo.config.disposable
        if not patterns:
            return set()
        with files.scratch_folder() as scratch:
            (scratch / "patterns").write_bytes(line_joined(patterns))
            git = Git.at(self._top, self._repo.common, self._top).with_index(scratch / "index")
            flags = ("--others", "--ignored", "--directory", f"--exclude-from={scratch}/patterns")
            return {path.rstrip("/") for path in git("ls-files", "-z", *flags, ok=None).fields}


def outside_caches(repo: Repo, top: Path, ignored: Sequence[str]) -> list[str]:
    """The ignored paths of a status that are neither a cache nor directly inside one.

    Git lists a cache that ignores itself by its parts.
    """
    caches = Caches(repo, top)

    def belongs_to_a_cache(path: str) -> bool:
        parent = os.path.dirname(path)
        return path in caches or (bool(parent) and parent in caches)

    return [path for path in ignored if not belongs_to_a_cache(path.rstrip("/"))]
