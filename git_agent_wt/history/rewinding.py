"""The edit that takes a worktree from its newest snapshot back to an earlier one."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git, nul_joined
from git_agent_wt.git.trees import Difference
from git_agent_wt.git.uncommitted import MERGE_NOTES
from git_agent_wt.history import contents, from_tree, writer
from git_agent_wt.history.edits import Edit, Place, Side, head_ref
from git_agent_wt.history.journal import Operation
from git_agent_wt.state import admins
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import export, losses, survey
from git_agent_wt.timeline.log import Moment, SnapshotRecord, State
from git_agent_wt.timeline.store import AS_IN_BASE
from git_agent_wt.timeline.survey import BaseFile


class Rewind(NamedTuple):
    """The way from `now`, a snapshot that was just taken, back to `then`."""

    worktree: Worktree
    now: Moment
    then: Moment

    def paths(self, is_chosen: Callable[[str], bool]) -> list[str]:
        """The files to write or delete.

        A file is deleted only if `now` holds it, and `then` would have held it had it been there.
        """
        differing = losses.changed(self.now.state, self.then.state)
        paths = {path for path in differing if is_chosen(path) and not self._was_left_out(path)}
        absent = self._absent_then(paths)
        held = {path for path in absent if self.now.state.files.get(path)}
        deleted = held - self._ignored_then(held)
        return sorted((paths - absent) | deleted)

    def left_alone(self, changing: Collection[str]) -> list[str]:
        """What one of the two snapshots could not hold, and so stays as it is."""
        left_out = {*self.now.snapshot.left_out, *self.then.snapshot.left_out}
        return sorted(left_out.difference(changing))

    def files_edit(self, operation: Operation, paths: Collection[str]) -> Edit:
        """The edit of just these files."""
        wanted = self._files(paths, operation.store)
        return writer.prepare(operation, Place.of(self.worktree), Side(), wanted)

    def whole_edit(self, operation: Operation, paths: Collection[str]) -> Edit:
        """The edit of these files, the index, HEAD and any paused merge."""
        move = self._move_of_head()
        wanted = self._files(paths, operation.store)._replace(
            entries=self._entries(),
            notes={name: self.then.state.notes.get(name) for name in MERGE_NOTES},
            refs=move.after.refs,
            head=move.after.head,
        )
        return writer.prepare(operation, Place.of(self.worktree), move.before, wanted)

    def _was_left_out(self, path: str) -> bool:
        places = {path, *(f"{folder}/" for folder in files.ancestors(path))}
        return not places.isdisjoint(self.then.snapshot.left_out)

    def _absent_then(self, paths: set[str]) -> set[str]:
        listed = self.then.state.files
        deleted = {path for path in paths if path in listed and not listed[path]}
        unlisted = paths.difference(listed)
        return deleted | unlisted.difference(survey.base_files(self.worktree, unlisted))

    def _files(self, paths: Collection[str], store: Path) -> Side:
        """Puts the bytes that these files had in the operation's store."""
        listed = {path for path in paths if path in self.then.state.files}
        unlisted = set(paths) - listed
        made = {**self._from_base(unlisted, store), **self._from_timeline(listed, store)}
        folders = {folder for path in made if made[path] for folder in files.ancestors(path)}
        return Side(made, dict.fromkeys(folders, 0))

    def _from_base(self, paths: Collection[str], store: Path) -> Mapping[str, str | None]:
        in_base = survey.base_files(self.worktree, paths)
        changes = [_arrival(path, in_base.get(path)) for path in paths]
        place = Place.of(self.worktree)
        return from_tree.checked_out(place, self.worktree.base, changes, store).files

    def _from_timeline(self, paths: Collection[str], store: Path) -> Mapping[str, str | None]:
        work = store / "work"
        export.write_files(self.worktree, self.then, paths, work)
        made = {path: contents.move_into(work, path, store) for path in paths}
        files.delete_tree(work)
        return made

    def _entries(self) -> dict[str, list[str]]:
        """The index entries that make the index equal the HEAD of then, with what was staged."""
        git = self.worktree.git
        flags = ("--cached", "--ignore-submodules=none", "-z")
        listing = git("diff-index", *flags, self.then.snapshot.head, "--")
        unlike = trees.parse_differences(listing.fields)
        present = index.read(git, [change.path for change in unlike])
        entries = {}
        for change in unlike:
            is_outside = any(each[0] == index.OUTSIDE_SPARSE for each in present[change.path])
            flag = index.OUTSIDE_SPARSE if is_outside else index.PLAIN
            entries[change.path] = index.entry(change.old_mode, change.old_id, flag)
        return {**entries, **self.then.state.staged}

    def _move_of_head(self) -> Edit:
        """Takes HEAD back to its branch of then, or else detaches it at the commit of then."""
        now = self.now.snapshot
        then = self.then.snapshot
        if then.branch in (self.worktree.record.former_branches or ()):
            then = then._replace(branch=self.worktree.branch)
        ref = head_ref(then.branch)
        tip = self.worktree.git.ids(ref).get(ref)
        on_that_branch = Side(refs={ref: then.head}, head=ref)
        if now.branch == then.branch:
            return Edit(None, Side(refs={ref: tip}, head=ref), on_that_branch)
        present = head_ref(now.branch) if now.branch else now.head
        if self._may_return_to_branch(then, tip):
            return Edit(None, Side(refs={ref: tip}, head=present), on_that_branch)
        return Edit(None, Side(head=present), Side(head=then.head))

    def _may_return_to_branch(self, then: SnapshotRecord, tip: str | None) -> bool:
        """It must be checked out nowhere else, and only the worktree's own may be moved."""
        if not then.branch or admins.holders(self.worktree.repo, then.branch):
            return False
        return then.branch == self.worktree.branch or tip == then.head

    def _ignored_then(self, paths: Collection[str]) -> set[str]:
        """Asks git in a folder that holds only the `.gitignore` files of then."""
        if not paths:
            return set()
        # The `./` keeps a leading colon from being read as pathspec magic.
        asked = nul_joined(f"./{path}" for path in paths)
        with files.scratch_folder() as scratch:
            self._write_ignore_files(paths, scratch)
            git = Git.at(scratch, self.worktree.admin, scratch)
            answer = git("check-ignore", "--no-index", "-z", "--stdin", input=asked, ok=(0, 1))
        matching = {path.removeprefix("./") for path in answer.fields}
        # An ignored file that was forced into the index is a tracked one.
        entries = index.read(self.worktree.git, matching)
        return {path for path in matching if not entries[path]}

    def _write_ignore_files(self, paths: Collection[str], top: Path) -> None:
        """Writes each `.gitignore` of then that has a say on these paths."""
        folders = {"", *(folder for path in paths for folder in files.ancestors(path))}
        rules = {os.path.join(folder, ".gitignore") for folder in folders}
        in_base = dict.fromkeys(survey.base_files(self.worktree, rules), f"100644:{AS_IN_BASE}")
        state = State(files={**in_base, **self.then.state.files})
        export.write_files(self.worktree, Moment(self.then.snapshot, state), rules, top)


def _arrival(path: str, in_base: BaseFile | None) -> Difference:
    mode, blob = in_base or (trees.ABSENT, "")
    return Difference(path, trees.ABSENT, mode, "", blob)
