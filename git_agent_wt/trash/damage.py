"""Finds the trash entries that cannot be restored or deleted, and what mends each."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import files, stored
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import manifest, store
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import our_command, shell


class Damage(NamedTuple):
    """What is wrong with one entry."""

    error: AgentwtError
    comfort: str
    """What can still be had, or what is at stake."""
    fix: str
    """A shell command."""


def find(repo: Repo) -> Iterator[Damage]:
    """Looks at each entry, and changes nothing."""
    for entry_id in store.ids(repo):
        try:
            if damage := _damage_of(repo, entry_id):
                yield damage
        except (AgentwtError, OSError) as error:
            comfort = f"its files are in tree/, its commits under {store.PINS}/{entry_id}"
            yield Damage(explain(error), comfort, _moving_out(repo, entry_id))


def _damage_of(repo: Repo, entry_id: str) -> Damage | None:
    """Raises for damage that leaves nothing to do but to take the entry out of the trash."""
    entry = store.load(repo, entry_id)
    if store.is_locked(repo, entry_id) or entry_id in store.being_moved(repo):
        return None  # half-way through, a sound entry looks damaged
    if entry:
        store.require_commits(repo, entry)
        return _lost_files(repo, entry) or _bad_manifest(repo, entry) or _lost_pins(repo, entry)
    if entry := store.load(repo, entry_id, "receipt") or store.load(repo, entry_id, "gone"):
        return _remains(repo, entry)
    folder = store.folder_of(repo, entry_id)
    if files.names_in(folder):
        raise stored.damaged(folder, "it has no description")
    return None


def _moving_out(repo: Repo, entry_id: str) -> str:
    return shell("mv", store.folder_of(repo, entry_id), repo.home / f"trashed-{entry_id}")


def _lost_files(repo: Repo, entry: Entry) -> Damage | None:
    if not entry.lacks_its_files(repo):
        return None
    error = stored.damaged(entry.folder(repo), "its files are missing")
    comfort = f"if the disk with {entry.fallback_folder(repo)} is away, only mount it"
    return Damage(error, comfort, _moving_out(repo, entry.id))


def _bad_manifest(repo: Repo, entry: Entry) -> Damage | None:
    """The manifest lists only files that git has too, so a restore without it loses no work."""
    try:
        manifest.read(repo, entry)
    except AgentwtError as error:
        git = ("git", "-C", repo.home / entry.stored.path)
        listing = shell(*git, "ls-files", "--deleted", "-z")
        steps = (
            shell("rm", "-rf", manifest.path_of(repo, entry), entry.shrunk_marker(repo)),
            our_command("restore", entry.id),
            f"{listing} | {shell(*git, 'checkout-index', '-z', '--stdin')}",
        )
        comfort = f"the work in '{entry.stored.name}' is whole, and git has its unchanged files"
        return Damage(error, comfort, " && ".join(steps))
    return None


def _lost_pins(repo: Repo, entry: Entry) -> Damage | None:
    try:
        store.require_pins(repo, entry)
    except AgentwtError as error:
        comfort = f"'{entry.stored.name}' can be restored until git's gc takes its commits"
        return Damage(error, comfort, our_command("restore", entry.id))
    return None


def _remains(repo: Repo, entry: Entry) -> Damage | None:
    """What a deletion has left, which `trash` does not list."""
    left = [path for path in (entry.tree(repo), entry.admin(repo)) if os.path.lexists(path)]
    if not left:
        return None
    error = AgentwtError("io", f"trash entry {entry.id} was not fully deleted")
    comfort = "what is left may hold secrets, or need another user's rights to delete"
    return Damage(error, comfort, f"{shell('rm', '-rf', *left)} && {our_command('gc')}")
