"""The list of what shrinking deleted from a trash entry, from which alone `restore` rebuilds it."""

from __future__ import annotations

import hashlib
import io
import json
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, provided, registry, stored
from git_agent_wt.repo.git import Git, line_joined
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import some

_FORMAT = stored.Format(version=1)
_BLOCK = 1 << 20
_BATCH_BYTES = 64 << 20


class Row(NamedTuple):
    kind: Literal["blob", "crlf", "copy", "folder"]
    """A blob as it is, or with CRLF line ends; a copy of the main checkout's file; an emptied folder."""
    path: str
    mode: int = 0
    mtime_ns: int = 0
    oid: str = ""
    size: int = 0
    submodule: str = ""
    """The git dir that has the blob, relative to the admin folder; empty for the repository itself."""


def path_of(repo: Repo, entry: Entry) -> Path:
    return entry.folder(repo) / "manifest"


def write(repo: Repo, entry: Entry, rows: Collection[Row]) -> None:
    text = io.BytesIO()
    for line in ({"version": _FORMAT.version, "rows": len(rows)}, *rows):
        text.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
    files.write_atomically(path_of(repo, entry), text.getvalue(), durable=True)


def read(repo: Repo, entry: Entry) -> list[Row]:
    path = path_of(repo, entry)
    try:
        with path.open("rb") as file:
            header, rows = json.loads(file.readline()), [Row(*json.loads(line)) for line in file]
        _FORMAT.checked(path, header)
        if header["rows"] != len(rows) or any(
            {"", ".."} & set(row.path.split("/")) for row in rows
        ):
            raise ValueError("rows are missing or wrong")
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise stored.damaged(path, error) from None
    return rows


def blob_hasher(oid: str, size: int) -> hashlib._Hash:
    return hashlib.new("sha1" if len(oid) == 40 else "sha256", b"blob %d\0" % size)


def blob_git(repo: Repo, entry: Entry, submodule: str) -> Git:
    git = registry.module_git(entry.admin(repo) / submodule) if submodule else repo.git
    # Reading every blob would otherwise leave the whole pack mapped.
    frugal = (
        "core.packedGitWindowSize=8m",
        "core.packedGitLimit=32m",
        "core.deltaBaseCacheLimit=32m",
    )
    return git.with_config(*frugal).with_env(GIT_NO_REPLACE_OBJECTS="1")


def rebuild(repo: Repo, entry: Entry) -> None:
    """Makes the entry whole again, where it lies. It can be cut short and repeated."""
    tree, rows = entry.tree(repo), read(repo, entry)
    if not rows:
        return
    # From here on the entry may be shrunk anew.
    (entry.folder(repo) / "shrunk").unlink(missing_ok=True)
    folders = sorted(row for row in rows if row.kind == "folder")
    files.make_writable(tree)
    for row in folders:
        (tree / row.path).mkdir(exist_ok=True)
        files.make_writable(tree / row.path)
    absent = [row for row in rows if not os.path.lexists(f"{tree}/{row.path}")]
    blobs = sorted((row for row in absent if row.oid), key=lambda row: row.submodule)
    for submodule, group in groupby(blobs, key=lambda row: row.submodule):
        for batch in _batches(group):
            _write_blobs(blob_git(repo, entry, submodule), tree, batch)
    _copy_again(repo, entry, [row.path for row in absent if row.kind == "copy"])
    for row in reversed(folders):
        os.chmod(tree / row.path, row.mode)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    batch, total = [], 0
    for row in rows:
        batch.append(row)
        if (total := total + row.size) > _BATCH_BYTES:
            yield batch
            batch, total = [], 0
    yield batch


def _write_blobs(git: Git, tree: Path, rows: Sequence[Row]) -> None:
    partial = f"{tree.parent}/partial"
    files.delete_tree(Path(partial))
    with tempfile.TemporaryFile(dir=tree.parent) as stream:
        git(
            "cat-file",
            "--batch",
            "--buffer",
            input=line_joined(row.oid for row in rows),
            stdout=stream,
        )
        stream.seek(0)
        for row in rows:
            with open(partial, "wb") as file:
                _copy_blob(stream, file, row)
            os.chmod(partial, row.mode)
            os.utime(partial, ns=(row.mtime_ns, row.mtime_ns))
            os.rename(partial, f"{tree}/{row.path}")


def _copy_blob(stream: IO[bytes], file: IO[bytes], row: Row) -> None:
    header = stream.readline().split()
    left = int(header[2]) if header[1:2] == [b"blob"] else 0
    hasher = blob_hasher(row.oid, left)
    while block := stream.read(min(left, _BLOCK)):
        hasher.update(block)
        file.write(block.replace(b"\n", b"\r\n") if row.kind == "crlf" else block)
        left -= len(block)
    stream.read(1)
    if len(header) != 3 or hasher.hexdigest() != row.oid:
        raise AgentwtError(
            "damaged", f"cannot rebuild {row.path}: the repository has lost object {row.oid}"
        )


def _copy_again(repo: Repo, entry: Entry, paths: Sequence[str]) -> None:
    tree, source = entry.tree(repo), repo.home / provided.load(entry.admin(repo)).source
    gone = [path for path in paths if not os.path.lexists(source / path)]
    for path in set(paths).difference(gone):
        files.delete_tree(tree.parent / "partial")
        files.copy_tree(source / path, tree.parent / "partial")
        (tree.parent / "partial").rename(tree / path)
    if gone:
        repo.reporter.tell(
            "warning", f"not copied again, since {source} no longer has them: {some(gone)}"
        )
