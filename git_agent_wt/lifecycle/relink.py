"""Mends the links between git and the worktrees after the repository was moved."""

from __future__ import annotations

from pathlib import Path

from git_agent_wt.repo import files, registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree


def repository_has_moved(repo: Repo) -> bool:
    """Whether it is somewhere else than `note_location` last saw it."""
    return files.read_line(repo.state / "location") != str(repo.common)


def note_location(repo: Repo) -> None:
    """Writes down where the git dir is, and the main checkout if git cannot tell."""
    notes = {"location": repo.common}
    if repo.main and repo.main != repo.common.parent:
        notes["main-checkout"] = repo.main
    for name, path in notes.items():
        if files.read_line(repo.state / name) != str(path):
            files.write_atomically(repo.state / name, f"{path}\n")


def relink_all(repo: Repo) -> None:
    """Links each worktree that is not where git believes."""
    for worktree in Worktree.load_all(repo):
        if not worktree.record.intent and _moved_folder(worktree):
            with repo.lock_name(worktree.name):
                _relink(worktree)
    note_location(repo)


def _relink(earlier: Worktree) -> None:
    worktree = earlier.reloaded()
    if worktree and (folder := _moved_folder(worktree)):
        worktree.relocate(folder)
        # The repository may still be in use at its other path, as with a dev container.
        registry.link(worktree, portable=True)
        registry.link_submodules(worktree)


def _moved_folder(worktree: Worktree) -> Path | None:
    """Where its folder is now, if git does not know."""
    state = registry.link_state(worktree)
    if state == "moved":
        return worktree.folder
    if state != "missing":
        return None
    # A root outside the repository may have moved along with it.
    in_root = worktree.repo.root / worktree.folder.name
    git_dir = files.linked_git_dir(in_root)
    if not git_dir or git_dir.name != worktree.id:
        return None
    return in_root if git_dir == worktree.admin or not git_dir.exists() else None
