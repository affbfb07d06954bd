"""Shrinks a trash entry by deleting only what can be had again, and drops one that holds nothing else."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import caches, contents, processes
from git_agent_wt.repo import files, provided, staging, trees
from git_agent_wt.repo.git import Git, line_joined, nul_joined
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import manifest, store
from git_agent_wt.trash.manifest import Row
from git_agent_wt.trash.store import Entry

_CRLF_UP_TO = 32 << 20
_LOOKUPS = 10_000


def is_due(repo: Repo, entry: Entry) -> bool:
    return not (entry.folder(repo) / "shrunk").exists()


def is_held(repo: Repo, entry: Entry) -> bool:
    return bool(files.mounts_within(entry.tree(repo)) or processes.using(entry.tree(repo)))


class _Wanted(Exception):
    pass


def shrink(repo: Repo, entry: Entry, gives_way: bool) -> None:
    """The caller holds the entry's lock. It can be cut short and repeated. With `gives_way` it stops as soon
    as someone waits for the entry, so that undoing a removal never queues behind it."""
    files_seen = count()

    def tick() -> None:
        if gives_way and next(files_seen) % 64 == 0 and store.is_wanted(repo, entry.id):
            raise _Wanted

    with suppress(_Wanted):
        _shrink(repo, entry, tick)


def _shrink(repo: Repo, entry: Entry, tick: Callable[[], None]) -> None:
    tree = entry.tree(repo)
    if is_held(repo, entry) or (entry.had_folder and not os.path.lexists(tree)):
        return
    earlier = manifest.read(repo, entry)
    survey = _Survey(repo, entry, tick)
    # Surveying takes a while, and someone may have come in meanwhile.
    if is_held(repo, entry):
        return
    if (
        entry.untouched
        and not earlier
        and survey.is_pristine()
        and _history_is_elsewhere(repo, entry)
    ):
        store.delete(repo, entry, leave_receipt=entry.log(repo).exists())
        return
    rows = {row.path: row for row in (*survey.provable(), *earlier)}
    manifest.write(repo, entry, rows.values())
    folders = sorted(row.path for row in rows.values() if row.kind == "folder")
    for folder in folders:
        with suppress(OSError):
            files.make_writable(tree / folder)
    for row, signature in survey.proven:
        tick()
        if rows.get(row.path) == row and files.signature(f"{tree}/{row.path}") == signature:
            with suppress(PermissionError):
                os.unlink(f"{tree}/{row.path}")
    for path in survey.caches:
        with suppress(PermissionError):
            files.delete_tree(tree / path)
    for folder in reversed(folders):
        files.remove_if_empty(f"{tree}/{folder}")
    (entry.folder(repo) / "shrunk").touch()


class _Survey:
    """Sorts every file of an entry into proven, cache or other."""

    def __init__(self, repo: Repo, entry: Entry, tick: Callable[[], None]) -> None:
        self.repo, self.entry, self.tree, self._tick = repo, entry, entry.tree(repo), tick
        self.proven: list[tuple[Row, str | None]] = []
        self.caches: list[str] = []
        self.folders: list[Row] = []
        self.others: list[str] = []
        self._ignored, self._patterns = set(entry.ignored), repo.config.disposable
        self._placed = provided.load(entry.admin(repo))
        self._copies = set(self._placed.copies)
        self._tracked = dict(self._pinned_files())
        if files.is_folder(self.tree):
            self._walk()
        elif entry.had_folder:
            self.others.append(".")

    def _checkouts(self) -> Iterator[tuple[str, str, str]]:
        """The prefix, git dir and HEAD of the worktree and of each of its submodules."""
        if self.entry.head:
            yield "", "", self.entry.head
        for path, (submodule, head) in self.entry.submodules.items():
            yield f"{path}/", submodule, head

    def _pinned_files(self) -> Iterator[tuple[str, tuple[str, str, str]]]:
        for prefix, submodule, head in self._checkouts():
            for row in manifest.blob_git(self.repo, self.entry, submodule)(
                "ls-tree", "-r", "-z", head
            ).fields:
                header, _, path = row.partition("\t")
                mode, _, oid = header.split()
                yield prefix + path, (sys.intern(mode), oid, submodule)

    def _walk(self) -> None:
        for prefix, entries in files.walk(self.tree, on_error=self.others.append):
            here = prefix.rstrip("/")
            names = {entry.name for entry in entries}
            is_checkout = not here or here in self.entry.submodules
            if not is_checkout and self._is_repository(here, names):
                self.others.append(prefix)
                entries.clear()
                continue
            if not entries and here not in self._tracked:
                self.others.append(prefix)
            staying = []
            for entry in entries:
                path, is_folder = prefix + entry.name, entry.is_dir(follow_symlinks=False)
                if entry.name == ".git" and is_checkout:
                    self.others += [path] * is_folder
                elif (is_folder or self._patterns) and self._is_disposable(path, is_folder):
                    self.caches.append(path)
                elif is_folder:
                    self.folders.append(Row("folder", path, stat.S_IMODE(entry.stat().st_mode)))
                    staying.append(entry)
                else:
                    self._sort_file(path)
            entries[:] = staying

    def _is_repository(self, path: str, names: set[str]) -> bool:
        return ".git" in names or (
            {"HEAD", "objects", "refs"} <= names and f"{path}/HEAD" not in self._tracked
        )

    def _is_disposable(self, path: str, is_folder: bool) -> bool:
        if not self._ignored or not caches.is_cache(self.tree, path, self._patterns):
            return False
        if not is_folder:
            return self._is_ignored(path)
        if contents.survey(self.tree / path).holds_a_repository:
            return False
        parts = files.names_in(self.tree / path)
        return self._is_ignored(path) or all(self._is_ignored(f"{path}/{part}") for part in parts)

    def _is_ignored(self, path: str) -> bool:
        spellings = (path, f"{path}/", *(f"{parent}/" for parent in files.ancestors(path)))
        return not self._ignored.isdisjoint(spellings)

    def _is_copy(self, path: str) -> bool:
        return not self._copies.isdisjoint((path, *files.ancestors(path)))

    def _sort_file(self, path: str) -> None:
        self._tick()
        full = f"{self.tree}/{path}"
        signature, status = files.signature(full), os.lstat(full)
        mode, oid, submodule = self._tracked.get(path, ("", "", ""))
        if stat.S_ISLNK(status.st_mode):  # a link takes no room, so it stays either way
            if mode != "120000" or not _is_blob(os.fsencode(os.readlink(full)), oid):
                self.others.append(path)
            return
        row = None
        if stat.S_ISREG(status.st_mode) and oid:
            row = _prove(
                full, Row("blob", path, 0, status.st_mtime_ns, oid, status.st_size, submodule)
            )
        elif self._is_copy(path) and self._placed.is_unchanged(self.tree, path):
            row = (
                Row("copy", path)
                if files.same_content(full, self.repo.home / self._placed.source / path)
                else None
            )
        if row:
            self.proven.append((row._replace(mode=stat.S_IMODE(status.st_mode)), signature))
        else:
            self.others.append(path)

    def provable(self) -> Iterator[Row]:
        """The manifest's rows, without any file whose blob the object store turns out to lack."""
        absent: set[tuple[str, str]] = set()
        for _, submodule, _ in self._checkouts():
            git = manifest.blob_git(self.repo, self.entry, submodule)
            oids = [row.oid for row, _ in self.proven if row.oid and row.submodule == submodule]
            for first in range(0, len(oids), _LOOKUPS):
                asked = set(oids[first : first + _LOOKUPS])
                absent |= {(submodule, oid) for oid in asked.difference(git.objects(asked))}
        yield from (row for row, _ in self.proven if (row.submodule, row.oid) not in absent)
        yield from (Row("copy", path) for path in self.caches if self._is_copy(path))
        yield from self.folders

    def is_pristine(self) -> bool:
        """Whether nothing is here that a new worktree would not have."""
        doubtful = set(self._placed.maybe_work or ())
        rest = [
            path
            for path in self.others
            if (
                self._is_copy(path)
                and not os.path.islink(self.tree / path)
                and not path.endswith("/")
            )
            or path in doubtful
            or not self._placed.is_unchanged(self.tree, path)
        ]
        return (
            all(path in self._tracked for path in rest)
            and self._modes_are_plain()
            and self._is_filtered(rest)
        )

    def _modes_are_plain(self) -> bool:
        """Git sees the executable bit at most. The `.git` file was made under the checkout's umask."""
        with suppress(FileNotFoundError):
            usual = (self.tree / ".git").lstat().st_mode & 0o766
            return all(
                row.mode & 0o766 == usual | 0o100 * (self._tracked[row.path][0] == "100755")
                for row, _ in self.proven
                if row.oid
            )
        return True

    def _is_filtered(self, paths: list[str]) -> bool:
        """Whether these tracked files are what a checkout writes through its filters, as for git-lfs.
        That is enough to drop an entry, but not to shrink one: a restore must not depend on a filter."""
        for prefix, submodule, head in self._checkouts():
            if own := [
                path.removeprefix(prefix) for path in paths if self._tracked[path][2] == submodule
            ]:
                git_dir = self.entry.admin(self.repo) / submodule if submodule else self.repo.common
                if not _equal_a_checkout(
                    git_dir, head, self.tree / prefix, own, self.tree.parent / "partial"
                ):
                    return False
        return True


