"""The exact bytes and modes of a checkout's files, set aside and put in place without any filter.

A store is a folder of plain files, each named by the hash of its bytes. A link is stored as its target.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names, spelling
from git_agent_wt.history.edits import Side
from git_agent_wt.system import files

_PARTIAL = ".agentwt-partial"


def fingerprint(top: Path, path: str) -> str | None:
    """A file's or link's mode and hash. None for nothing, a folder, or a path behind a link."""
    if files.obstacle(top, path):
        return None
    try:
        mode = (top / path).lstat().st_mode
    except FileNotFoundError:
        return None
    if stat.S_ISDIR(mode):
        return None
    if stat.S_ISLNK(mode):
        return describe(stat.S_IFLNK, hashlib.sha256(_link_target(top / path)).hexdigest())
    if not stat.S_ISREG(mode):
        raise AgentwtError("io", f"{top / path} is neither a file nor a link")
    with (top / path).open("rb") as file:
        return describe(mode, hashlib.file_digest(file, "sha256").hexdigest())


def of_each(
    top: Path, paths: Collection[str], read: Callable[[Path, str], str | None] = fingerprint
) -> dict[str, str | None]:
    """Each path's fingerprint, as `read` gives it. Of twins that lead to one file, only one has it."""
    aliases = spelling.Disk(top).aliases(paths)
    return {path: None if path in aliases else read(top, path) for path in paths}


def describe(mode: int, digest: str) -> str:
    """The fingerprint of that mode and SHA-256."""
    return f"{mode:o}:{digest}"


def stored_name(content: str) -> str:
    """The name under which a store has the bytes of that fingerprint."""
    return content.partition(":")[2]


def set_aside(top: Path, path: str, store: Path) -> str | None:
    """Copies a file into the store, and returns the fingerprint of the copy."""
    if not os.path.lexists(top / path) or files.is_folder(top / path) or files.obstacle(top, path):
        return None
    (store / _PARTIAL).unlink(missing_ok=True)
    files.copy_file(top / path, store / _PARTIAL)
    return move_into(store, _PARTIAL, store) or fingerprint(top, path)


def move_into(top: Path, path: str, store: Path) -> str | None:
    """Moves a file of our own into the store, where `set_aside` would leave it in place."""
    if not (content := fingerprint(top, path)):
        return None
    if (top / path).is_symlink():
        (store / stored_name(content)).write_bytes(_link_target(top / path))
        (top / path).unlink()
    else:
        (top / path).chmod(0o600)
        (top / path).replace(store / stored_name(content))
    return content


def folders_around(top: Path, paths: Iterable[str]) -> dict[str, int]:
    """The folders that exist on the way to these paths or at them, with their modes."""
    wanted = {each for path in paths for each in (path, *files.ancestors(path))}
    return {
        path: stat.S_IMODE((top / path).lstat().st_mode)
        for path in wanted - spelling.Disk(top).aliases(wanted)
        if files.is_folder(top / path) and not files.obstacle(top, path)
    }


def replace(top: Path, old: Side, new: Side, store: Path) -> list[str]:
    """Turns each file that is as in `old` into what it is in `new`, each in one step.

    Returns the paths that were neither, and so were left alone: someone has edited them.
    """
    changing = [path for path in new.files if new.files[path] != old.files[path]]
    aliases = spelling.Disk(top).aliases(new.files)
    deleted = [path for path in changing if not new.files[path] and path not in aliases]
    written = [path for path in changing if new.files[path]]
    edited = [path for path in deleted if not _replace_file(top, path, old, None, store)]
    written.sort(key=aliases.__contains__)  # an alias may find its content written already
    leaving = old.folders.keys() - new.folders.keys()
    _remove_folders(top, leaving)
    _respell_folders(top, leaving, new.folders)
    _make_folders(top, new.folders)
    edited += [
        path for path in written if not _replace_file(top, path, old, new.files[path], store)
    ]
    return edited


def delete_partial_files(top: Path, paths: Iterable[str]) -> None:
    """Deletes the half-written file that a kill may have left beside any of these paths."""
    for folder in {os.path.dirname(path) for path in paths}:
        with suppress(FileNotFoundError, NotADirectoryError):
            (top / folder / _PARTIAL).unlink()


def _replace_file(top: Path, path: str, old: Side, content: str | None, store: Path) -> bool:
    seen = files.signature(top / path)
    present = fingerprint(top, path)
    if present == content:
        return True
    if present != old.files[path] or (content and files.obstacle(top, path)):
        return False
    if not content:
        (top / path).unlink()
        return True
    partial = (top / path).with_name(_PARTIAL)
    try:
        _write(partial, content, store)
        if files.signature(top / path) != seen:
            return False
        if files.is_folder(top / path) and not _remove_if_only_folders(top / path):
            return False
        partial.replace(top / path)
    except OSError as error:
        error.filename = str(top / path)
        raise
    finally:
        partial.unlink(missing_ok=True)
    return True


def _write(destination: Path, content: str, store: Path) -> None:
    mode = int(content.partition(":")[0], 8)
    source = store / stored_name(content)
    destination.unlink(missing_ok=True)
    if stat.S_ISLNK(mode):
        os.symlink(source.read_bytes(), destination)
        return
    destination.touch(0o600)
    shutil.copyfile(source, destination)
    destination.chmod(stat.S_IMODE(mode))


def _remove_if_only_folders(top: Path) -> bool:
    _remove_folders(top, [prefix for prefix, _ in files.walk(top)])
    return not top.exists()


def _remove_folders(top: Path, paths: Iterable[str]) -> None:
    """Removes the folders that are empty. Like git, it spares the caller's directory."""
    for path in sorted(paths, reverse=True):
        with suppress(OSError):
            if not files.obstacle(top, path) and not os.path.samefile(top / path, "."):
                (top / path).rmdir()


def _respell_folders(top: Path, leaving: Iterable[str], wanted: Iterable[str]) -> None:
    """Gives a folder its twin's name, where other files in it have kept it from being removed."""
    twins = spelling.by_folded(leaving)
    for path in sorted(wanted):
        if names.folded(path) in twins and not files.obstacle(top, path):
            present = spelling.Disk(top).spelled(path)
            if present != path and files.is_folder(top / present):
                (top / present).rename(top / path)


def _make_folders(top: Path, modes: Mapping[str, int]) -> None:
    for path in sorted(modes):
        if not os.path.lexists(top / path) and not files.obstacle(top, path):
            (top / path).mkdir(parents=True)
            if modes[path]:
                (top / path).chmod(modes[path])


def _link_target(path: Path) -> bytes:
    return os.fsencode(os.readlink(path))
