"""Carries a rewind out, as an operation. The caller holds the worktree."""

from __future__ import annotations

import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import ConflictError
from git_agent_wt.history import contents, journal, recording, room, writer
from git_agent_wt.history.edits import DETACHED, Edit, Place
from git_agent_wt.history.rewinding import Rewind
from git_agent_wt.state import registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import layout, snapshots
from git_agent_wt.timeline.log import SOME_PATHS, FullSnapshot
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.worktrees import aftermath


class Effects(NamedTuple):
    """What a rewind changes."""

    paths: Sequence[str]
    commits: Sequence[str]
    unignored: Sequence[str] = ()


def to(worktree: Worktree, snapshot: FullSnapshot, owner: str | None) -> None:
    """Puts the files, index and HEAD back as they were then. The timeline keeps what they are now."""
    now = snapshots.take(worktree, "write", "rewind")
    plan = Rewind.between(worktree, now.snapshot, snapshot)
    changing = plan.paths(lambda path: True)
    effects = Effects(changing, (), plan.no_longer_ignored(now.ignored, changing))
    write(plan, effects, owner, is_whole=True)


def write(plan: Rewind, effects: Effects, owner: str | None, is_whole: bool) -> str | None:
    """Carries the plan out. Returns the operation's id, or None if there was nothing to do."""
    worktree = plan.worktree
    repo = worktree.repo
    paths = effects.paths
    if snapshots.lacks_only_its_link(worktree):
        registry.link(worktree)
        repo.reporter.tell("note", f"wrote the .git file of {worktree.name} again")
    timeline = Timeline(repo, worktree.id)
    branch = worktree.branch  # one that we did not make has none once it is detached
    entry = journal.new_entry("rewind", [worktree], owner)
    with _writable(worktree.folder, paths), recording.recorded(repo, entry) as operation:
        with timeline.lock():  # or thinning could take its files
            prepare = plan.whole_edit if is_whole else plan.files_edit
            edit = prepare(operation, paths)
        _require_room(worktree, edit)
        if edit.before._replace(folders={}) != edit.after._replace(folders={}):
            writer.write(operation, edit, decisive=True)
            layout.disown(worktree, [*plan.layout.provided.intersection(paths), *effects.unignored])
            aftermath.follow_submodules(operation)
            label = f"{'' if is_whole else SOME_PATHS}to {plan.then.record.number}"
            snapshots.try_to_take(worktree, "rewind", label)
    if is_whole and branch and Place.of(worktree).head() == DETACHED:
        warning = f"HEAD is detached, not on {branch}; diff and merge follow HEAD"
        repo.reporter.tell("warning", warning)
    worktree.touch()
    return operation.public_id


def _require_room(worktree: Worktree, edit: Edit) -> None:
    if blocked := room.blocked_by_other_files(edit):
        why = "files that no snapshot holds are in the way"
        message = f"worktree '{worktree.name}' was not rewound: {why}"
        raise ConflictError(message, blocked, f"move them out of {worktree.folder} first")


@contextmanager
def _writable(top: Path, paths: Sequence[str]) -> Iterator[None]:
    """Opens the read-only folders on the way to these paths, for the length of the block."""
    closed = {}
    try:
        for path, mode in contents.folders_around(top, paths).items():
            if not mode & stat.S_IWUSR:
                (top / path).chmod(mode | stat.S_IWUSR)
                closed[path] = mode
        yield
    finally:
        for path, mode in closed.items():
            if files.is_folder(top / path) and not files.obstacle(top, path):
                (top / path).chmod(mode)
