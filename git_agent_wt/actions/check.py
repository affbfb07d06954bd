"""`check`: the guard's findings for any linked worktree, ours or not."""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.actions import session
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import inspection
from git_agent_wt.guard.findings import Finding
from git_agent_wt.repo import files, records, registry
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo


def check(repo: Repo, name_or_path: str | None, owner: str | None) -> tuple[str, list[Finding]]:
    """The worktree's name, and what removing it would put at risk."""
    try:
        record = session.find(repo, name_or_path)
    except AgentwtError as error:
        if error.code not in ("not-found", "usage") or not (
            other := _hand_made(repo, name_or_path or ".")
        ):
            raise
        record = other
    return record.name, inspection.inspect(repo, record, inspection.Caller(owner)).findings


def place_of(name_or_path: str | None) -> Path | None:
    """A path names its own repository, wherever the caller is."""
    is_path = name_or_path and name_or_path.startswith(("/", "."))
    return Path(name_or_path) if name_or_path and is_path and os.path.isdir(name_or_path) else None


def _hand_made(repo: Repo, path: str) -> Record | None:
    """A stand-in record. With no base, every commit on no other branch counts."""
    place = os.path.realpath(repo.cwd / path)
    around = {
        folder: admin
        for admin in registry.admins(repo)
        if (folder := registry.registered_folder(admin)) and files.is_within(place, folder)
    }
    if not around:
        return None
    folder = max(around)
    branch = next(
        (each.branch for each in registry.checkouts(repo) if each.path.resolve() == folder), None
    )
    return Record(
        around[folder].name, folder.name, records.stored_path(repo, folder), branch or "", "", 0, 0
    )
