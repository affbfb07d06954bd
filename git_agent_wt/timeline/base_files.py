"""The files of a worktree's base, and which of them have been touched since they were checked out."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.state.worktree import Worktree

_MOST_PATHSPECS = 100
_SMALL_FILES = 2000
_SMALL_BYTES = 32 << 20


class BaseFile(NamedTuple):
    """A file's entry in the base."""

    mode: str
    blob: str


def look_up(worktree: Worktree, paths: Collection[str]) -> dict[str, BaseFile]:
    """Those of these paths that are files in the base."""
    if not paths:
        return {}
    found = {}
    for row in _listing(worktree, paths if len(paths) <= _MOST_PATHSPECS else ()):
        header, _, path = row.partition("\t")
        if path in paths and not header.startswith(trees.GITLINK):
            mode, _, blob = header.split()
            found[path] = BaseFile(mode, blob)
    return found


def touched(worktree: Worktree) -> set[str]:
    """The files that were written or changed in mode since the checkout, whatever git thinks of them."""
    since = worktree.record.checked_out
    if since is None:  # release 1.0 did not note the time, so git's word must do
        return set()
    top = str(worktree.folder)
    found = set()
    for path in _listing(worktree, (), "--name-only"):
        try:
            if os.lstat(f"{top}/{path}").st_ctime_ns > since:
                found.add(path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass
    return found


def all_if_few(worktree: Worktree) -> list[str]:
    """Every file of a small checkout, so that not even an untouched one depends on a filter."""
    paths = _listing(worktree, (), "--name-only")
    if len(paths) > _SMALL_FILES:
        return []
    sizes = {}
    for path in paths:
        with suppress(OSError):
            sizes[path] = (worktree.folder / path).lstat().st_size
    return list(sizes) if sum(sizes.values()) <= _SMALL_BYTES else []


def _listing(worktree: Worktree, paths: Collection[str], *flags: str) -> list[str]:
    git = worktree.repo.git.with_env(GIT_LITERAL_PATHSPECS="1")
    return git("ls-tree", "-r", "-z", "--full-tree", *flags, worktree.base, "--", *paths).fields
