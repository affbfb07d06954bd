"""Whether changes can be written in a checkout without overwriting anything that git does not have."""

from __future__ import annotations

import os
import stat
from collections.abc import Sequence
from contextlib import suppress

from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import nul_joined
from git_agent_wt.git.spelling import Places
from git_agent_wt.git.trees import Difference
from git_agent_wt.git.uncommitted import looking
from git_agent_wt.history.edits import Edit, Place
from git_agent_wt.system import files


def edited(place: Place, changes: Sequence[Difference]) -> list[str]:
    """The changed paths whose index entry or file is not the version that the change replaces."""
    entries = index.read_around(place.git, [change.path for change in changes])
    staged = []
    to_read = []
    for change in changes:
        present = entries.pop(change.path, [])
        expected = index.entry(change.old_mode, change.old_id)
        if index.without_flags(present) != index.without_flags(expected):
            staged.append(change.path)
        elif present and not _is_left_out(place, change.path, present):
            to_read.append(change)
    # What remains is a file where a folder is to be, or the reverse.
    clashing = [path for path in entries if _clashes(path, changes)]
    return sorted({*staged, *clashing, *modified(place, to_read)})


def modified(place: Place, changes: Sequence[Difference]) -> list[str]:
    """The paths whose file differs from the change's old version. No index flag can hide one."""
    rows = [
        f"{change.old_mode} {change.old_id}\t{change.path}"
        for change in changes
        if change.old_mode not in (trees.ABSENT, trees.GITLINK)
        and not _is_exactly_old(place, change)
    ]
    if not rows:
        return []
    with files.scratch_folder() as scratch:
        git = looking(place.git).with_index(scratch / "index")
        git("update-index", "-z", "--index-info", input=nul_joined(rows))
        return git("ls-files", "--modified", "-z").fields


def _is_exactly_old(place: Place, change: Difference) -> bool:
    """Whether a file has the very bytes and mode of the old version. Any other is for git to judge."""
    path = place.folder / change.path
    with suppress(OSError):
        mode = path.lstat().st_mode
        if not stat.S_ISREG(mode) or files.obstacle(place.folder, change.path):
            return False
        mode_for_git = "100755" if mode & stat.S_IXUSR else "100644"
        with path.open("rb") as file:
            return mode_for_git == change.old_mode and trees.is_blob(file, change.old_id)
    return False


def occupied(place: Place, changes: Sequence[Difference]) -> list[str]:
    """The new paths where an untracked or ignored file is. Git overwrites those if they are ignored."""
    deleted = (change.path for change in changes if change.new_mode == trees.ABSENT)
    leaving = Places(place.folder, deleted)
    return [change.path for change in changes if _is_occupied(place, change, leaving)]


def blocked_by_other_files(edit: Edit) -> list[str]:
    """The files that an edit cannot make, as one that it does not touch is where they or a folder go."""
    if not edit.place:
        return []
    top = edit.place.folder
    touched = Places(top, edit.before.files)
    blocked = []
    for path, content in edit.after.files.items():
        if content and not edit.before.files[path]:
            obstacle = files.obstacle(top, path)
            there = [str(obstacle.relative_to(top))] if obstacle else files.leaves(top, path)
            if any(each not in touched for each in there):
                blocked.append(path)
    return blocked


def _is_occupied(place: Place, change: Difference, leaving: Places) -> bool:
    top = place.folder
    if change.new_mode == trees.ABSENT:
        return False
    if obstacle := files.obstacle(top, change.path):
        return str(obstacle.relative_to(top)) not in leaving
    if not files.is_folder(top / change.path):
        is_taken = change.old_mode == trees.ABSENT and os.path.lexists(top / change.path)
        return is_taken and change.path not in leaving
    if change.new_mode == trees.GITLINK:
        return False
    return any(
        not entry.is_dir(follow_symlinks=False)
        and f"{change.path}/{prefix}{entry.name}" not in leaving
        for prefix, entries in files.walk(top / change.path)
        for entry in entries
    )


def _is_left_out(place: Place, path: str, entries: list[str]) -> bool:
    is_flagged = index.parse(entries[0]).flag.upper() == index.OUTSIDE_SPARSE
    return is_flagged and not os.path.lexists(place.folder / path)


def _clashes(path: str, changes: Sequence[Difference]) -> bool:
    return any(
        files.is_within(path, change.path) or files.is_within(change.path, path)
        for change in changes
        if change.new_mode != trees.ABSENT
    )
