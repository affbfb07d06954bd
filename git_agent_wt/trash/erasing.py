"""Deletes a trash entry for good, in steps that can be repeated after a kill."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state import records
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash.store import LOG_OF_A_RECEIPT, Entry, Stage, description_of


def erase(repo: Repo, entry: Entry, leave_receipt: bool = False) -> None:
    """Deletes the entry for good, or with `leave_receipt` all but its description and log.

    The caller holds the entry's lock. Running it again finishes a deletion that was cut short.
    """
    folder = entry.folder(repo)
    tree = entry.tree(repo)
    if mounts := files.mounts_within(tree):
        message = f"trash entry {entry.id} was not deleted: something is mounted at {mounts[0]}"
        raise AgentwtError("io", message)
    description = _rename_description(repo, entry.id, "receipt" if leave_receipt else "gone")
    repo.git.update_refs("empty the trash", *(f"delete {pin}" for pin in entry.pins))
    _delete_timeline(Worktree(repo, entry.stored))
    if leave_receipt and entry.log(repo).exists():
        entry.log(repo).rename(folder / LOG_OF_A_RECEIPT)
    if tree.parent != folder:
        _delete_fallback_folder(tree)
    if leave_receipt:
        _delete_all_but(folder, description.name, LOG_OF_A_RECEIPT)
    else:
        # The description goes last: while it is there, a later run finds the entry to finish.
        _delete_all_but(folder, description.name)
        files.delete_tree(folder)


def _delete_timeline(worktree: Worktree) -> None:
    """Deletes it along with the entry, unless that goes because its worktree is back."""
    repo, worktree_id = worktree.repo, worktree.id
    if not worktree.timeline_folder.exists():
        return
    if not worktree.is_ours and records.file_of(repo, worktree.key).exists():
        return
    # The admin folder speaks for a worktree whose record is damaged.
    has_admin_folder = (repo.common / "worktrees" / worktree_id).exists()
    if has_admin_folder or any(each.id == worktree_id for each in Worktree.load_all(repo)):
        return
    from git_agent_wt.timeline.store import Timeline

    Timeline(repo, worktree_id).delete()


def _rename_description(repo: Repo, entry_id: str, stage: Stage) -> Path:
    """Moves the entry on to a later stage, and returns its description's new path."""
    renamed = description_of(repo, entry_id, stage)
    for earlier in (
        description_of(repo, entry_id, "entry"),
        description_of(repo, entry_id, "receipt"),
    ):
        if earlier.exists():
            earlier.rename(renamed)
    return renamed


def _delete_fallback_folder(tree: Path) -> None:
    # The files go before the note of their owner, without which they would not be found again.
    _delete_all_that_can_go(tree)
    files.delete_tree(tree.parent)
    files.remove_if_empty(tree.parent.parent)


def _delete_all_but(folder: Path, *kept: str) -> None:
    # The files go first, so that nothing else can keep them from going.
    for name in sorted(files.names_in(folder), key=lambda name: name != "tree"):
        if name not in kept:
            _delete_all_that_can_go(folder / name)


def _delete_all_that_can_go(path: Path) -> None:
    """Raises if something stays, but only after the rest has gone: it may hold secrets."""
    try:
        files.delete_tree(path)
    except OSError:
        # This goes on after a failure, and reaches paths that are too long to be named.
        with suppress(RecursionError):
            shutil.rmtree(path, ignore_errors=True)
        files.delete_tree(path)
