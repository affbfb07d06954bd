"""The one writer: every command that changes a checkout or moves a branch does it here.

`prepare` sets the present bytes aside. `write` records its intent, checks that nothing has changed
since, and writes files, index and refs, in that order. The refs move in one transaction with the
edit's pins, so a pin's existence says that the edit is complete. `put_back` undoes one that is not.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from git_agent_wt.errors import ConflictError
from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git, GitError, line_joined
from git_agent_wt.history import contents
from git_agent_wt.history.edits import Edit, Place, Side, is_commit
from git_agent_wt.history.journal import Operation
from git_agent_wt.state import records
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files


class ChangedMeanwhile(ConflictError):
    """Someone else changed a file, an index entry or a ref that an edit was about to change."""


def prepare(operation: Operation, place: Place | None, expected: Side, wanted: Side) -> Edit:
    """An edit towards `wanted`, from the refs and HEAD of `expected` and the files as they are now."""
    if not place:
        return Edit(None, expected, wanted)
    top = place.folder
    before = expected._replace(
        files=contents.of_each(
            top, wanted.files, partial(contents.set_aside, store=operation.store)
        ),
        folders=contents.folders_around(top, wanted.files),
        entries=index.read(place.git, wanted.entries),
        notes=read_notes(place, wanted.notes),
    )
    return Edit(place, before, wanted)


def write(
    operation: Operation, edit: Edit, decisive: bool = False, also: Sequence[str] = ()
) -> None:
    """Carries the edit out, or raises. The operation then puts back whatever it had begun.

    Once a `decisive` edit is complete, the operation stands, whatever happens later. `also` has
    further instructions for `update-ref`, which undo does not reverse.
    """
    repo = operation.repo
    _snapshot_first(operation, edit)
    pin = operation.next_pin
    operation.add(edit, decisive)
    if changed := differences(repo, edit, edit.before):
        raise ChangedMeanwhile("something else changed the checkout meanwhile", changed)
    if edit.place and (edited := _write_checkout(edit.place, edit, operation.store)):
        raise ChangedMeanwhile("a file was edited while it was being written", edited)
    try:
        instructions = [*_moves(edit), *_pins(repo, edit, pin), *also]
        edit.git(repo).update_refs(operation.reason, *instructions)
    except GitError:
        if moved := _moved_refs(edit.git(repo), edit.before):
            raise ChangedMeanwhile("a branch has moved meanwhile", moved) from None
        raise
    if edit.place and edit.after.files and edit.after.entries:
        index.refresh(edit.place.git)


def note(operation: Operation, edit: Edit, decisive: bool = False) -> None:
    """Records an edit that git itself has made, so that it can be undone like any other."""
    pins = _pins(operation.repo, edit, operation.next_pin)
    operation.repo.git.update_refs(operation.reason, *pins)
    operation.add(edit, decisive)


def differences(repo: Repo, edit: Edit, side: Side) -> list[str]:
    """The paths and refs of the edit that are not as that side has them."""
    found = _moved_refs(edit.git(repo), side)
    if not (place := edit.place):
        return found
    if side.head and not place.has_head(side.head):
        found.append("HEAD")
    found += _unlike(contents.of_each(place.folder, side.files), side.files)
    found += _unlike(index.read(place.git, side.entries), side.entries)
    found += _unlike(read_notes(place, side.notes), side.notes)
    return list(dict.fromkeys(found))


def put_back(operation: Operation, edit: Edit) -> bool:
    """Undoes as much of an edit as was done, and leaves alone what someone has changed since.

    False if it did nothing, because a commit has been made on top of the edit.
    """
    git = edit.git(operation.repo)
    if edit.place and not (edit.place.folder.is_dir() and edit.place.git_dir.is_dir()):
        return False
    if edit.place:
        contents.delete_partial_files(edit.place.folder, edit.after.files)
    if not operation.is_complete(edit):
        edit = edit.without(_taken_over(edit))
    elif _moved_refs(git, edit.before):
        if _moved_refs(git, edit.after):
            return False
        git.update_refs(f"roll back {operation.reason}", *_moves(edit.reversed()))
        _forget_in_reflogs(git, edit)
    if edit.place:
        _put_checkout_back(edit.place, edit, operation.store)
    return True


def read_notes(place: Place, names: Iterable[str]) -> dict[str, str | None]:
    """The exact text of these files in the checkout's git dir."""
    notes: dict[str, str | None] = dict.fromkeys(names)
    for name in notes:
        with suppress(FileNotFoundError):
            notes[name] = os.fsdecode((place.git_dir / name).read_bytes())
    return notes


def _snapshot_first(operation: Operation, edit: Edit) -> None:
    """Adds a worktree to its timeline before its files change."""
    if not edit.place or not edit.after.files:
        return
    repo = operation.repo
    keys = [records.key_of(*each) for each in operation.entry.names.items()]
    others = [Worktree.load(repo, key) for key in keys if records.other_id(key)]
    for worktree in (*Worktree.load_all(repo), *others):
        if worktree and worktree.admin == edit.place.git_dir:
            from git_agent_wt.timeline import snapshots

            snapshots.try_to_take(worktree, "write", operation.entry.kind)


