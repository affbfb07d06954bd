"""Moves a worktree into the trash, in steps that can be repeated after a kill.

The folder's rename is the point of no return: before it an interrupted removal is undone, after it
finished. The caller holds the worktree's lock, and has asked the guard.
"""

from __future__ import annotations

import errno
import os
import time
from collections.abc import Sequence
from pathlib import Path

from git_agent_wt.guard.inspection import Inspection
from git_agent_wt.repo import files, registry
from git_agent_wt.repo.git import GitError
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.trash import pins, store
from git_agent_wt.trash.store import Entry, Reason


def to_trash(
    worktree: Worktree,
    seen: Inspection,
    reason: Reason,
    precious: Sequence[str],
    keep_branch: bool = False,
) -> Entry:
    repo = worktree.repo
    folder, admin = worktree.folder, worktree.admin
    clean_index = seen.status and not any(change.staged for change in seen.status.changes)
    held = pins.gather(
        worktree,
        with_index=not clean_index or files.signature(admin / "index") != seen.index,
        damaged=seen.status is None,
    )
    # A checkout that was cut short looks edited. A folder that is missing may only have been moved.
    untouched = (
        seen.submodules.untouched
        if reason == "aborted"
        else seen.is_untouched(worktree) and folder.exists()
    )
    entry_id = files.token(8)
    refs = [f"{store.PINS}/{entry_id}" + f"-{n}" * bool(n) for n in range(len(held.objects))]
    entry = Entry(
        id=entry_id,
        record=worktree.record._replace(intent=None)._asdict(),
        reason=reason,
        removed=time.time(),
        pins=refs,
        head=held.head,
        head_branch=seen.status.branch if seen.status else None,
        tip=held.tip,
        checkpoint=held.checkpoint,
        reflog=held.reflog,
        had_folder=os.path.lexists(folder),
        keeps_branch=keep_branch,
        untouched=untouched and {held.head, held.tip} <= {worktree.base, None},
        ignored=seen.ignored,
        precious=list(precious),
        submodules=seen.submodules.heads,
    )
    worktree.begin_removal(entry_id)
    try:
        store.save(repo, entry)
        repo.git.update_refs(
            "pin", *(f"create {ref} {oid}" for ref, oid in zip(refs, held.objects, strict=True))
        )
        if entry.had_folder:
            _move_folder(repo, entry, folder)
    except BaseException:
        finish_or_undo(worktree)
        raise
    _finish(worktree, entry, seen.checkouts)
    return entry


def finish_or_undo(worktree: Worktree) -> Entry | None:
    """Finishes an interrupted removal and returns its entry, or undoes it."""
    repo = worktree.repo
    assert worktree.record.trash_id
    entry = store.load(repo, worktree.record.trash_id)
    if entry and (os.path.lexists(entry.tree(repo)) or entry.admin(repo).exists()):
        _finish(worktree, entry, None)
        return entry
    if entry := entry or store.load(repo, worktree.record.trash_id, "gone"):
        store.delete(repo, entry)
    else:
        files.delete_tree(store.folder_of(repo, worktree.record.trash_id))
    worktree.cancel_removal()
    return None


def move_folder(source: Path, destination: Path) -> None:
    """Renaming a folder rewrites its `..`, so it must be writable for that moment."""
    mode = source.lstat().st_mode
    if not files.is_folder(source) or os.access(source, os.W_OK):
        source.rename(destination)
        return
    files.make_writable(source)
    try:
        source = source.rename(destination)
    finally:
        source.chmod(mode)


def _move_folder(repo: Repo, entry: Entry, folder: Path) -> None:
    try:
        move_folder(folder, entry.tree(repo))
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        files.write_atomically(entry.annex(repo) / "owner", f"{entry.folder(repo)}\n")
        move_folder(folder, entry.tree(repo))


def _finish(worktree: Worktree, entry: Entry, checkouts: list[registry.Checkout] | None) -> None:
    repo = worktree.repo
    with repo.lock_registry():
        # One rename both saves and unregisters it, so that git never sees half an admin folder.
        if worktree.admin.is_dir():
            worktree.admin.rename(entry.admin(repo))
        deletions = [f"delete {worktree.base_ref}", f"delete {worktree.checkpoint_ref}"]
        if entry.tip and not entry.keeps_branch and not _is_wanted(worktree, entry, checkouts):
            deletions.append(f"delete {worktree.ref} {entry.tip}")
        try:
            repo.git.update_refs("remove", *deletions)
        except GitError:
            # A branch that has moved since it was pinned holds new work, and stays.
            if repo.git.ids(worktree.ref).get(worktree.ref) == entry.tip:
                raise
            repo.git.update_refs("remove", *deletions[:2])
        registry.drop_empty_root(worktree)
    worktree.forget()


def _is_wanted(worktree: Worktree, entry: Entry, checkouts: list[registry.Checkout] | None) -> bool:
    """Whether another checkout is on the branch. `update-ref` would delete it even so."""
    if checkouts is None or entry.head_branch != worktree.branch:
        checkouts = registry.checkouts(worktree.repo)
        if registry.is_being_rewritten(worktree.repo, worktree.branch):
            return True
    return any(
        each.branch == worktree.branch and each.path != worktree.folder for each in checkouts
    )
