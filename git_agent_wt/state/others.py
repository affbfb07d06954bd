"""Worktrees that plain git or another tool made. Git's own files say what they are.

Looking at one writes nothing. It gets a stored record with the first command that has something to
note, such as a snapshot or a removal.
"""

from __future__ import annotations

import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state import admins, records, tables
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files

_ID_FILE = "agentwt/id"


class ExternalWorktree(NamedTuple):
    """A worktree that the tool did not make, as far as it can be known without asking git."""

    id: str
    name: str
    admin: Path
    folder: Path
    branch: str | None
    created: float


def find(repo: Repo) -> list[ExternalWorktree]:
    """All the worktrees that the tool did not make, oldest first."""
    listed = admins.listed(repo)  # before the rows, since a row is older than its admin folder
    ours = tables.live(repo.database) if listed else []
    our_ids = {record.id for record in ours}
    found = []
    for admin in listed:
        with suppress(OSError):  # git is just making or removing it
            folder = None if admin.name in our_ids else admins.registered_folder(admin)
            is_being_made = (
                folder and folder.name == admin.name and admin.name.startswith("agentwt-")
            )
            if folder and not is_being_made:
                found.append(_external(repo, admin, folder))
    our_names = {names.folder(record.name) for record in ours}
    return sorted(_told_apart(found, our_names), key=lambda each: each.created)


def _external(repo: Repo, admin: Path, folder: Path) -> ExternalWorktree:
    """Reads an external worktree. Git reuses an admin folder's name, so the id also has the time it was made."""
    made = (admin / "commondir").stat()
    stamp = f"{zlib.crc32(b'%d' % made.st_mtime_ns):08x}{made.st_ino % 0x10000:04x}"
    worktree_id = files.read_line(admin / _ID_FILE) or ""
    if not records.is_other_id(worktree_id):
        worktree_id = f"{admin.name}.{stamp}"
    branch = admins.branch_at(repo, admin)
    return ExternalWorktree(
        worktree_id, branch or folder.name, admin, folder, branch, made.st_mtime
    )


def _told_apart(found: Sequence[ExternalWorktree], our_names: set[str]) -> list[ExternalWorktree]:
    """The worktrees, each called by its path where its branch or its folder's name would not do."""
    uses = Counter([*our_names, *(names.folder(each.name) for each in found)])
    return [
        each._replace(name=str(each.folder))
        if uses[names.folder(each.name)] > 1 or each.name.startswith("-")
        else each
        for each in found
    ]


def records_of(repo: Repo, externals: Sequence[ExternalWorktree]) -> list[Record]:
    """Each one's stored record or a new one, with what git says of it now."""
    if not externals:
        return []
    heads = [f"worktrees/{each.admin.name}/HEAD" for each in externals]
    default = f"refs/heads/{repo.default_branch}"
    commits = repo.git.ids(default, *heads)
    return [
        _record_of(repo, each, commits.get(head) or commits.get(default, ""))
        for each, head in zip(externals, heads, strict=True)
    ]


def _record_of(repo: Repo, seen: ExternalWorktree, head: str) -> Record:
    record = _stored(repo, seen.id)
    record = record or Record(seen.id, "", "", "", head, seen.created, seen.created)
    return record._replace(
        name=seen.name,
        path=records.stored_path(repo, seen.folder),
        branch=seen.branch or "",
        borrows_branch=True,
        admin=seen.admin.name,
        target=None if seen.branch == repo.default_branch else repo.default_branch,
    )


def _stored(repo: Repo, worktree_id: str) -> Record | None:
    record = tables.with_id(repo.database, worktree_id)
    return record if record and not record.removal else None


def read(repo: Repo, key: str) -> Record | None:
    """The record with that key. If git has forgotten the worktree, only a timeline keeps it."""
    worktree_id = records.other_id(key) or ""
    record = _stored(repo, worktree_id)
    if record and record.intent:  # its admin folder may be in the trash
        return record
    if seen := [each for each in find(repo) if each.id == worktree_id]:
        return records_of(repo, seen)[0]
    if record and (repo.timelines / worktree_id).exists():
        return record._replace(admin=worktree_id)  # the earlier name may be another's by now
    return None


def vanished(repo: Repo) -> list[Record]:
    """The stored records of external worktrees that git no longer has, the latest first."""
    present = {each.id for each in find(repo)}
    stored = tables.live(repo.database, is_ours=False)
    return [each for each in reversed(stored) if not each.intent and each.id not in present]


def id_at(repo: Repo, git_dir: Path) -> str | None:
    """The id of the worktree, ours or not, that has this git dir. None for the main checkout."""
    if git_dir == repo.common:
        return None
    return next((each.id for each in find(repo) if each.admin == git_dir), git_dir.name)


def mark(admin: Path, worktree_id: str) -> None:
    """Writes the worktree's id into its admin folder, whose name and times may change."""
    files.write_atomically(admin / _ID_FILE, f"{worktree_id}\n")


def is_marked(admin: Path, worktree_id: str) -> bool:
    """Whether the admin folder still belongs to that worktree."""
    return files.read_line(admin / _ID_FILE) == worktree_id


def prepared(repo: Repo, key: str) -> Record | None:
    """Reads a record that is about to change. The first time, it pins the base and marks the admin folder."""
    record = read(repo, key)
    if record and not record.base:
        raise AgentwtError("no-commit", f"worktree '{record.name}' has no commit")
    if record and not _stored(repo, record.id):
        repo.git.update_refs("note", f"update {record.base_ref} {record.base}")
        mark(repo.common / "worktrees" / str(record.admin), record.id)
    return record


def with_facts_of_git(stored: Record | None, seen: Record) -> Record:
    """The stored record, which may be newer than `seen`, with what git said of the worktree then."""
    if not stored:
        return seen
    return stored._replace(
        name=seen.name, path=seen.path, branch=seen.branch, admin=seen.admin, target=seen.target
    )
