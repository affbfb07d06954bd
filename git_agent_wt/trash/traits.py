"""What a file has beyond its bytes, mode and times. Neither git nor the manifest stores it."""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.system import files


class Traits(NamedTuple):
    """A file's owner, flags and extended attributes, among which are its access control lists."""

    user: int
    group: int
    flags: int
    attributes: dict[bytes, bytes]


def of(path: Path | str, status: os.stat_result | None = None) -> Traits:
    """The traits of a file or folder. `status` is its `lstat`, if the caller has that."""
    status = status or os.lstat(path)
    return Traits(status.st_uid, status.st_gid, getattr(status, "st_flags", 0), _attributes(path))


def of_rebuilt_file(tree: Path, scratch: Path) -> Traits:
    """The traits that a restore gives a file of `tree`, which it writes at `scratch`."""
    files.delete_tree(scratch)
    scratch.touch()
    try:
        give_owner(scratch, like=tree)
        return of(scratch)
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
        """Only their names. Python has no call for this on macOS."""
        if not hasattr(_LIBC, "listxattr"):
            return {}
        names = ctypes.create_string_buffer(_ROOM_FOR_NAMES)
        room = ctypes.c_size_t(_ROOM_FOR_NAMES)
        length = _LIBC.listxattr(os.fsencode(path), names, room, _NO_FOLLOW)
        return dict.fromkeys(names.raw[: max(length, 0)].split(b"\0"), b"")
