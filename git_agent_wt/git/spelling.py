"""Paths that are two to git and one to the disk, as `Readme.md` and `README.md` are on a Mac.

Such paths differ only in case or in Unicode form, and are called twins.
"""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

from git_agent_wt.git.names import composed, folded
from git_agent_wt.system import files


def is_ignored_in(checkout: Path) -> bool:
    """Whether the checkout's disk takes twins for one path."""
    try:
        return os.path.samefile(checkout / ".git", checkout / ".GIT")
    except OSError:
        return False


def by_folded(paths: Iterable[str]) -> dict[str, list[str]]:
    """The paths in order, under the form that twins share."""
    groups: dict[str, list[str]] = {}
    for path in sorted(set(paths)):
        groups.setdefault(folded(path), []).append(path)
    return groups


class Disk:
    """How the files under a folder are spelled. It lists each folder once, so it is for one look."""

    def __init__(self, top: Path) -> None:
        self._top = top
        self._listings: dict[str, dict[str, list[str]]] = {}

    def spelled(self, path: str) -> str:
        """The path as the disk lists it. One that leads to nothing stays as it is."""
        if not os.path.lexists(self._top / path):
            return path
        folder, _, name = path.rpartition("/")
        if folder not in self._listings:
            self._listings[folder] = by_folded(files.names_in(self._top / folder))
        listed = self._listings[folder].get(folded(name), [name])
        if name not in listed:
            name = listed[0]
        return f"{self.spelled(folder)}/{name}" if folder else name

    def aliases(self, paths: Iterable[str], *preferred: Iterable[str]) -> set[str]:
        """The paths that only lead to the file or folder of another of them.

        It belongs to the twin that is `preferred` first, or else that is nearest to the disk's spelling.
        """
        twins = [path for group in by_folded(paths).values() if len(group) > 1 for path in group]
        sharing: dict[str, list[str]] = {}
        for path in twins:
            sharing.setdefault(self.spelled(path), []).append(path)
        choices = list(map(set, preferred)) if twins else []
        found = set()
        for real, group in sharing.items():
            # On a Mac, git composes the names that it reads from the disk.
            ranked = [*choices, {real}, {composed(real)}, group]
            owner = next(path for choice in ranked for path in group if path in choice)
            found |= set(group) - {owner}
        return found


class Places:
    """Some paths under a folder. It contains any path that leads to the same place as one of them."""

    def __init__(self, top: Path, paths: Iterable[str]) -> None:
        self._disk = Disk(top)
        self._twins = by_folded(paths)

    def __contains__(self, path: str) -> bool:
        twins = self._twins.get(folded(path), [])
        spelled = self._disk.spelled
        return path in twins or any(spelled(twin) == spelled(path) for twin in twins)
