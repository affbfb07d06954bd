"""`trash`: what can be restored, and emptying, shrinking and expiring it."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from datetime import datetime

from git_agent_wt.actions.status import moment
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import files
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import shrink, store
from git_agent_wt.trash.store import Entry, Stage

_STAGES: tuple[Stage, ...] = ("entry", "receipt", "gone")


@dataclass(frozen=True)
class TrashEntry:
    id: str
    name: str
    reason: str
    removed: datetime
    expires: datetime
    bytes: int


def entries(repo: Repo) -> list[TrashEntry]:
    errors: dict[str, AgentwtError] = {}
    moving = store.in_transit(repo)
    found = [entry for entry in store.load_all(repo, errors=errors) if entry.id not in moving]
    for error in errors.values():
        repo.reporter.tell("warning", error.message)
    return [
        TrashEntry(
            each.id,
            each.worktree.name,
            each.reason,
            moment(each.removed),
            moment(each.expires(repo)),
            store.size(repo, each),
        )
        for each in found
    ]


def empty(repo: Repo, ids: Collection[str]) -> None:
    """Deletes just the entries that the user was shown, and the logs of runs that made nothing."""
    failures = _each(
        repo,
        lambda entry, stage: stage != "entry" or entry.id in ids,
        lambda entry, _: store.delete(repo, entry),
    )
    if failures:
        raise failures[0]


def tidy(repo: Repo, expire: bool, wait: bool) -> None:
    """Shrinks what is new, finishes deletions that were cut short, and with `expire` deletes what is old."""

    def is_expired(entry: Entry) -> bool:
        return expire and entry.expires(repo) <= time.time()

    def is_due(entry: Entry, stage: Stage) -> bool:
        if stage == "entry":
            return is_expired(entry) or shrink.is_due(repo, entry)
        return stage == "gone" or is_expired(entry) or len(files.names_in(entry.folder(repo))) > 2

    def act(entry: Entry, stage: Stage) -> None:
        if stage != "entry":
            store.delete(repo, entry, leave_receipt=stage == "receipt" and not is_expired(entry))
        elif not is_expired(entry):
            shrink.shrink(repo, entry, gives_way=not wait)
        elif not shrink.is_held(repo, entry):
            store.delete(repo, entry)

    for failure in _each(repo, is_due, act, wait):
        repo.reporter.tell("warning", f"the trash was not fully tidied: {failure.message}")


def _each(
    repo: Repo,
    is_due: Callable[[Entry, Stage], bool],
    act: Callable[[Entry, Stage], None],
    wait: bool = True,
) -> list[AgentwtError]:
    def due(entry_id: str) -> tuple[Entry, Stage] | None:
        for stage in _STAGES:
            if entry := store.load(repo, entry_id, stage):
                return (entry, stage) if is_due(entry, stage) else None
        return None

    failures = []
    for entry_id in store.ids(repo):
        try:
            if not files.names_in(
                store.folder_of(repo, entry_id)
            ) and entry_id not in store.in_transit(repo):
                files.remove_if_empty(store.folder_of(repo, entry_id))
            if due(entry_id) and (
                lock := store.lock(repo, entry_id) if wait else store.try_lock(repo, entry_id)
            ):
                with lock, repo.reporter.progress("tidying the trash"):
                    if entry_id not in store.in_transit(repo) and (work := due(entry_id)):
                        act(*work)
        except (AgentwtError, OSError) as error:
            failures.append(explain(error))
    return failures
