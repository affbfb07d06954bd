"""Takes a snapshot soon after each change in a worktree. Only the watcher's process loads this."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks
from git_agent_wt.timeline import snapshots

_GROUPING_MS = 600
_QUIET_MS = 100
_ALIVE_CHECK_MS = 300
_LEAST_SECONDS_BETWEEN = 1.0
_SECONDS_BETWEEN_FULL_LOOKS = 300
_MOST_SECONDS_BETWEEN_POLLS = 8
_GIT_FILES = ("index", "HEAD", "logs/HEAD", "reftable/tables.list")
_WATCHES_WHOLE_TREES = sys.platform == "darwin"
"""FSEvents follows a tree at no cost, and fails on many paths. Inotify pays for each folder."""


def watch(repo: Repo, name: str, worktree_id: str, lease: str, owner: str) -> None:
    """Snapshots a worktree while the lease is held and, if an owner is given, it is that one's."""
    worktree = Worktree.load(repo, name)
    if not worktree or worktree.id != worktree_id:
        return

    def is_wanted() -> bool:
        current = worktree.reloaded()
        if not current or (owner and current.record.owner != owner):
            return False
        return locks.is_held(repo.lock_path(lease))

    if is_wanted():
        Watcher(worktree, is_wanted).run()


class Watcher:
    """Follows one worktree for as long as `is_wanted` says so."""

    def __init__(self, worktree: Worktree, is_wanted: Callable[[], bool]) -> None:
        self._worktree = worktree
        self._is_wanted = is_wanted
        self._ignored: set[str] = set()
        self._last_look = 0.0
        self._has_failed = False

    def run(self) -> None:
        """Uses the system's file events, and polls if they fail.

        They do when inotify's limit is reached, or a folder's name is not UTF-8.
        """
        self._look(None)
        try:
            while self._is_wanted():
                time.sleep(_QUIET_MS / 1000)
                try:
                    self._follow_events(self._folders())
                except FileNotFoundError:  # a folder went before it was watched
                    self._look(None)
        except (OSError, RuntimeError, ImportError, UnicodeError):
            self._poll()

    def _follow_events(self, folders: set[str]) -> None:
        """Returns when other folders need watching, or none."""
        import watchfiles

        events = watchfiles.watch(
            *folders,
            watch_filter=None,
            recursive=_WATCHES_WHOLE_TREES,
            debounce=_GROUPING_MS,
            step=_QUIET_MS,
            rust_timeout=_ALIVE_CHECK_MS,
            yield_on_timeout=True,
            ignore_permission_denied=False,  # which would hide every error, the limit too
        )
        has_caught_up = False
        for batch in events:
            if not self._is_wanted():
                return
            paths = [path for _, path in batch if self._matters(path)]
            if not has_caught_up or self._is_overdue():
                self._look(None)
                has_caught_up = True
                if self._folders() != folders:  # one was made before the events began
                    return
            elif paths:
                time.sleep(max(0, self._last_look + _LEAST_SECONDS_BETWEEN - time.monotonic()))
                self._look({self._inner(path) for path in paths})
            if any(self._changes_the_folders(path, folders) for path in paths):
                return

    def _poll(self) -> None:
        """Spends at most about a fifth of the time on looking."""
        next_look = 0.0
        while self._is_wanted():
            if time.monotonic() >= next_look:
                started = time.monotonic()
                self._look(None)
                pause = max(_LEAST_SECONDS_BETWEEN, 4 * (time.monotonic() - started))
                next_look = time.monotonic() + min(pause, _MOST_SECONDS_BETWEEN_POLLS)
            time.sleep(_QUIET_MS / 1000)

    def _look(self, touched: Collection[str] | None) -> None:
        self._last_look = time.monotonic()
        try:
            # A sync may have changed what the record says of its own changes.
            taken = snapshots.take(
                self._worktree.reloaded() or self._worktree, "change", touched=touched
            )
        except (AgentwtError, OSError):  # the snapshot after the run will say why
            self._has_failed = True
        else:
            self._has_failed = False
            self._ignored = {path.rstrip("/") for path in taken.ignored}

    def _is_overdue(self) -> bool:
        most = _MOST_SECONDS_BETWEEN_POLLS if self._has_failed else _SECONDS_BETWEEN_FULL_LOOKS
        return time.monotonic() - self._last_look > most

    def _folders(self) -> set[str]:
        top, admin = self._worktree.folder, self._worktree.admin
        if _WATCHES_WHOLE_TREES:
            return {str(top), str(admin)}
        found = {str((admin / name).parent) for name in _GIT_FILES if (admin / name).exists()}
        for prefix, entries in files.walk(top, on_error=lambda prefix: None):
            found.add(str(top / prefix))
            entries[:] = [
                entry
                for entry in entries
                if entry.name != ".git" and prefix + entry.name not in self._ignored
            ]
        return {folder for folder in found if os.access(folder, os.R_OK)}

    def _matters(self, path: str) -> bool:
        if files.is_within(path, self._worktree.admin):
            return os.path.relpath(path, self._worktree.admin) in _GIT_FILES
        inner = self._inner(path)
        folders = list(files.ancestors(inner))
        is_in_a_repository = ".git" in map(os.path.basename, folders)
        return not is_in_a_repository and self._ignored.isdisjoint([inner, *folders])

    def _changes_the_folders(self, path: str, folders: Collection[str]) -> bool:
        if _WATCHES_WHOLE_TREES:
            return False
        if path in folders or os.path.basename(path) == ".gitignore":
            return True
        return self._matters(path) and files.is_folder(Path(path))

    def _inner(self, path: str) -> str:
        return path.removeprefix(f"{self._worktree.folder}/")
