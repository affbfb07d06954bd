"""Makes again what shrinking deleted from a trash entry.

Each file is written under a scratch name and then renamed, so one that is there is complete.
"""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import IO

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import line_joined
from git_agent_wt.state import provided
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.trash import manifest
from git_agent_wt.trash.manifest import ManifestRow
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import some

_BATCH_BYTES = 64 << 20
_BLOCK_BYTES = 1 << 20


def unshrink(repo: Repo, entry: Entry) -> None:
    """Makes the entry whole again, where it lies. It can be cut short and repeated."""
    tree = entry.tree(repo)
    rows = manifest.read(repo, entry)
    if not rows:
        return
    # From here on the entry may be shrunk anew.
    entry.shrunk_marker(repo).unlink(missing_ok=True)
    folders = sorted(row for row in rows if row.kind == "folder")
    _make_writable_folders(tree, folders)
    absent = [row for row in rows if not os.path.lexists(f"{tree}/{row.path}")]
    _write_blobs(repo, entry, [row for row in absent if row.oid])
    _copy_again(repo, entry, [row.path for row in absent if row.kind == "copy"])
    for row in reversed(folders):
        _finish_folder(tree / row.path, row)


def _finish_folder(folder: Path, row: ManifestRow) -> None:
    """Restores a folder's mode and time. Another user's cannot be changed, but nor did shrinking change it."""
    with suppress(PermissionError):
        os.chmod(folder, row.mode)
        if row.mtime_ns:  # release 1.0 notes none
            os.utime(folder, ns=(row.mtime_ns, row.mtime_ns))


def _make_writable_folders(tree: Path, folders: Iterable[ManifestRow]) -> None:
    files.make_writable(tree)
    for row in folders:
        folder = tree / row.path
        if not folder.is_dir():
            folder.mkdir()
            manifest.give_owner(folder, like=folder.parent)
        with suppress(PermissionError):  # then shrinking could delete nothing in it either
            files.make_writable(folder)


def _write_blobs(repo: Repo, entry: Entry, rows: Iterable[ManifestRow]) -> None:
    by_submodule = attrgetter("submodule")
    for submodule, group in groupby(sorted(rows, key=by_submodule), key=by_submodule):
        for batch in _batches(group):
            _write_batch(repo, entry, submodule, batch)


def _batches(rows: Iterable[ManifestRow]) -> Iterator[list[ManifestRow]]:
    """Git's output passes through a temporary file, whose size this bounds."""
    batch = []
    total = 0
    for row in rows:
        batch.append(row)
        total += row.size
        if total > _BATCH_BYTES:
            yield batch
            batch = []
            total = 0
    yield batch


def _write_batch(repo: Repo, entry: Entry, submodule: str, rows: Sequence[ManifestRow]) -> None:
    git = manifest.blob_git(repo, entry, submodule)
    tree = entry.tree(repo)
    scratch = entry.scratch(repo)
    files.delete_tree(scratch)
    with tempfile.TemporaryFile(dir=scratch.parent) as stream:
        oids = line_joined(row.oid for row in rows)
        git("cat-file", "--batch", "--buffer", input=oids, stdout=stream)
        stream.seek(0)
        for row in rows:
            with open(scratch, "wb") as file:
                _copy_blob(stream, file, row)
            manifest.give_owner(scratch, like=tree)
            os.chmod(scratch, row.mode)
            os.utime(scratch, ns=(row.mtime_ns, row.mtime_ns))
            os.rename(scratch, f"{tree}/{row.path}")


def _copy_blob(stream: IO[bytes], file: IO[bytes], row: ManifestRow) -> None:
    """Copies the next object in the output of `cat-file --batch`, which must be the row's blob."""
    header = stream.readline().split()  # the id, and then either type and size, or "missing"
    left = int(header[2]) if header[1:2] == [b"blob"] else 0
    digest = trees.blob_hasher(row.oid, left)
    while block := stream.read(min(left, _BLOCK_BYTES)):
        digest.update(block)
        file.write(block.replace(b"\n", b"\r\n") if row.kind == "crlf" else block)
        left -= len(block)
    stream.read(1)  # the line end after each object
    if len(header) != 3 or digest.hexdigest() != row.oid:
        message = f"cannot rebuild {row.path}: the repository has lost object {row.oid}"
        raise AgentwtError("damaged", message)


def _copy_again(repo: Repo, entry: Entry, paths: Sequence[str]) -> None:
    """Copies included caches from their checkout once more, and warns of those that have gone.

    Release 1.0 left such a row for every unchanged copy.
    """
    tree = entry.tree(repo)
    scratch = entry.scratch(repo)
    source = repo.home / provided.load(entry.admin(repo)).source
    gone = [path for path in paths if not os.path.lexists(source / path)]
    for path in set(paths).difference(gone):
        files.delete_tree(scratch)
        files.copy_tree(source / path, scratch)
        scratch.rename(tree / path)
    if gone:
        warning = f"not copied again, since {source} no longer has them: {some(gone)}"
        repo.reporter.tell("warning", warning)