def _write_checkout(place: Place, edit: Edit, store: Path) -> list[str]:
    before, after = edit.before, edit.after
    if edited := contents.replace(place.folder, before, after, store):
        return edited
    changing = _unlike(before.entries, after.entries)
    index.write(place.git, {path: after.entries[path] for path in changing})
    _write_notes(place, after.notes)
    _point_head(place, before, after)
    return []


def _taken_over(edit: Edit) -> set[str]:
    """The paths of an unfinished edit that someone has since committed, or staged in another way."""
    if not edit.place:
        return set()
    git = edit.place.git
    present = index.read(git, edit.after.entries)
    taken = {
        path
        for path, entries in present.items()
        if entries != edit.before.entries[path]
        and not _is_ours(entries, edit.before.entries[path], edit.after.entries[path])
    }
    if was_at := edit.before.refs.get(edit.before.head or ""):
        for change in trees.differences(git, was_at, git.ids("HEAD").get("HEAD", was_at)):
            committed = index.without_flags(index.entry(change.new_mode, change.new_id))
            if committed == index.without_flags(present.get(change.path, [])):
                taken.add(change.path)
    return taken


def _put_checkout_back(place: Place, edit: Edit, store: Path) -> None:
    before, after = edit.before, edit.after
    contents.replace(place.folder, after, before, store)
    changing = _unlike(before.entries, after.entries)
    present = index.read(place.git, changing)
    ours = [
        path
        for path in changing
        if _is_ours(present[path], before.entries[path], after.entries[path])
    ]
    index.write(place.git, {path: before.entries[path] for path in ours})
    notes = read_notes(place, after.notes)
    _write_notes(
        place, {name: before.notes[name] for name in notes if notes[name] == after.notes[name]}
    )
    _point_head(place, after, before)
    if before.entries:
        index.refresh(place.git)


def _is_ours(present: list[str], before: list[str], after: list[str]) -> bool:
    """Whether the writer made these entries. It sets their flags in a later step."""
    return present != before and index.without_flags(present) == index.without_flags(after)


def _write_notes(place: Place, notes: Mapping[str, str | None]) -> None:
    for name, text in notes.items():
        if text is None:
            (place.git_dir / name).unlink(missing_ok=True)
        else:
            files.write_atomically(place.git_dir / name, text)


def _point_head(place: Place, old: Side, new: Side) -> None:
    """Puts HEAD on another branch, or detaches it."""
    if not new.head or new.head == old.head or not place.has_head(str(old.head)):
        return
    if new.head.startswith("refs/"):
        place.git("symbolic-ref", "HEAD", new.head, uninterruptible=True)
    else:
        place.git.update_refs("detach", f"update HEAD {new.head}")


def _unlike(one: Mapping[str, object], other: Mapping[str, object]) -> list[str]:
    return [key for key in one if one[key] != other[key]]


def _moved_refs(git: Git, side: Side) -> list[str]:
    present = git.ids(*side.refs) if side.refs else {}
    return [ref for ref, oid in side.refs.items() if present.get(ref) != oid]


def _moves(edit: Edit) -> list[str]:
    instructions = []
    for ref, new in edit.after.refs.items():
        old = edit.before.refs[ref]
        if old == new:
            instructions.append(f"verify {ref} {old or ''}".rstrip())
        elif not old:
            instructions.append(f"create {ref} {new}")
        elif not new:
            instructions.append(f"delete {ref} {old}")
        else:
            instructions.append(f"update {ref} {new} {old}")
    return instructions


def _pins(repo: Repo, edit: Edit, pin: str) -> list[str]:
    """Instructions for refs that keep `git gc` from taking what an undo or a redo needs."""
    objects = {oid for side in (edit.before, edit.after) for oid in side.refs.values() if oid}
    objects |= {
        side.head for side in (edit.before, edit.after) if side.head and is_commit(side.head)
    }
    entries = [*edit.before.entries.values(), *edit.after.entries.values()]
    # The commits of a landing have all that was in the index.
    if not objects or (entries and not edit.lands_on):
        objects.add(_tree_of_entries(repo, entries))
    first, *others = sorted(objects)
    return [f"update {pin} {first}", *(f"update {pin}-{n} {oid}" for n, oid in enumerate(others))]


def _tree_of_entries(repo: Repo, paths_entries: Iterable[list[str]]) -> str:
    fields = [entry.split() for entries in paths_entries for entry in entries]
    blobs = {oid for flag, mode, oid, _ in fields if mode != trees.GITLINK and flag in "HhM"}
    rows = (f"100644 blob {oid}\t{oid}" for oid in blobs)
    return repo.git("mktree", input=line_joined(rows)).text


def _forget_in_reflogs(git: Git, edit: Edit) -> None:
    """Deletes the two reflog entries of a move and its reversal, so that no trace of it stays."""
    if not (branch := edit.before.head) or branch not in edit.before.refs:
        return
    there_and_back = [edit.before.refs[branch], edit.after.refs[branch]]
    for ref in {branch, "HEAD"}:
        with suppress(GitError):
            if git("rev-list", "--walk-reflogs", "-2", ref, "--").lines == there_and_back:
                git("reflog", "delete", f"{ref}@{{0}}", f"{ref}@{{0}}")
