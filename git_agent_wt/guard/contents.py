"""What only a walk of the folder shows: repositories inside it, and corners that cannot be read."""

from __future__ import annotations

import os
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.repo import files
from git_agent_wt.repo.repository import linked_git_dir


class Contents(NamedTuple):
    submodules: dict[str, Path]
    """The git dir of each checked-out submodule, at any depth."""
    repositories: list[str]
    bare: list[str]
    worktrees: list[str]
    unreadable: list[str]

    @property
    def holds_a_repository(self) -> bool:
        return any(self)


def survey(folder: Path, admin: Path | None = None, skip: Container[str] = ()) -> Contents:
    """`admin` is the folder's own git dir, if it has one."""
    found = Contents({}, [], [], [], [])
    for prefix, entries in files.walk(
        folder, on_error=lambda prefix: found.unreadable.append(prefix or ".")
    ):
        names = {entry.name for entry in entries}
        path = prefix.rstrip("/") or "."
        if path in skip:
            entries.clear()
        elif ".git" in names:
            entries[:] = [entry for entry in entries if entry.name != ".git"]
            if prefix or not admin:
                _classify(found, folder, path, admin)
        elif "HEAD" in names and {"objects", "refs"} <= names:
            found.bare.append(path)
    return found


def _classify(found: Contents, folder: Path, path: str, admin: Path | None) -> None:
    git_dir = linked_git_dir(folder / path)
    if not git_dir:
        # Some tools leave an empty `.git` file, to stop git's search for a repository.
        if os.path.lexists(folder / path / ".git" / "HEAD") or os.path.isdir(
            folder / path / ".git" / "objects"
        ):
            found.repositories.append(path)
    elif admin and files.is_within(git_dir, admin / "modules"):
        found.submodules[path] = git_dir
    elif (git_dir / "commondir").exists() and not files.is_within(git_dir, folder.resolve()):
        found.worktrees.append(path)
    elif git_dir.exists():
        found.repositories.append(path)
