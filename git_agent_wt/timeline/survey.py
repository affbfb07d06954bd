"""One look at a worktree: all that a snapshot of it would hold."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

from git_agent_wt.repo import files, index, own_changes, provided, trees
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.uncommitted import MERGE_NOTES, Status
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import base_files, losses
from git_agent_wt.timeline.log import Moment, State
from git_agent_wt.timeline.reading import Reader
from git_agent_wt.timeline.store import Timeline


class Look(NamedTuple):
    """The worktree as it is. The timeline has the bytes of its files."""

    head: str
    branch: str | None
    state: State
    left_out: list[str]
    """What a snapshot cannot hold. A folder ends in a slash."""
    changed: list[str]
    """The paths whose files differ from the snapshot before."""

    def differs_from(self, before: Moment) -> bool:
        """Whether anything has changed since the snapshot before."""
        return (
            bool(self.changed)
            or self.head != before.snapshot.head
            or self.branch != before.snapshot.branch
            or self.left_out != before.snapshot.left_out
            or self.state.staged != before.state.staged
            or self.state.notes != before.state.notes
        )


def is_as_checked_out(
    worktree: Worktree, before: Moment, status: Status, touched: Collection[str]
) -> bool:
    """Whether nothing has happened in the worktree yet, so that it needs no timeline."""
    if before.snapshot.number or status.paths or status.head != worktree.base:
        return False
    return not base_files.look_up(worktree, touched)


def look(
    worktree: Worktree, timeline: Timeline, before: Moment, status: Status, touched: Collection[str]
) -> Look:
    """Reads the files that may differ from the base, what is staged, and any paused merge."""
    head = status.head or before.snapshot.head  # a branch with no commit has no head
    committed = _paths_between(worktree.repo.git, worktree.base, head)
    others = {*touched, *before.state.files}
    if before.snapshot.number == 0:
        others.update(base_files.all_if_few(worktree))

    timeline.make_folders()
    reader = Reader(worktree, timeline, before.state.files)
    reader.read(
        changed={*committed, *(change.path for change in status.changes)},
        new={path for path in status.untracked if not path.endswith("/")},
        others=others,
    )
    reader.save_signatures()

    own_committed = _own_committed_paths(worktree, head) if committed else []
    uncommitted = provided.without_provided(status, worktree.folder, worktree.admin).paths
    state = State(
        files=reader.files,
        staged=index.read(worktree.git, [each.path for each in status.changes if each.staged]),
        notes=_merge_notes(worktree),
        uncommitted=dict.fromkeys(own_committed, False) | dict.fromkeys(uncommitted, True),
    )
    repositories = _repositories(worktree, status, reader.files)
    left_out = sorted({*reader.left_out, *repositories, *status.unreadable})
    # A file that a filter has changed on checkout differs from the base, though nobody touched it.
    newly_listed = reader.untouched.difference(before.state.files)
    changed = [path for path in losses.changed(before.state, state) if path not in newly_listed]
    return Look(head, status.branch, state, left_out, changed)


def _paths_between(git: Git, start: str, head: str) -> list[str]:
    if start == head:
        return []
    return [change.path for change in trees.differences(git, start, head)]


def _own_committed_paths(worktree: Worktree, head: str) -> list[str]:
    """What its own commits change, without what a sync has brought in."""
    with worktree.repo.git_with_scratch_objects() as git:
        target = own_changes.target_tip(git, worktree)
        start = own_changes.span(git, worktree, head, target).start
        return _paths_between(git, start, head)


def _merge_notes(worktree: Worktree) -> dict[str, str]:
    notes = {name: files.read_line(worktree.admin / name) for name in MERGE_NOTES}
    return {name: text for name, text in notes.items() if text is not None}


def _repositories(worktree: Worktree, status: Status, read: Collection[str]) -> list[str]:
    """The nested repositories, and the submodules that are not as the index has them."""
    nested = [path for path in status.untracked if path.endswith("/")]
    not_files = [each.path for each in status.changes if each.unstaged and each.path not in read]
    submodules = [
        f"{path}/"
        for path, entries in index.read(worktree.git, not_files).items()
        if index.is_submodule(entries)
    ]
    return nested + submodules
