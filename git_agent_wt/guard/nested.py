"""The guard's findings about other repositories and worktrees inside a worktree."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from git_agent_wt.guard.contents import Contents
from git_agent_wt.guard.findings import Finding, about
from git_agent_wt.repo import files, provided
from git_agent_wt.repo.admins import Checkout
from git_agent_wt.repo.worktree import Worktree


def inspect(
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
