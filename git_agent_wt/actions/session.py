"""The start and end of every call: find the repository, mend what was cut short, and leave the chores
to a background process."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from git_agent_wt.actions import background, recovery
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, names, records
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.reporter import Reporter
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import our_command, some


@contextmanager
def opened(place: Path | None, reporter: Reporter) -> Iterator[Repo]:
    repo = Repo(place, reporter)
    try:
        recovery.recover(repo)
        yield repo
    finally:
        background.start_chores(repo)


@contextmanager
def locked(repo: Repo, name: str) -> Iterator[Record | None]:
    """Holds a name's lock, and gives its record as it now is."""
    with records.lock(repo, name):
        yield recovery.heal(repo, name)


@contextmanager
def holding(repo: Repo, record: Record) -> Iterator[Record]:
    """Like `locked`, for a worktree that must still be there."""
    with locked(repo, record.name) as current:
        if not current or current.id != record.id:
            raise not_found(repo, record.name)
        yield current


def named(repo: Repo, name: str) -> Record | None:
    if names.ref_problem(name) or len(os.fsencode(name)) > 240:
        return None
    same = (
        each
        for each in records.folder_names(repo)
        if names.composed(each) == names.composed(names.folder(name))
    )
    record = records.load(repo, name) or records.load(repo, next(same, name))
    # The folder's name stands for `a/b`, but `a/b` never stands for a worktree called `a+b`.
    return record if record and record.name.count("/") >= name.count("/") else None


def find(repo: Repo, name_or_path: str | None) -> Record:
    """A worktree by its name, by a path in it, or with neither the one that the caller is in."""
    if name_or_path and (record := named(repo, name_or_path)):
        return record
    if record := _containing(repo, name_or_path):
        return record
    if name_or_path is None:
        raise AgentwtError(
            "usage",
            "no worktree was named, and you are not in one",
            f"see them: {our_command('list')}",
        )
    raise not_found(repo, name_or_path)


def _containing(repo: Repo, given: str | None) -> Record | None:
    if given == "" or "\0" in (given or ""):
        return None
    place = repo.cwd / (given or ".")
    spellings = {os.path.realpath(place), os.path.join(os.path.realpath(place.parent), place.name)}
    # A bare word is a misspelt name, even if the worktree we stand in has a folder called that.
    is_path = given is None or given in (".", "..") or ("/" in given and os.path.lexists(place))
    for record in records.load_all(repo):
        folder = str(record.folder(repo))
        if folder in spellings or (is_path and files.is_within(os.path.realpath(place), folder)):
            return record
    return None


def not_found(repo: Repo, name: str) -> AgentwtError:
    from git_agent_wt.trash import store

    if (entry := store.find(repo, name)) and not store.is_empty(entry):
        return AgentwtError(
            "not-found",
            f"worktree '{name}' was removed",
            f"bring it back: {our_command('restore', name)}",
        )
    return AgentwtError(
        "not-found", f"there is no worktree '{name}'", f"see them: {our_command('list')}"
    )


def no_group(repo: Repo, group: str) -> AgentwtError:
    groups = sorted({record.group for record in records.load_all(repo) if record.group})
    hints = [f"the groups are {some(groups, 10)}"] if groups else []
    return AgentwtError("not-found", f"there is no worktree in group '{group}'", *hints)


def update(repo: Repo, record: Record, **fields: object) -> None:
    """Notes facts that are no loss if they cannot be written, and restarts the idle clock."""
    with suppress(AgentwtError, OSError):
        if lock := records.try_lock(repo, record.name, timeout=2 if fields else 0):
            with lock:
                if (current := records.load(repo, record.name)) and current.id == record.id:
                    records.save(
                        repo, Record(**{**current._asdict(), "used": time.time(), **fields})
                    )
