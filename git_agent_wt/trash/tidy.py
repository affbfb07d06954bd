"""Shrinks, expires and empties the trash, one locked entry at a time."""

from __future__ import annotations

import time
from collections.abc import Callable, Collection
from functools import partial

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import files
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import erasing, shrink, store
from git_agent_wt.trash.store import Entry, Stage

_STAGES: tuple[Stage, ...] = ("entry", "receipt", "gone")
_FILES_OF_A_RECEIPT = 2  # its description and the log

Task = Callable[[], None]
TaskFinder = Callable[[Entry, Stage], Task | None]


def tidy(repo: Repo, expire: bool, wait: bool) -> None:
    """Shrinks what is new, and finishes deletions that were cut short.

    With `expire`, it deletes what is old. Without `wait`, it leaves alone whatever another command
    wants.
    """

    def task_for(entry: Entry, stage: Stage) -> Task | None:
        is_expired = expire and entry.expires(repo) <= time.time()
        if stage != "entry":
            return _task_for_remains(repo, entry, stage, is_expired)
        if is_expired:
            return partial(_expire, repo, entry)
        if shrink.is_due(repo, entry):
            return partial(shrink.shrink, repo, entry, gives_way=not wait)
        return None

    for failure in _do_for_each(repo, task_for, wait):
        repo.reporter.tell("warning", f"the trash was not fully tidied: {failure.message}")


def empty(repo: Repo, ids: Collection[str]) -> None:
    """Deletes just these entries, and the logs of runs that made nothing."""

    def task_for(entry: Entry, stage: Stage) -> Task | None:
        if stage == "entry" and entry.id not in ids:
            return None
        return partial(erasing.erase, repo, entry)

    if failures := _do_for_each(repo, task_for, wait=True):
        raise failures[0]


def _task_for_remains(repo: Repo, entry: Entry, stage: Stage, is_expired: bool) -> Task | None:
    """What is left to do for an entry that can no longer be restored."""
    if stage == "gone" or is_expired:
        return partial(erasing.erase, repo, entry)
    if len(files.names_in(entry.folder(repo))) > _FILES_OF_A_RECEIPT:
        return partial(erasing.erase, repo, entry, leave_receipt=True)
    return None


def _expire(repo: Repo, entry: Entry) -> None:
    """Files on a disk that is away could not be deleted, and later nobody would know of them."""
    if not entry.lacks_its_files(repo) and not shrink.is_in_use(repo, entry):
        erasing.erase(repo, entry)


def _do_for_each(repo: Repo, task_for: TaskFinder, wait: bool) -> list[AgentwtError]:
    """Does each entry's task, and returns the failures. One failure stops no other task."""
    failures = []
    for entry_id in store.ids(repo):
        try:
            _do_for_one(repo, entry_id, task_for, wait)
        except (AgentwtError, OSError) as error:
            failures.append(explain(error))
    return failures


def _do_for_one(repo: Repo, entry_id: str, task_for: TaskFinder, wait: bool) -> None:
    folder = store.folder_of(repo, entry_id)
    if not files.names_in(folder) and entry_id not in store.being_moved(repo):
        files.remove_if_empty(folder)
    if not _task(repo, entry_id, task_for):
        return
    lock = store.lock(repo, entry_id) if wait else store.try_lock(repo, entry_id)
    if not lock:
        return
    with lock, repo.reporter.progress("tidying the trash"):
        if entry_id in store.being_moved(repo):
            return
        # The entry may have changed while we waited for its lock.
        if task := _task(repo, entry_id, task_for):
            task()


def _task(repo: Repo, entry_id: str, task_for: TaskFinder) -> Task | None:
    for stage in _STAGES:
        if entry := store.load(repo, entry_id, stage):
            return task_for(entry, stage)
    return None
