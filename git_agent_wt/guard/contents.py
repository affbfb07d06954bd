"""What only a walk of a folder shows: repositories inside it, and places that cannot be read."""

from __future__ import annotations

import os
from collections.abc import Container, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from git_agent_wt.guard.findings import Finding, about
from git_agent_wt.state import provided
from git_agent_wt.state.admins import Checkout
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files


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


# The guard's findings about other repositories and worktrees inside a worktree.


def nested_findings(
    worktree: Worktree,
    inside: Contents,
    untracked: list[str],
    ignored: list[str],
    checkouts: Iterable[Checkout],
) -> list[Finding]:
    """Names what is nested, from the walk of the folder, its status and git's list of worktrees."""
    worktrees = {*inside.worktrees, *_registered_within(worktree.folder, checkouts)}
    repositories = _without_provided(worktree, _repositories(inside, untracked, ignored))
    return [
        *about("nested-repo", sorted(repositories - worktrees)),
        *about("contains-worktree", sorted(worktrees)),
    ]


def _registered_within(folder: Path, checkouts: Iterable[Checkout]) -> list[str]:
    paths = [checkout.path for checkout in checkouts if checkout.path != folder]
    return [
        str(path.relative_to(folder))
        for path in paths
        if files.is_within(path, folder) and path.exists()
    ]


def _repositories(inside: Contents, untracked: list[str], ignored: list[str]) -> set[str]:
    found = set(inside.repositories)
    # A status lists a nested repository as one path that ends in a slash.
    found.update(path.rstrip("/") for path in untracked if path.endswith("/"))
    # A bare repository that the project tracks, as a test fixture, is no one's work.
    not_tracked = {*untracked, *ignored}
    found.update(path for path in inside.bare if _is_listed(f"{path}/HEAD", not_tracked))
    return found


def _is_listed(file: str, paths: set[str]) -> bool:
    """Whether a status's paths name the file, or a folder that it is in."""
    return file in paths or any(f"{folder}/" in paths for folder in files.ancestors(file))


def _without_provided(worktree: Worktree, repositories: set[str]) -> set[str]:
    """Leaves out those that set-up made, and that no one has changed since."""
    if not repositories:
        return repositories
    known = provided.load(worktree.admin)
    return {path for path in repositories if not known.is_unchanged(worktree.folder, f"{path}/")}
