"""Reads a worktree's files into its timeline, byte for byte. It takes no lock of git's."""

from __future__ import annotations

import json
import os
import stat
import time
from collections.abc import Collection, Mapping
from contextlib import suppress

from git_agent_wt.repo import files
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import base_files
from git_agent_wt.timeline.base_files import BaseFile
from git_agent_wt.timeline.store import ONLY_MODE_CHANGED, Content, Timeline

_SETTLED_AFTER_NS = 2_000_000_000


class Reader:
    """Collects the `files` of one snapshot. A file that has not changed since the last is not read."""

    def __init__(
        self, worktree: Worktree, timeline: Timeline, earlier: Mapping[str, str | None]
    ) -> None:
        self._worktree = worktree
        self._timeline = timeline
        self._earlier = earlier
        config = worktree.repo.config
        self._largest = min(config.snapshot_file_size, config.max_file_size)
        self._room = config.timeline_size
        self._signatures = self._load_signatures()
        self.files: dict[str, str | None] = {}
        self.left_out: list[str] = []
        self.untouched: set[str] = set()
        """The files that are read though they are as the checkout left them."""

    def read(self, changed: Collection[str], new: Collection[str], others: Collection[str]) -> None:
        """Reads the paths that git has as `changed` or `new`, and those of the `others` that the base has."""
        in_base = base_files.look_up(self._worktree, {*changed, *new, *others})
        work = {*changed, *new}
        # Work comes first, as there may not be room for everything.
        for path in [*sorted(work), *sorted(in_base.keys() - work)]:
            try:
                self._read_one(path, in_base.get(path), is_new=path in new, is_changed=path in work)
            except (FileNotFoundError, NotADirectoryError):
                if path in in_base:
                    self.files[path] = None
            except PermissionError:
                self.left_out.append(path)

    def save_signatures(self) -> None:
        """Remembers what was read, for the next snapshot."""
        known = {
            path: self._signatures[path] for path in self.files.keys() & self._signatures.keys()
        }
        files.write_json(self._timeline.folder / "signatures", known)

    def _read_one(self, path: str, base: BaseFile | None, is_new: bool, is_changed: bool) -> None:
        place = self._worktree.folder / path
        signature = files.signature(place)
        status = place.lstat()
        is_link = stat.S_ISLNK(status.st_mode)
        is_file = is_link or stat.S_ISREG(status.st_mode)
        if not is_file or files.obstacle(self._worktree.folder, path):
            raise FileNotFoundError(path)
        if self._signatures.get(path) == [signature, self._earlier.get(path)]:
            self.files[path] = self._earlier[path]
            return
        is_large = status.st_size > self._largest
        if is_large and not is_changed:  # git has it
            return
        if (is_large and is_new) or status.st_size > self._room:
            self.left_out.append(path)
            return
        mode = stat.S_IFLNK if is_link else status.st_mode
        content = self._timeline.add_file(place, mode, base.blob if base else "")
        if base and not content.is_stored and mode != self._usual_mode(base):
            content = Content(mode, ONLY_MODE_CHANGED)
        self._note(path, content, status, signature)
        if self._is_untouched(status, is_changed):
            self.untouched.add(path)

    def _is_untouched(self, status: os.stat_result, is_changed: bool) -> bool:
        checked_out = self._worktree.record.checked_out
        if checked_out is None:  # release 1.0 did not note the time
            return not is_changed
        return status.st_ctime_ns <= checked_out

    def _note(
        self, path: str, content: Content, status: os.stat_result, signature: str | None
    ) -> None:
        self.files[path] = content.fingerprint
        if content.is_stored:
            self._room -= status.st_size
        # A second write within the clock's resolution would leave the signature as it is.
        if time.time_ns() - status.st_ctime_ns > _SETTLED_AFTER_NS:
            self._signatures[path] = [signature, content.fingerprint]

    def _usual_mode(self, base: BaseFile) -> int:
        """What a checkout gives the file. Git made `commondir` under the same umask."""
        if stat.S_ISLNK(int(base.mode, 8)):
            return stat.S_IFLNK
        plain = (self._worktree.admin / "commondir").stat().st_mode
        return plain | (plain & 0o444) >> 2 if base.mode == "100755" else plain

    def _load_signatures(self) -> dict[str, list[str | None]]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self._timeline.folder / "signatures").read_bytes()))
        return {}
