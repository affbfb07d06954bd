"""Sorts the files of a trash entry into those that can be had again and those that cannot."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.guard import contents
from git_agent_wt.guard.caches import Caches
from git_agent_wt.state import provided
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.trash import manifest
from git_agent_wt.trash.manifest import ManifestRow, Traits
from git_agent_wt.trash.store import Entry

_LOOKUPS_PER_CALL = 10_000


class TrashedCheckout(NamedTuple):
    """The entry's own checkout, or that of one of its submodules."""

    prefix: str
    submodule: str
    """The submodule's git dir, relative to the admin folder. Empty for the entry's own."""
    head: str


class Tracked(NamedTuple):
    """What a checkout's HEAD has at a path."""

    mode: str
    oid: str
    submodule: str


class Proven(NamedTuple):
    """A file whose bytes are those of a blob."""

    row: ManifestRow
    signature: str | None
    """From before it was read. The proof holds only while this is the same."""
    traits: Traits
    is_hard_link: bool


class Inventory:
    """Every file of an entry, as proven to equal its blob, part of a cache, or unproven.

    Making one reads all the files, and calls `before_each_file` on the way.
    """

    def __init__(self, repo: Repo, entry: Entry, before_each_file: Callable[[], None]) -> None:
        self.repo = repo
        self.entry = entry
        self.tree = entry.tree(repo)
        self.proven: list[Proven] = []
        self.caches: list[str] = []
        self.folders: list[ManifestRow] = []
        self.unproven: list[str] = []
        """What may be work. A folder that is empty or was not entered ends in a slash."""
        self._before_each_file = before_each_file
        self._ignored = set(entry.ignored)
        self._known_caches = Caches(repo, self.tree)
        self.provided = provided.load(entry.admin(repo))
        self._copies = set(self.provided.copies)
        self.checkouts = _checkouts(entry)
        self.tracked = self._tracked_files()
        if files.is_folder(self.tree):
            self._walk()
        elif entry.had_folder:
            self.unproven.append(".")

    def is_copy(self, path: str) -> bool:
        """Whether the tool copied this path into the worktree, or a folder that it is in."""
        return not self._copies.isdisjoint((path, *files.ancestors(path)))

    def manifest_rows(self) -> Iterator[ManifestRow]:
        """A row for all that a restore can give back exactly as it is.

        It cannot do that for a file whose blob git has lost, for a hard link, or for anything
        with an owner or attributes of its own.
        """
        lost = {each.submodule: self._lost_blobs(each.submodule) for each in self.checkouts}
        rebuilt = manifest.traits_when_rebuilt(self.tree, self.entry.scratch(self.repo))
        for file in self.proven:
            is_plain = file.traits == rebuilt and not file.is_hard_link
            if is_plain and file.row.oid not in lost[file.row.submodule]:
                yield file.row
        for path in self.caches:
            if self.is_copy(path):
                yield ManifestRow("copy", path)
        yield from self.folders

    def _lost_blobs(self, submodule: str) -> set[str]:
        git = manifest.blob_git(self.repo, self.entry, submodule)
        oids = [file.row.oid for file in self.proven if file.row.submodule == submodule]
        lost = set()
        for first in range(0, len(oids), _LOOKUPS_PER_CALL):
            asked = set(oids[first : first + _LOOKUPS_PER_CALL])
            lost |= asked.difference(git.objects(asked))
        return lost

    def _tracked_files(self) -> dict[str, Tracked]:
        tracked = {}
        for prefix, submodule, head in self.checkouts:
            git = manifest.blob_git(self.repo, self.entry, submodule)
            for line in git("ls-tree", "-r", "-z", head).fields:
                header, _, path = line.partition("\t")
                mode, _, oid = header.split()
                tracked[prefix + path] = Tracked(sys.intern(mode), oid, submodule)
        return tracked

    def _walk(self) -> None:
        for prefix, children in files.walk(self.tree, on_error=self.unproven.append):
            folder = prefix.rstrip("/")
            is_checkout = not folder or folder in self.entry.submodules
            if not is_checkout and self._is_repository(folder, children):
                self.unproven.append(prefix)
                children.clear()
            elif not children and folder not in self.tracked:
                self.unproven.append(prefix)
            else:
                children[:] = self._sort_children(prefix, children)

    def _is_repository(self, folder: str, children: files.Listing) -> bool:
        """Whether the folder is a repository. A bare one that the project tracks, as a fixture, is only files."""
        names = {child.name for child in children}
        if ".git" in names:
            return True
        return contents.looks_like_a_git_dir(names) and f"{folder}/HEAD" not in self.tracked

    def _sort_children(self, prefix: str, children: files.Listing) -> files.Listing:
        """Sorts what one folder holds, and returns the folders that the walk must still enter."""
        to_enter = []
        for child in children:
            path = prefix + child.name
            try:
                if self._sort_child(path, child):
                    to_enter.append(child)
            except OSError:  # as for a path that is too long for the system
                self.unproven.append(path)
        return to_enter

    def _sort_child(self, path: str, child: os.DirEntry[str]) -> bool:
        """Sorts one file or folder, and says whether the walk must enter it."""
        is_folder = child.is_dir(follow_symlinks=False)
        if child.name == ".git":
            # As a file, it only links a checkout to its git dir.
            if is_folder:
                self.unproven.append(path)
        elif self._is_cache(path, is_folder):
            self.caches.append(path)
        elif is_folder:
            status = child.stat()
            self.folders.append(
                ManifestRow("folder", path, stat.S_IMODE(status.st_mode), status.st_mtime_ns)
            )
            return True
        else:
            self._sort_file(path)
        return False

    def _is_cache(self, path: str, is_folder: bool) -> bool:
        """Whether the path is a cache that git ignored, with no repository in it."""
        if not self._ignored:
            return False
        if not is_folder:
            return self._known_caches.is_disposable(path) and self._is_ignored(path)
        if path not in self._known_caches or contents.survey(self.tree / path).holds_a_repository:
            return False
        if self._is_ignored(path):
            return True
        # Git lists a cache that ignores itself by its parts.
        parts = files.names_in(self.tree / path)
        return bool(parts) and all(self._is_ignored(f"{path}/{part}") for part in parts)

    def _is_ignored(self, path: str) -> bool:
        folders = [f"{folder}/" for folder in (path, *files.ancestors(path))]
        return path in self._ignored or not self._ignored.isdisjoint(folders)

    def _sort_file(self, path: str) -> None:
        self._before_each_file()
        full_path = f"{self.tree}/{path}"
        signature = files.signature(full_path)
        status = os.lstat(full_path)
        tracked = self.tracked.get(path)
        if not tracked or not stat.S_ISREG(status.st_mode) or not _is_blob(full_path, tracked.oid):
            self.unproven.append(path)
            return
        mode = stat.S_IMODE(status.st_mode)
        _, oid, submodule = tracked
        row = ManifestRow("blob", path, mode, status.st_mtime_ns, oid, status.st_size, submodule)
        traits = manifest.traits_of(full_path, status)
        self.proven.append(Proven(row, signature, traits, is_hard_link=status.st_nlink > 1))


def _checkouts(entry: Entry) -> list[TrashedCheckout]:
    found = []
    if entry.head:
        found.append(TrashedCheckout(prefix="", submodule="", head=entry.head))
    for path, (git_dir, head) in entry.submodules.items():
        found.append(TrashedCheckout(f"{path}/", git_dir, head))
    return found


def _is_blob(path: str, oid: str) -> bool:
    with open(path, "rb") as file:
        return trees.is_blob(file, oid)