def _is_blob(content: bytes, oid: str) -> bool:
    hasher = manifest.blob_hasher(oid, len(content))
    hasher.update(content)
    return hasher.hexdigest() == oid


def _prove(path: str, row: Row) -> Row | None:
    hasher = manifest.blob_hasher(row.oid, row.size)
    with suppress(PermissionError), open(path, "rb") as file:
        while block := file.read(1 << 20):
            hasher.update(block)
        if hasher.hexdigest() == row.oid:
            return row
        if row.size <= _CRLF_UP_TO:
            file.seek(0)
            content = file.read()
            if content.count(b"\n") == content.count(b"\r\n") and _is_blob(
                content.replace(b"\r\n", b"\n"), row.oid
            ):
                return row._replace(kind="crlf")
    return None


def _equal_a_checkout(
    git_dir: Path, head: str, folder: Path, paths: list[str], scratch: Path
) -> bool:
    files.delete_tree(scratch)
    fresh = scratch / "tree"
    fresh.mkdir(parents=True)
    try:
        git = Git.at(fresh, git_dir, fresh).with_index(scratch / "index")
        git("read-tree", "--no-sparse-checkout", head)
        git("checkout-index", "-z", "--stdin", input=nul_joined(paths))
        return all(files.same_content(folder / path, fresh / path) for path in paths)
    except AgentwtError:
        return False
    finally:
        files.delete_tree(scratch)


