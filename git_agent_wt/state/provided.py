"""The record of what the tool and the set-up commands put in a worktree.

While such a file is unchanged, it is nobody's work.
"""

from __future__ import annotations

import hashlib
import os
import stat
from contextlib import suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.uncommitted import Change, Status
from git_agent_wt.state import known_caches
from git_agent_wt.system import files, stored

_FORMAT = stored.Format(version=1)
_FILE = "agentwt/placed.json"
_HASHED_UP_TO = 1 << 20


class Provided(stored.Value, frozen=True, rename={"maybe_work": "doubtful"}):
    """The files that one worktree was given, each with its fingerprint at that time."""

    source: str
    """The checkout that the copies came from, relative to the main checkout."""
    copies: list[str]
    """The files and folders that were copied."""
    fingerprints: dict[str, str]
    maybe_work: list[str] | None = None
    """What the trash keeps even so: set-up failed, or someone could have been at work there."""
    edited_blobs: dict[str, str] | None = None
    """For each tracked file that set-up edited, the version that it edited."""

    def is_unchanged(self, folder: Path, path: str) -> bool:
        """Whether the path was provided, and is still as it was then."""
        return path in self.fingerprints and self.fingerprints[path] == fingerprint(folder / path)


def fingerprint(path: Path | str) -> str:
    """A text that changes when the file, link or folder does.

    A small file is known by its bytes, and a large or unreadable one by its inode and times.
    """
    try:
        status = os.lstat(path)
        if stat.S_ISDIR(status.st_mode):
            return f"folder:{_folder_digest(Path(path))}"
        if stat.S_ISLNK(status.st_mode):
            return f"link:{os.readlink(path)}"
        if stat.S_ISREG(status.st_mode) and status.st_size <= _HASHED_UP_TO:
            return f"{status.st_mode:o}:{_digest(Path(path).read_bytes())}"
    except FileNotFoundError:
        return "absent"
    except OSError:
        pass
    return f"stat:{files.signature(path)}"


def _folder_digest(folder: Path) -> str:
    """Covers every file's inode and times, except a repository's index, which a status rewrites."""
    parts = []
    for prefix, entries in files.walk(folder):
        for entry in entries:
            if prefix + entry.name != ".git/index":
                state = entry.is_dir(follow_symlinks=False) or files.signature(entry.path)
                parts.append((prefix, entry.name, state))
    return _digest(ascii(sorted(parts)).encode())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def save(admin: Path, provided: Provided) -> None:
    """Replaces the record in the worktree's admin folder."""
    _FORMAT.save(admin / _FILE, provided)


def load(admin: Path) -> Provided:
    """Reads the record. If it is damaged, nothing counts as provided, so everything is kept."""
    with suppress(AgentwtError):
        provided = _FORMAT.load(admin / _FILE, Provided)
        if provided and stored.are_arguments(provided.source):
            return provided
    return Provided(".", [], {})


def without_provided(status: Status, folder: Path, admin: Path, prefix: str = "") -> Status:
    """The status without the provided files that are unchanged and not staged, nor untracked caches.

    `prefix` leads to the submodule whose status this is.
    """
    if not status.paths:
        return status
    provided = load(admin)
    caches = set() if prefix else _untracked_caches(status, folder, admin)

    def is_work(path: str) -> bool:
        is_in_a_cache = bool(caches) and not caches.isdisjoint(files.ancestors(path.rstrip("/")))
        return not is_in_a_cache and not provided.is_unchanged(folder, prefix + path)

    def is_edit(change: Change) -> bool:
        # Once another version is committed, going back to set-up's is an edit like any other.
        edited = (provided.edited_blobs or {}).get(prefix + change.path, change.blob)
        return change.staged or edited != change.blob or is_work(change.path)

    return status._replace(
        changes=[change for change in status.changes if is_edit(change)],
        untracked=[path for path in status.untracked if is_work(path)],
    )


def _untracked_caches(status: Status, folder: Path, admin: Path) -> set[str]:
    """The well-known caches that no rule ignores, and of which git has no file."""
    parents = {os.path.dirname(path) for path in status.untracked}
    folders = {each for path in parents for each in files.ancestors(f"{path}/file") if each}
    staged = {each for change in status.changes for each in files.ancestors(change.path)}
    git = Git.at(folder, admin, folder)
    return {
        path
        for path in folders - staged
        if known_caches.is_one(folder / path)
        and not known_caches.is_a_sample(path)
        and not trees.id_at(git, str(status.head), path)
    }
