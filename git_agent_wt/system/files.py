"""File operations that never follow a link or cross a mount."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError

Listing = list["os.DirEntry[str]"]
_FICLONE = 0x40049409


def token(digits: int = 12) -> str:
    """Random hexadecimal digits, for a name that nothing else has."""
    return os.urandom(digits).hex()[:digits]


def names_in(folder: Path) -> list[str]:
    """The folder's entries in order, or none if there is no such folder."""
    try:
        return sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []


def read_line(path: Path | str) -> str | None:
    """A small file's text without its line end, or None if there is no such file."""
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).rstrip("\r\n")
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
        return None


def is_folder(path: Path) -> bool:
    """Whether the path is a real folder, and not a link to one."""
    return path.is_dir() and not path.is_symlink()


def is_within(path: Path | str, folder: Path | str) -> bool:
    """Whether the path is the folder or lies below it, going by their text alone."""
    return f"{path}/".startswith(f"{folder}".rstrip("/") + "/")


def ancestors(path: str) -> Iterator[str]:
    """`a/b`, then `a`, for `a/b/c`."""
    while path := path.rpartition("/")[0]:
        yield path


def obstacle(top: Path, path: str) -> Path | None:
    """The link or file that stands where one of the path's folders would be."""
    for parent in reversed(list(ancestors(path))):
        place = top / parent
        if os.path.lexists(place) and not is_folder(place):
            return place
    return None


def write_atomically(
    path: Path,
    data: str | bytes,
    mode: int | None = None,
    durable: bool = False,
    draft: str | None = None,
) -> None:
    """Replaces the file in one step. If `durable`, the data reaches the disk first.

    `draft` fixes the temporary file's name, so that writing again takes up what a kill left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(draft or f".{token()}.tmp")
    try:
        with temporary.open("wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode)
            file.write(os.fsencode(data))
            if durable:
                file.flush()
                os.fsync(file.fileno())
        temporary.replace(path)
    except BaseException as error:
        temporary.unlink(missing_ok=True)
        if isinstance(error, OSError):
            error.filename = str(path)
        raise


def write_json(path: Path, value: object) -> None:
    """Replaces the file in one step with a line of JSON."""
    write_atomically(path, json.dumps(value, separators=(",", ":")) + "\n")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, deleted when the block ends."""
    with tempfile.TemporaryDirectory(prefix="agentwt-") as folder:
        yield Path(folder)


def walk(top: Path, on_error: Callable[[str], None] | None = None) -> Iterator[tuple[str, Listing]]:
    """Yields each folder, parents first, as a prefix (``, `a/`, `a/b/`) with its entries.

    Entries that the caller removes from the list are not descended into. An unreadable folder
    raises, unless there is an `on_error` to take its prefix.
    """
    unvisited = [""]
    while unvisited:
        prefix = unvisited.pop()
        try:
            with os.scandir(f"{top}/{prefix}") as scan:
                entries = list(scan)
        except FileNotFoundError:
            continue
        except OSError:
            if not on_error:
                raise
            on_error(prefix)
            continue
        yield prefix, entries
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                unvisited.append(f"{prefix}{entry.name}/")


def _has_dot_git(entries: Listing) -> bool:
    return any(entry.name == ".git" for entry in entries)


def leaves(top: Path, path: str) -> Iterator[str]:
    """The path itself, or for a folder the files in it, leaving out any repository."""
    path = path.rstrip("/")
    if not is_folder(top / path):
        yield path
        return
    for prefix, entries in walk(top / path, on_error=lambda prefix: None):
        if _has_dot_git(entries):
            entries.clear()
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield f"{path}/{prefix}{entry.name}"


def disk_usage(top: Path) -> int:
    """The bytes that deleting the folder would free, as far as it can be read."""
    total = 0
    for _, entries in walk(top, on_error=lambda prefix: None):
        for entry in entries:
            with suppress(OSError):
                status = entry.stat(follow_symlinks=False)
                # A submodule's packs are hard links, which take no room of their own.
                if status.st_nlink == 1 and not stat.S_ISDIR(status.st_mode):
                    total += status.st_size
    return total


def mounts_within(folder: Path) -> list[str]:
    """The mount points at or below the folder."""
    real = os.path.join(os.path.realpath(folder.parent), folder.name)
    points = map(os.fsdecode, _mount_points())
    return sorted({point for point in points if is_within(point, real)})