def _history_is_elsewhere(repo: Repo, entry: Entry) -> bool:
    """Whether every pinned commit is on a branch or tag, and nothing was staged."""
    record = entry.stored
    if not (pin := repo.git.ids(entry.pins[0]).get(entry.pins[0])) or len(entry.pins) > 1:
        return False
    staged = (
        repo.git.ids(f"{pin}:index", f"{pin}:index/0", f"{record.base}^{{tree}}")
        if pin != record.base
        else {}
    )
    if (
        f"{pin}:index" in staged
        and staged.get(f"{pin}:index/0") != staged[f"{record.base}^{{tree}}"]
    ):
        return False
    homes = ("--not", "--branches", "--tags", "--remotes")
    loose = set(repo.git("rev-list", "--stdin", *homes, input=line_joined([pin])).lines) - (
        {pin} - {record.base}
    )
    if entry.checkpoint and trees.tree_of(repo.git, entry.checkpoint) == trees.tree_of(
        repo.git, record.base
    ):
        loose.discard(entry.checkpoint)
    if record.carried and loose == {record.base} and repo.main:
        # What was carried is no loss only while the main checkout still has it.
        with staging.staged(repo, repo.main, repo.common) as (now, _):
            return now.tree == trees.tree_of(repo.git, record.base)
    return not loose
