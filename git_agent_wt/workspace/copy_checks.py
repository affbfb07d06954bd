"""Warns of what was copied into a worktree, and does not work there or is not its own."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from git_agent_wt.repo import files
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some

_REPOSITORY = "a repository inside what is included was not copied"
_VIRTUALENV = "a copied virtualenv still runs, and installs into, the original; use agentwt.deps"
_PNPM = "a copy of pnpm's installation still names the original; use agentwt.deps"
_SHARED_LINK = "a copied link leads out of the worktree, so what is written through it is shared"
_DEAD_LINK = "a copied link leads nowhere from the worktree"
# The file by which a folder is known to hold its own path.
_UNMOVABLE = {"pyvenv.cfg": _VIRTUALENV, ".modules.yaml": _PNPM}


def warn(worktree: Worktree, source: Path, copies: Sequence[str]) -> None:
    """Gives one warning for each kind of fault in these copies from `source`."""
    faults: dict[str, list[str]] = defaultdict(list)
    for copy in copies:
        for fault, path in _faults(worktree, source, copy):
            faults[fault].append(path)
    for fault, paths in faults.items():
        worktree.repo.reporter.tell("warning", f"{some(sorted(paths))}: {fault}")


def _faults(worktree: Worktree, source: Path, copy: str) -> Iterator[tuple[str, str]]:
    if not files.is_folder(source / copy):
        yield from _link_faults(worktree, source, copy)
        return
    for prefix, entries in files.walk(source / copy, on_error=lambda prefix: None):
        path = f"{copy}/{prefix}".rstrip("/")
        names = {entry.name for entry in entries}
        if ".git" in names and not (worktree.folder / path).exists():
            entries.clear()
            if not _is_a_worktree(worktree, source / path):
                yield _REPOSITORY, path
        for sign in names & _UNMOVABLE.keys():
            entries.clear()
            yield _UNMOVABLE[sign], path
        for entry in entries:
            if entry.is_symlink():
                yield from _link_faults(worktree, source, f"{path}/{entry.name}")


def _link_faults(worktree: Worktree, source: Path, path: str) -> Iterator[tuple[str, str]]:
    copied = worktree.folder / path
    if not copied.is_symlink():
        return
    target = os.path.realpath(copied)
    if files.is_within(target, worktree.folder.resolve()):
        return
    if os.path.exists(target):
        yield _SHARED_LINK, path
    elif (source / path).exists():
        yield _DEAD_LINK, path


def _is_a_worktree(worktree: Worktree, folder: Path) -> bool:
    git_dir = files.linked_git_dir(folder)
    return bool(git_dir and git_dir.parent == worktree.admin.parent)