def _mount_points() -> list[bytes]:
    """Reads the mount table, because a bind mount keeps its device number."""
    if sys.platform == "linux":
        table = Path("/proc/self/mountinfo").read_bytes().splitlines()
        points = [_without_octal_escapes(row.split(b" ")[4]) for row in table]
    else:
        listing = subprocess.run(["/sbin/mount"], capture_output=True, check=True).stdout
        points = re.findall(rb"^.+? on (/.*) \(", listing, re.MULTILINE)
    return points


def _without_octal_escapes(text: bytes) -> bytes:
    return re.sub(rb"\\(\d{3})", lambda match: bytes([int(match[1], 8)]), text)


def make_writable(folder: Path | str) -> None:
    """Gives the folder's owner full access to it, if we lack any."""
    if not os.access(folder, os.R_OK | os.W_OK | os.X_OK):
        os.chmod(folder, stat.S_IMODE(os.lstat(folder).st_mode) | stat.S_IRWXU)


def delete_tree(top: Path) -> None:
    """Deletes for good. Only for the tool's own files, and what the trash need not keep."""
    if not is_folder(top):
        top.unlink(missing_ok=True)
        return
    if mounts := mounts_within(top):
        raise AgentwtError("io", f"{top} was not deleted: something is mounted at {mounts[0]}")
    make_writable(top)
    folders = []
    for prefix, entries in walk(top):
        folders.append(f"{top}/{prefix}")
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                make_writable(entry.path)
            else:
                with suppress(FileNotFoundError):
                    os.unlink(entry.path)
    for folder in reversed(folders):
        with suppress(FileNotFoundError):
            os.rmdir(folder)


def copy_file(source: Path | str, destination: Path | str) -> None:
    """Copies a link as a link, and a file as a copy-on-write clone where the file system can."""
    mode = os.lstat(source).st_mode
    if stat.S_ISLNK(mode):
        os.symlink(os.readlink(source), destination)
    elif stat.S_ISREG(mode):
        if not _clone(source, destination):
            shutil.copyfile(source, destination)
        shutil.copystat(source, destination)


def _clone(source: Path | str, destination: Path | str) -> bool:
    if sys.platform == "linux":
        private = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with open(private, "wb") as new, open(source, "rb") as old, suppress(OSError):
            return fcntl.ioctl(new, _FICLONE, old.fileno()) == 0
        return False
    else:  # noqa: RET505 (mypy reads platform branches only in this form)
        import ctypes

        clonefile = getattr(ctypes.CDLL(None), "clonefile", None)
        return bool(clonefile and clonefile(os.fsencode(source), os.fsencode(destination), 0) == 0)


def same_content(one: Path | str, other: Path | str) -> bool:
    """Whether two files have the same mode and bytes, or two links the same target."""
    try:
        first, second = os.lstat(one), os.lstat(other)
        if (first.st_mode, first.st_size) != (second.st_mode, second.st_size):
            return False
        if not stat.S_ISREG(first.st_mode):
            return os.readlink(one) == os.readlink(other)
        with open(one, "rb") as left, open(other, "rb") as right:
            while block := left.read(1 << 20):
                if block != right.read(1 << 20):
                    return False
    except OSError:
        return False
    return True


def signature(path: Path | str) -> str | None:
    """A text that changes whenever the file does, or None if there is no such file.

    It includes the change time, which cannot be set back.
    """
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def remove_if_empty(folder: Path | str) -> None:
    """Removes the folder if that is possible without deleting anything in it."""
    with suppress(OSError):
        os.rmdir(folder)


def copy_tree(source: Path, destination: Path, on_file: Callable[[], None] | None = None) -> None:
    """Copies a file, link or folder to a free place, leaving out any repository or worktree."""
    if not is_folder(source):
        copy_file(source, destination)
        return
    folders = []
    for prefix, entries in walk(source):
        if _has_dot_git(entries) and os.path.getsize(f"{source}/{prefix}.git"):
            entries.clear()
            continue
        os.mkdir(f"{destination}/{prefix}")
        folders.append(prefix)
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    copy_file(entry.path, f"{destination}/{prefix}{entry.name}")
                if on_file:
                    on_file()
    for prefix in reversed(folders):
        shutil.copymode(f"{source}/{prefix}", f"{destination}/{prefix}")


def linked_git_dir(folder: Path) -> Path | None:
    """Where a folder's `.git` file points."""
    line = read_line(folder / ".git") or ""
    if not line.startswith("gitdir: ") or "\0" in line:
        return None
    return Path(os.path.realpath(folder / line.removeprefix("gitdir: ")))
