"""`trash`: what can be restored, and emptying it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from git_agent_wt.errors import AgentwtError
from git_agent_wt.history import journal
from git_agent_wt.state.repository import Repo
from git_agent_wt.status.report import moment
from git_agent_wt.trash import store, tidy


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
            name=entry.stored.name,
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
