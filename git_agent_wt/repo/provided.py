"""The record of what the tool and the set-up commands put in a worktree. While it is unchanged, it is
nobody's work."""

from __future__ import annotations

import hashlib
import os
import stat
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, stored
from git_agent_wt.repo.uncommitted import Status

_FORMAT = stored.Format(version=1)
_FILE = "agentwt/placed.json"
_HASHED_UP_TO = 1 << 20


class Provided(NamedTuple):
    source: str
    """The checkout that the copies came from, relative to the main checkout."""
    copies: list[str]
    """The files and folders that were copied."""
    fingerprints: dict[str, str]
    doubtful: list[str] | None = None
    """What the trash keeps even so: set-up failed, or someone else could have been at work there."""

    def is_unchanged(self, folder: Path, path: str) -> bool:
        return path in self.fingerprints and self.fingerprints[path] == fingerprint(folder / path)


_SCHEMA = stored.Schema(Provided)


def fingerprint(path: Path | str) -> str:
    """A small file is known by its bytes, a large one by its inode and times, and a repository by those of
    all its files but the index, which looking rewrites."""
    try:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            parts = (
                (
                    prefix,
                    entry.name,
                    entry.is_dir(follow_symlinks=False) or files.signature(entry.path),
                )
                for prefix, entries in files.walk(Path(path))
                for entry in entries
                if prefix + entry.name != ".git/index"
            )
            return f"folder:{hashlib.sha256(ascii(sorted(parts)).encode()).hexdigest()[:32]}"
        if stat.S_ISLNK(status.st_mode):
            return f"link:{os.readlink(path)}"
        if stat.S_ISREG(status.st_mode) and status.st_size <= _HASHED_UP_TO:
            return f"{status.st_mode:o}:{hashlib.sha256(Path(path).read_bytes()).hexdigest()[:32]}"
    except FileNotFoundError:
        return "absent"
    except OSError:
        pass
    return f"stat:{files.signature(path)}"


def save(admin: Path, placed: Provided) -> None:
    _FORMAT.write(admin / _FILE, placed._asdict())


def load(admin: Path) -> Provided:
    """If the file is damaged, nothing counts as placed, and so everything is kept."""
    try:
        if fields := _FORMAT.read(admin / _FILE):
            return Provided(**_SCHEMA.check(admin / _FILE, fields))
    except AgentwtError:
        pass
    return Provided(".", [], {})


def without_provided(status: Status, folder: Path, admin: Path, prefix: str = "") -> Status:
    """`prefix` leads to the submodule whose status this is."""
    if not status.paths:
        return status
    placed = load(admin)

    def is_work(path: str) -> bool:
        return not placed.is_unchanged(folder, prefix + path)

    return status._replace(
        changes=[change for change in status.changes if change.staged or is_work(change.path)],
        untracked=[path for path in status.untracked if is_work(path)],
    )
