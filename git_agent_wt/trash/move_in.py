"""Moves a worktree into the trash, in steps that can be repeated after a kill.

The folder's rename is the point of no return: before it an interrupted removal is undone, after it
finished. The caller holds the worktree's lock, and has asked the guard. It notes the removal in the record once
its own steps are done too.
"""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Sequence
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import GitError
from git_agent_wt.guard.inspection import Inspection
from git_agent_wt.state import admins, registry
from git_agent_wt.state.admins import Checkout
from git_agent_wt.state.records import Reason
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash import pins, store
from git_agent_wt.trash.store import Entry


def to_trash(
    worktree: Worktree,
    seen: Inspection,
    reason: Reason,
    ignored_work: Sequence[str],
    keep_branch: bool = False,
    formerly: Entry | None = None,
) -> Entry:
    """Moves the worktree into a new entry, and returns that. `seen` is the guard's inspection.

    With `formerly`, the entry that it has just come from, the new one takes that one's place.
    """
    repo = worktree.repo
    worktree.ensure_record()
    with_index = _may_have_staged_changes(worktree, seen)
    history = pins.gather(worktree, with_index, damaged=seen.status is None)
    entry_id = formerly.id if formerly else files.token(8)
    pinned = _name_pins(entry_id, history.to_pin)
    entry = Entry(
        id=entry_id,
        record=worktree.record._replace(intent=None),
        reason=reason,
        removed=time.time(),
        pins=list(pinned),
        head=history.head,
        head_branch=seen.status.branch if seen.status else None,
        tip=history.tip,
        reflog=history.reflog,
        had_folder=os.path.lexists(worktree.folder),
        keeps_branch=keep_branch or worktree.record.branch_stays,
        untouched=_is_untouched(worktree, seen, reason, history),
        ignored=seen.ignored,
        ignored_work=list(ignored_work),
        submodules=seen.submodules.heads,
    )
    if formerly:
        entry = entry._replace(record=formerly.record, removed=formerly.removed)
    worktree.begin_removal(entry_id)
    if not worktree.is_ours:  # ours have this lock all along
        registry.lock(worktree, worktree.admin)
    store.save(repo, entry)
    repo.git.update_refs("pin", *(f"create {ref} {oid}" for ref, oid in pinned.items()))
    pins.save_lfs_objects(worktree, entry)
    if entry.had_folder:
        _move_files(repo, entry, worktree.folder)
    _finish(worktree, entry, seen.checkouts)
    return entry


def finish_or_undo(worktree: Worktree) -> Entry | None:
    """Finishes an interrupted removal and returns its entry, or undoes it."""
    repo = worktree.repo
    entry_id = worktree.record.trash_id
    assert entry_id
    entry = store.load(repo, entry_id)
    if entry and _has_received_a_folder(repo, entry):
        _finish(worktree, entry, checkouts=None)
        return entry
    # An earlier undo may have been cut short as well.
    entry = entry or store.load(repo, entry_id, "gone")
    if entry:
        store.erase(repo, entry)
    else:
        files.delete_tree(store.folder_of(repo, entry_id))
    if not worktree.is_ours and registry.has_its_admin(worktree):
        registry.unlock(worktree.admin)
    worktree.cancel_removal()
    return None


def move_folder(source: Path, destination: Path) -> None:
    """Renames a folder, even a read-only one, or whatever stands in its place."""
    mode = source.lstat().st_mode
    if not files.is_folder(source) or os.access(source, os.W_OK):
        source.rename(destination)
        return
    # Renaming a folder rewrites its `..`, so it must be writable for that moment.
    files.make_writable(source)
    place = source
    try:
        place = source.rename(destination)
    finally:
        place.chmod(mode)


def _may_have_staged_changes(worktree: Worktree, seen: Inspection) -> bool:
    if not seen.status or any(change.staged for change in seen.status.changes):
        return True
    return files.signature(worktree.admin / "index") != seen.index


def _name_pins(entry_id: str, objects: Sequence[str]) -> dict[str, str]:
    """A ref for each object. All but the first are numbered."""
    first = f"{store.PINS}/{entry_id}"
    pinned = {first: objects[0]}
    for number, oid in enumerate(objects[1:], start=1):
        pinned[f"{first}-{number}"] = oid
    return pinned


def _is_untouched(
    worktree: Worktree, seen: Inspection, reason: Reason, history: pins.KnownToGit
) -> bool:
    if not worktree.is_ours or not {history.head, history.tip} <= {worktree.base, None}:
        return False
    if reason == "merged" and worktree.record.borrows_branch:  # its base itself has landed
        return False
    if _timeline_holds_work(worktree):
        return False
    if reason == "aborted":  # a checkout that was cut short looks edited
        return seen.submodules.untouched
    # A folder that is missing may only have been moved.
    return seen.is_untouched(worktree) and worktree.folder.exists()


def _timeline_holds_work(worktree: Worktree) -> bool:
    if not worktree.timeline_folder.exists():
        return False
    from git_agent_wt.timeline.store import Timeline

    try:
        return any(each.files for each in Timeline(worktree.repo, worktree.id).log.records())
    except AgentwtError:
        return True


def _move_files(repo: Repo, entry: Entry, folder: Path) -> None:
    try:
        move_folder(folder, entry.tree(repo))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        entry.use_fallback_folder(repo)
        move_folder(folder, entry.tree(repo))


def _has_received_a_folder(repo: Repo, entry: Entry) -> bool:
    return os.path.lexists(entry.tree(repo)) or entry.admin(repo).exists()


def _finish(worktree: Worktree, entry: Entry, checkouts: list[Checkout] | None) -> None:
    """The steps after the point of no return. `checkouts` are those that the guard saw, if any."""
    repo = worktree.repo
    with repo.lock_registry():
        # One rename both saves and unregisters it, so that git never sees half an admin folder.
        if registry.has_its_admin(worktree):
            worktree.admin.rename(entry.admin(repo))
        _delete_refs(worktree, entry, checkouts)
        registry.drop_empty_root(worktree)


def _delete_refs(worktree: Worktree, entry: Entry, checkouts: list[Checkout] | None) -> None:
    git = worktree.repo.git
    bookkeeping = f"delete {worktree.base_ref}"
    branch = []
    if entry.tip and not entry.keeps_branch and not _branch_is_in_use(worktree, entry, checkouts):
        branch.append(f"delete {worktree.ref} {entry.tip}")
    try:
        git.update_refs("remove", bookkeeping, *branch)
    except GitError:
        if git.ids(worktree.ref).get(worktree.ref) == entry.tip:
            raise
        # A branch that has moved since it was pinned holds new work, and stays.
        git.update_refs("remove", bookkeeping)


def _branch_is_in_use(worktree: Worktree, entry: Entry, checkouts: list[Checkout] | None) -> bool:
    """Whether another checkout is on the branch. `update-ref` would delete it even so."""
    # The guard's list still holds if the worktree was on its branch: git gave it to no other.
    if checkouts is None or entry.head_branch != worktree.branch:
        checkouts = admins.checkouts(worktree.repo)
        if admins.is_being_rewritten(worktree.repo, worktree.branch):
            return True
    others = [checkout for checkout in checkouts if checkout.path != worktree.folder]
    return any(checkout.branch == worktree.branch for checkout in others)
