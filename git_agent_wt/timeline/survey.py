"""One look at a worktree: all that a snapshot of it would hold.

It reads into the timeline, byte for byte, the files that may differ from the base. It takes no lock
of git's.
"""

from __future__ import annotations

import json
import os
import stat
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.git import index, spelling, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.uncommitted import MERGE_NOTES, Status
from git_agent_wt.state import lineage, provided
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import losses
from git_agent_wt.timeline.log import PROVIDED, FullSnapshot, State
from git_agent_wt.timeline.store import ONLY_MODE_CHANGED, Content, Timeline

_SETTLED_AFTER_NS = 2_000_000_000
_MOST_PATHSPECS = 100
_SMALL_FILES = 2000
_SMALL_BYTES = 32 << 20


class Look(NamedTuple):
    """The worktree as it is. The timeline has the bytes of its files."""

    head: str
    branch: str | None
    state: State
    left_out: list[str]
    """What a snapshot cannot hold. A folder ends in a slash."""
    changed: list[str]
    """The paths whose files differ from the snapshot before."""

    def differs_from(self, before: FullSnapshot) -> bool:
        """Whether anything has changed since the snapshot before."""
        return (
            bool(self.changed)
            or self.head != before.record.head
            or self.branch != before.record.branch
            or self.left_out != before.record.left_out
            or self.state.staged != before.state.staged
            or self.state.notes != before.state.notes
            or uncommitted_in(self.state) != uncommitted_in(before.state)
        )


def uncommitted_in(state: State) -> set[str]:
    """The paths whose work differs from HEAD."""
    return {path for path, is_uncommitted in state.uncommitted.items() if is_uncommitted}


def is_as_checked_out(
    worktree: Worktree, before: FullSnapshot, status: Status, touched: Collection[str]
) -> bool:
    """Whether nothing has happened in the worktree yet, so that it needs no timeline."""
    if before.record.number or status.paths or status.head != worktree.base:
        return False
    return not base_files(worktree, touched)


def look(
    worktree: Worktree,
    timeline: Timeline,
    before: FullSnapshot,
    status: Status,
    touched: Collection[str],
) -> Look:
    """Reads the files that may differ from the base, what is staged, and any paused merge."""
    head = status.head or before.record.head  # a branch with no commit has no head
    committed = _paths_between(worktree.repo.git, worktree.base, head)
    others = {*touched, *before.state.files}
    if before.record.number == 0:
        others.update(_all_if_few(worktree))

    timeline.make_folders()
    reader = _FileReader(worktree, timeline, before.state.files)
    reader.read(
        changed={*committed, *(change.path for change in status.changes)},
        new={path for path in status.untracked if not path.endswith("/")},
        others=others,
    )
    reader.save_signatures()

    own_committed = _own_committed_paths(worktree, head, committed) if committed else []
    uncommitted = provided.without_provided(status, worktree.folder, worktree.admin).paths
    marks = {PROVIDED + path: "" for path in set(status.paths).difference(uncommitted)}
    state = State(
        files=reader.files,
        staged=index.read(worktree.git, [each.path for each in status.changes if each.staged]),
        notes=_merge_notes(worktree) | marks,
        uncommitted=dict.fromkeys(own_committed, False) | dict.fromkeys(uncommitted, True),
    )
    repositories = _repositories(worktree, status, reader.files)
    left_out = sorted({*reader.left_out, *repositories, *status.unreadable})
    # A file that a filter has changed on checkout differs from the base, though nobody touched it.
    newly_listed = reader.untouched.difference(before.state.files)
    changed = [path for path in losses.changed(before.state, state) if path not in newly_listed]
    return Look(head, status.branch, state, left_out, changed)


def _paths_between(git: Git, start: str, head: str) -> list[str]:
    if start == head:
        return []
    return [change.path for change in trees.differences(git, start, head)]


def _own_committed_paths(worktree: Worktree, head: str, since_base: list[str]) -> list[str]:
    """The paths that the worktree's own commits change, without what a sync has brought in."""
    target = lineage.target_tip(worktree.repo.git, worktree)
    with worktree.repo.git_with_scratch_objects() as git:
        start = own_changes.span(git, worktree, head, target).start
        return since_base if start == worktree.base else _paths_between(git, start, head)


def _merge_notes(worktree: Worktree) -> dict[str, str]:
    notes = {name: files.read_line(worktree.admin / name) for name in MERGE_NOTES}
    return {name: text for name, text in notes.items() if text is not None}


def _repositories(worktree: Worktree, status: Status, read: Collection[str]) -> list[str]:
    """The nested repositories, and the submodules that are not as the index has them."""
    nested = [path for path in status.untracked if path.endswith("/")]
    not_files = [each.path for each in status.changes if each.unstaged and each.path not in read]
    submodules = [
        f"{path}/"
        for path, entries in index.read(worktree.git, not_files).items()
        if index.is_submodule(entries)
    ]
    return nested + submodules


class _FileReader:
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
        in_base = base_files(self._worktree, {*changed, *new, *others})
        work = {*changed, *new}
        # Work comes first, as there may not be room for everything.
        paths = [*sorted(work), *sorted(in_base.keys() - work)]
        aliases = self._aliases(paths, new)
        for path in paths:
            try:
                if path in aliases:
                    raise FileNotFoundError(path)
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

    def _aliases(self, paths: Collection[str], new: Collection[str]) -> set[str]:
        """The paths that only lead to a twin's file. It goes by the name that git now has for it."""
        disk = spelling.Disk(self._worktree.folder)
        if not disk.aliases(paths):
            return set()
        tracked = set(self._worktree.git("ls-files", "-z").fields)
        renamed = spelling.Places(self._worktree.folder, new)
        # Twins that are both tracked, as in a commit from Linux, both have the file.
        aliases = disk.aliases(paths, new, tracked)
        return {path for path in aliases if path not in tracked or path in renamed}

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


class BaseFile(NamedTuple):
    """A file's entry in the base."""

    mode: str
    blob: str


def base_files(worktree: Worktree, paths: Collection[str]) -> dict[str, BaseFile]:
    """The base's entry for each of these paths that is a file there."""
    return files_in(worktree, worktree.base, paths)


def files_in(worktree: Worktree, commit: str, paths: Collection[str]) -> dict[str, BaseFile]:
    """The commit's entry for each of these paths that is a file there."""
    if not paths:
        return {}
    found = {}
    for row in _listing(worktree, commit, paths if len(paths) <= _MOST_PATHSPECS else ()):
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
    for path in _listing(worktree, worktree.base, (), "--name-only"):
        try:
            if os.lstat(f"{top}/{path}").st_ctime_ns > since:
                found.add(path)
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass
    return found


def _all_if_few(worktree: Worktree) -> list[str]:
    """Every file of a small checkout, so that not even an untouched one depends on a filter."""
    paths = _listing(worktree, worktree.base, (), "--name-only")
    if len(paths) > _SMALL_FILES:
        return []
    sizes = {}
    for path in paths:
        with suppress(OSError):
            sizes[path] = (worktree.folder / path).lstat().st_size
    return list(sizes) if sum(sizes.values()) <= _SMALL_BYTES else []


def _listing(worktree: Worktree, commit: str, paths: Collection[str], *flags: str) -> list[str]:
    git = worktree.repo.git.with_env(GIT_LITERAL_PATHSPECS="1")
    return git("ls-tree", "-r", "-z", "--full-tree", *flags, commit, "--", *paths).fields
