"""What only a walk of a folder shows: repositories inside it, and places that cannot be read."""

from __future__ import annotations

import os
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from git_agent_wt.repo import files


@dataclass
class Contents:
    """What a walk found, by paths relative to the folder."""

    submodules: dict[str, Path] = field(default_factory=dict)
    """The git dir of each checked-out submodule, at any depth."""
    repositories: list[str] = field(default_factory=list)
    bare: list[str] = field(default_factory=list)
    worktrees: list[str] = field(default_factory=list)
    """Worktrees of a repository that lies outside the folder."""
    unreadable: list[str] = field(default_factory=list)

    @property
    def holds_a_repository(self) -> bool:
        """Whether there is a repository of any kind. A place that cannot be read may hide one."""
        return any((self.submodules, self.repositories, self.bare, self.worktrees, self.unreadable))


def survey(folder: Path, admin: Path | None = None, skip: Container[str] = ()) -> Contents:
    """Walks the folder, except for the paths in `skip`. `admin` is its own git dir, if any."""
    found = Contents()

    def note_unreadable(prefix: str) -> None:
        found.unreadable.append(prefix or ".")

    for prefix, entries in files.walk(folder, on_error=note_unreadable):
        names = {entry.name for entry in entries}
        path = prefix.rstrip("/") or "."
        if path in skip:
            entries.clear()
        elif ".git" in names:
            entries[:] = [entry for entry in entries if entry.name != ".git"]
            if prefix or not admin:
                _note_checkout(found, folder, path, admin)
        elif looks_like_a_git_dir(names):
            found.bare.append(path)
    return found


def looks_like_a_git_dir(names: Container[str]) -> bool:
    """Whether a folder with these names in it is a bare repository."""
    return "HEAD" in names and "objects" in names and "refs" in names


def _note_checkout(found: Contents, folder: Path, path: str, admin: Path | None) -> None:
    """Notes what kind of checkout the `.git` at `path` makes it, if any."""
    git_dir = files.linked_git_dir(folder / path)
    if not git_dir:
        # Some tools leave an empty `.git` file, to stop git's search for a repository.
        dot_git = folder / path / ".git"
        if os.path.lexists(dot_git / "HEAD") or os.path.isdir(dot_git / "objects"):
            found.repositories.append(path)
    elif admin and files.is_within(git_dir, admin / "modules"):
        found.submodules[path] = git_dir
    elif (git_dir / "commondir").exists() and not files.is_within(git_dir, folder.resolve()):
        found.worktrees.append(path)
    elif git_dir.exists():
        found.repositories.append(path)
