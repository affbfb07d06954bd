"""`trash` and `restore`: what can be brought back, bringing it back, and deleting it for good."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.history import journal
from git_agent_wt.state import forgetting, records, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import report
from git_agent_wt.status.report import moment
from git_agent_wt.trash import store, tidy
from git_agent_wt.verbs.cleaning import RestoreRequest
from git_agent_wt.wording import Hint
from git_agent_wt.worktrees import locking, select


@dataclass(frozen=True)
class TrashEntry:
    """A removed worktree, as callers see it."""

    id: str
    name: str
    reason: str
    removed: datetime
    expires: datetime
    bytes: int


def entries(repo: Repo) -> list[TrashEntry]:
    """What can be restored, newest first. Warns of each damaged entry."""
    errors: dict[str, AgentwtError] = {}
    moving = store.being_moved(repo)
    found = store.load_all(repo, errors=errors)
    for error in errors.values():
        repo.reporter.tell("warning", error.message)
    return [
        TrashEntry(
            id=entry.id,
            name=entry.record.name,
            reason=entry.reason,
            removed=moment(entry.removed),
            expires=moment(entry.expires(repo)),
            bytes=store.size(repo, entry),
        )
        for entry in found
        if entry.id not in moving
    ]


def empty(repo: Repo, shown: Iterable[TrashEntry], with_journal: bool) -> None:
    """Deletes for good the entries that the user was shown, and none that has come since.

    The journal holds earlier versions of files, and refers to these entries, so it may go too.
    """
    try:
        tidy.empty(repo, {entry.id for entry in shown})
    finally:
        if with_journal:
            journal.expire(repo, everything=True)
        forgetting.forget(repo, time.time(), spares_waiting=True)
        repo.database.save_copy()  # the old one remembers


def restore(repo: Repo, request: RestoreRequest) -> report.Worktree:
    """Brings a worktree back from the trash, or rebuilds one whose folder is missing."""
    from git_agent_wt.worktrees import bring_back

    live = _outside_the_trash(repo, request.name)
    if live and request.new_name is None and _is_missing(live):
        with locking.held(live) as missing:
            return _made_ready(missing)
    if not (entry := _entry_for(repo, request.name)):
        _warn_of_damage(repo)
        raise _not_removed(live) if live else _not_in_trash(request.name)
    name = entry.record.name if request.new_name is None else request.new_name
    if request.new_name is not None:
        names.check(name)
    with locking.name(repo, records.key_of(entry.record.id, name)):
        if not (worktree := bring_back.from_trash(repo, entry.id, name, request.owner)):
            raise _not_in_trash(request.name)
        return _made_ready(worktree)


def _entry_for(repo: Repo, word: str) -> store.Entry | None:
    """An entry is found by its id even if it has no row, as when it was copied in."""
    if word in store.ids(repo):
        return store.load(repo, word)
    worktree = select.trashed(repo, word)
    return store.entry_of(worktree) if worktree else None


def _outside_the_trash(repo: Repo, word: str) -> Worktree | None:
    """The listed worktree that the word means, or one that plain git has removed."""
    listed = None
    with suppress(AgentwtError):
        listed = select.one(repo, word)
    if _is_missing(listed) or select.trashed(repo, word):
        return listed
    vanished = select.vanished(repo, word)
    if _is_missing(vanished):  # the listed one has only taken its name
        return vanished
    return listed or vanished


def _is_missing(worktree: Worktree | None) -> bool:
    return worktree is not None and registry.link_state(worktree) == "missing"


def _made_ready(worktree: Worktree) -> report.Worktree:
    from git_agent_wt.status import describe
    from git_agent_wt.worktrees import bring_back

    if failure := bring_back.make_ready(worktree):
        worktree.repo.reporter.tell("warning", failure.message)
    return describe.describe(worktree)


def _warn_of_damage(repo: Repo) -> None:
    """Warns of damaged entries: one may be the worktree that was asked for."""
    errors: dict[str, AgentwtError] = {}
    store.load_all(repo, errors=errors)
    for error in errors.values():
        repo.reporter.tell("warning", Hint(error.message, "doctor", gap="; see "))


def _not_in_trash(name: str) -> AgentwtError:
    return AgentwtError(
        "not-found",
        f"there is no '{name}' in the trash, which does not keep a worktree that held nothing",
        Hint("see what there is", "trash"),
    )


def _not_removed(live: Worktree) -> AgentwtError:
    message = f"worktree '{live.name}' is not in the trash"
    if not _is_missing(live):
        return AgentwtError("not-found", f"{message}: it is at {live.folder}")
    return AgentwtError(
        "not-found",
        f"{message}, and can be rebuilt only under its own name",
        Hint("rebuild it", "restore", [live.name]),
    )
