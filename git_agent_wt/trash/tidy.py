"""Shrinks, expires and empties the trash, one locked entry at a time, and finds damaged entries."""

from __future__ import annotations

import os
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files, stored
from git_agent_wt.trash import manifest, shrink, store
from git_agent_wt.trash.store import Entry, Stage
from git_agent_wt.wording import our_command, shell

_STAGES: tuple[Stage, ...] = ("entry", "gone")

Task = Callable[[], None]
TaskFinder = Callable[[Entry, Stage], Task | None]


def tidy(repo: Repo, expire: bool, wait: bool) -> None:
    """Shrinks what is new, and finishes deletions that were cut short.

    With `expire`, it deletes what is old. Without `wait`, it leaves alone whatever another command
    wants.
    """

    def task_for(entry: Entry, stage: Stage) -> Task | None:
        is_expired = expire and entry.expires(repo) <= time.time()
        if stage == "gone":
            return partial(store.erase, repo, entry)
        if is_expired:
            return partial(_expire, repo, entry)
        if shrink.is_due(repo, entry):
            return partial(shrink.shrink, repo, entry, gives_way=not wait)
        return None

    for failure in _do_for_each(repo, task_for, wait):
        repo.reporter.tell("warning", f"the trash was not fully tidied: {failure.message}")


def empty(repo: Repo, ids: Collection[str]) -> None:
    """Deletes just these entries, and finishes deletions that were cut short."""

    def task_for(entry: Entry, stage: Stage) -> Task | None:
        if stage == "entry" and entry.id not in ids:
            return None
        return partial(store.erase, repo, entry)

    if failures := _do_for_each(repo, task_for, wait=True):
        raise failures[0]


def _expire(repo: Repo, entry: Entry) -> None:
    """Files on a disk that is away could not be deleted, and later nobody would know of them."""
    if not entry.lacks_its_files(repo) and not shrink.is_in_use(repo, entry):
        store.erase(repo, entry)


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


class EntryDamage(NamedTuple):
    """What is wrong with one entry."""

    error: AgentwtError
    comfort: str
    """What can still be had, or what is at stake."""
    fix: str
    """A shell command."""


def find_damage(repo: Repo) -> Iterator[EntryDamage]:
    """Looks at each entry, and changes nothing."""
    for entry_id in store.ids(repo):
        try:
            if damage := _damage_of(repo, entry_id):
                yield damage
        except (AgentwtError, OSError) as error:
            comfort = f"its files are in tree/, its commits under {store.PINS}/{entry_id}"
            yield EntryDamage(explain(error), comfort, _moving_out(repo, entry_id))


def _damage_of(repo: Repo, entry_id: str) -> EntryDamage | None:
    """Raises for damage that leaves nothing to do but to take the entry out of the trash."""
    entry = store.load(repo, entry_id)
    if store.is_locked(repo, entry_id) or entry_id in store.being_moved(repo):
        return None  # half-way through, a sound entry looks damaged
    if entry:
        store.require_commits(repo, entry)
        return _lost_files(repo, entry) or _bad_manifest(repo, entry) or _lost_pins(repo, entry)
    if entry := store.load(repo, entry_id, "gone"):
        return _remains(repo, entry)
    folder = store.folder_of(repo, entry_id)
    if files.names_in(folder):
        raise stored.damaged(folder, "it has no description")
    return None


def _moving_out(repo: Repo, entry_id: str) -> str:
    return shell("mv", store.folder_of(repo, entry_id), repo.home / f"trashed-{entry_id}")


def _lost_files(repo: Repo, entry: Entry) -> EntryDamage | None:
    if not entry.lacks_its_files(repo):
        return None
    error = stored.damaged(entry.folder(repo), "its files are missing")
    comfort = f"if the disk with {entry.fallback_folder(repo)} is away, only mount it"
    return EntryDamage(error, comfort, _moving_out(repo, entry.id))


def _bad_manifest(repo: Repo, entry: Entry) -> EntryDamage | None:
    """The manifest lists only files that git has too, so a restore without it loses no work."""
    try:
        manifest.read(repo, entry)
    except AgentwtError as error:
        git = ("git", "-C", repo.home / entry.record.path)
        listing = shell(*git, "ls-files", "--deleted", "-z")
        steps = (
            shell("rm", "-rf", manifest.path_of(repo, entry), entry.shrunk_marker(repo)),
            our_command("restore", entry.id),
            f"{listing} | {shell(*git, 'checkout-index', '-z', '--stdin')}",
        )
        comfort = f"the work in '{entry.record.name}' is whole, and git has its unchanged files"
        return EntryDamage(error, comfort, " && ".join(steps))
    return None


def _lost_pins(repo: Repo, entry: Entry) -> EntryDamage | None:
    try:
        store.require_pins(repo, entry)
    except AgentwtError as error:
        comfort = f"'{entry.record.name}' can be restored until git's gc takes its commits"
        return EntryDamage(error, comfort, our_command("restore", entry.id))
    return None


def _remains(repo: Repo, entry: Entry) -> EntryDamage | None:
    """What a deletion has left, which `trash` does not list."""
    left = [path for path in (entry.tree(repo), entry.admin(repo)) if os.path.lexists(path)]
    if not left:
        return None
    error = AgentwtError("io", f"trash entry {entry.id} was not fully deleted")
    comfort = "what is left may hold secrets, or need another user's rights to delete"
    return EntryDamage(error, comfort, f"{shell('rm', '-rf', *left)} && {our_command('gc')}")
