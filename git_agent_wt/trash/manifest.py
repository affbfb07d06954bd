"""The list of what shrinking deleted from a trash entry, from which alone `restore` rebuilds it.

It is JSON lines: a header, and then a row for each file or folder. A row holds a mode, a time and
a blob of git's. It does not hold what else a file may have, its *traits*.
"""

from __future__ import annotations

import errno
import hashlib
import json
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.state import registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files, stored
from git_agent_wt.trash.store import Entry

_FORMAT = stored.Format(version=1)
_ALL_MODE_BITS = 0o7777
_TIME_BITS = 90  # in nanoseconds; the system's seconds have 63
# Reading every blob would otherwise leave the whole pack mapped.
_LITTLE_MEMORY = (
    "core.packedGitWindowSize=8m",
    "core.packedGitLimit=32m",
    "core.deltaBaseCacheLimit=32m",
)


class ManifestRow(NamedTuple):
    """One thing that shrinking deleted, and how to make it again."""

    kind: Literal["blob", "crlf", "copy", "folder"]
    """A blob, one with CRLF line ends, a cache from the main checkout, or an emptied folder.

    Only releases 1.0 to 1.2 wrote `crlf` rows.
    """
    path: str
    mode: int = 0
    mtime_ns: int = 0
    oid: str = ""
    size: int = 0
    submodule: str = ""
    """The git dir with the blob, relative to the admin folder. Empty for the repository itself."""


def write(repo: Repo, entry: Entry, rows: Collection[ManifestRow]) -> None:
    """Replaces the manifest. It is on the disk when this returns."""
    body = b"".join(map(_line, rows))
    header = {**_FORMAT.header(), "rows": len(rows), "sha256": hashlib.sha256(body).hexdigest()}
    files.write_atomically(path_of(repo, entry), _line(header) + body, durable=True)


def read(repo: Repo, entry: Entry) -> list[ManifestRow]:
    """The manifest's rows, or none if the entry was never shrunk. Raises if it is damaged."""
    path = path_of(repo, entry)
    was_shrunk = entry.shrunk_marker(repo).exists()
    try:
        return _parse(path, path.read_bytes())
    except FileNotFoundError:
        if was_shrunk:
            raise stored.damaged(path, "it is missing") from None
        return []
    except (ValueError, TypeError, OSError, RecursionError) as error:
        raise stored.damaged(path, error) from None


def path_of(repo: Repo, entry: Entry) -> Path:
    """Where the entry's manifest lies."""
    return entry.folder(repo) / "manifest"


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _parse(path: Path, text: bytes) -> list[ManifestRow]:
    first_line, _, body = text.partition(b"\n")
    header = json.loads(first_line)
    _FORMAT.checked(path, header)  # first, since a newer release's rows may look damaged
    digest = hashlib.sha256(body).hexdigest()
    lines = body.splitlines()
    # Release 1.0 writes no digest.
    if header.get("rows") != len(lines) or header.get("sha256", digest) != digest:
        raise ValueError("rows are missing or changed")
    listed = _FORMAT.checked(path, {**header, "rows": [json.loads(line) for line in lines]})
    rows = stored.convert(path, listed["rows"], list[ManifestRow])
    if not all(map(_fits_together, rows)):
        raise ValueError("a row's fields do not fit together")
    return rows


def _fits_together(row: ManifestRow) -> bool:
    is_a_file = row.kind in ("blob", "crlf")
    checks = (
        stored.are_inner_paths(row.path),
        not row.submodule or stored.are_inner_paths(row.submodule),
        stored.are_ids(row.oid) if is_a_file else not row.oid,
        0 <= row.mode <= _ALL_MODE_BITS,
        row.mtime_ns.bit_length() < _TIME_BITS,
    )
    return all(checks)


def blob_git(repo: Repo, entry: Entry, submodule: str) -> Git:
    """Git for reading the objects of one of the entry's submodules, or else of the repository."""
    git = registry.module_git(entry.admin(repo) / submodule) if submodule else repo.git
    return git.with_config(*_LITTLE_MEMORY).with_env(GIT_NO_REPLACE_OBJECTS="1")


class Traits(NamedTuple):
    """A file's owner, flags and extended attributes, among which are its access control lists."""

    user: int
    group: int
    flags: int
    attributes: dict[bytes, bytes]


def traits_of(path: Path | str, status: os.stat_result | None = None) -> Traits:
    """The traits of a file or folder. `status` is its `lstat`, if the caller has that."""
    status = status or os.lstat(path)
    return Traits(status.st_uid, status.st_gid, getattr(status, "st_flags", 0), _attributes(path))


def traits_when_rebuilt(tree: Path, scratch: Path) -> Traits:
    """The traits that a restore gives a file of `tree`, which it writes at `scratch`."""
    files.delete_tree(scratch)
    scratch.touch()
    try:
        give_owner(scratch, like=tree)
        return traits_of(scratch)
    finally:
        scratch.unlink()


def give_owner(path: Path, like: Path) -> None:
    """Gives a new file or folder the owner and group of another, as far as we may."""
    with suppress(OSError):
        status = like.lstat()
        os.chown(path, status.st_uid, status.st_gid)


if sys.platform == "linux":

    def _attributes(path: Path | str) -> dict[bytes, bytes]:
        try:
            names = os.listxattr(path, follow_symlinks=False)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            return {}
        return {os.fsencode(name): os.getxattr(path, name, follow_symlinks=False) for name in names}

else:
    import ctypes

    _LIBC = ctypes.CDLL(None)
    _NO_FOLLOW = 1
    _ROOM_FOR_NAMES = 1 << 12

    def _attributes(path: Path | str) -> dict[bytes, bytes]:
        """The names of a file's extended attributes, without values. Python has no call for this on macOS."""
        if not hasattr(_LIBC, "listxattr"):
            return {}
        names = ctypes.create_string_buffer(_ROOM_FOR_NAMES)
        room = ctypes.c_size_t(_ROOM_FOR_NAMES)
        length = _LIBC.listxattr(os.fsencode(path), names, room, _NO_FOLLOW)
        return dict.fromkeys(names.raw[: max(length, 0)].split(b"\0"), b"")
