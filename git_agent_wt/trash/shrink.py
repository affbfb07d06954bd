"""Shrinks a trash entry by deleting its caches and the plain files that equal their blobs."""

from __future__ import annotations

import os
from collections.abc import Callable, Container
from contextlib import suppress
from itertools import count
from pathlib import Path

from git_agent_wt.guard import processes
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.trash import manifest, redundancy, store
from git_agent_wt.trash.inventory import Inventory
from git_agent_wt.trash.manifest import ManifestRow
from git_agent_wt.trash.store import Entry

_FILES_BETWEEN_LOOKS = 64


class _GiveWay(Exception):
    """Another command waits for the entry."""


def is_due(repo: Repo, entry: Entry) -> bool:
    """Whether the entry has yet to be shrunk."""
    return not entry.shrunk_marker(repo).exists()


def is_in_use(repo: Repo, entry: Entry) -> bool:
    """Whether something is mounted among the entry's files, or a process uses them."""
    tree = entry.tree(repo)
    return bool(files.mounts_within(tree) or processes.using(tree))


def shrink(repo: Repo, entry: Entry, gives_way: bool) -> None:
    """Shrinks or drops the entry, whose lock the caller holds. It can be cut short and repeated.

    With `gives_way` it stops as soon as someone waits for the entry, so that undoing a removal
    never queues behind it.
    """
    files_seen = count()

    def give_way_if_wanted() -> None:
        is_time_to_look = next(files_seen) % _FILES_BETWEEN_LOOKS == 0
        if gives_way and is_time_to_look and store.is_wanted(repo, entry.id):
            raise _GiveWay

    with suppress(_GiveWay):
        _shrink(repo, entry, give_way_if_wanted)


def _shrink(repo: Repo, entry: Entry, before_each_file: Callable[[], None]) -> None:
    if is_in_use(repo, entry) or entry.lacks_its_files(repo):
        return
    store.require_pins(repo, entry)  # without them, git's gc may take the blobs
    earlier_rows = manifest.read(repo, entry)
    inventory = Inventory(repo, entry, before_each_file)
    # That took a while, and someone may have come in meanwhile.
    if is_in_use(repo, entry):
        return
    if entry.untouched and not earlier_rows and redundancy.is_redundant(inventory):
        store.erase(repo, entry)
        return
    new_rows = list(inventory.manifest_rows())
    # An earlier row knows a folder's mode and time from before shrinking changed them.
    rows = {row.path: row for row in (*new_rows, *earlier_rows)}
    manifest.write(repo, entry, rows.values())
    _delete_replaceable(inventory, set(new_rows).intersection(rows.values()), before_each_file)
    entry.shrunk_marker(repo).touch()


def _delete_replaceable(
    inventory: Inventory, replaceable: Container[ManifestRow], before_each_file: Callable[[], None]
) -> None:
    """Deletes the files that have one of these rows, the caches, and the emptied folders."""
    tree = inventory.tree
    folders = sorted(row.path for row in inventory.folders)
    for folder in folders:
        with suppress(OSError):
            files.make_writable(tree / folder)
    for file in inventory.proven:
        before_each_file()
        full_path = f"{tree}/{file.row.path}"
        if file.row in replaceable and files.signature(full_path) == file.signature:
            with suppress(PermissionError):
                os.unlink(full_path)
    for cache in inventory.caches:
        with suppress(PermissionError):
            files.delete_tree(tree / cache)
    for folder in reversed(folders):
        _remove_if_plain_and_empty(tree / folder)


def _remove_if_plain_and_empty(folder: Path) -> None:
    """A folder that is made again gets the owner and attributes of the one above it."""
    with suppress(OSError):
        if manifest.traits_of(folder) == manifest.traits_of(folder.parent):
            folder.rmdir()
