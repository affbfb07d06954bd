"""The edit that takes a worktree from its newest snapshot back to an earlier one."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.history import contents, from_tree, writer
from git_agent_wt.history.edits import DETACHED, Edit, Place, Side, head_ref
from git_agent_wt.history.journal import Operation
from git_agent_wt.repo import files, index, registry, trees
from git_agent_wt.repo.git import Git, nul_joined
from git_agent_wt.repo.trees import Difference
from git_agent_wt.repo.uncommitted import MERGE_NOTES
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import base_files, export, losses
from git_agent_wt.timeline.base_files import BaseFile
from git_agent_wt.timeline.log import Moment
from git_agent_wt.timeline.store import AS_IN_BASE


class Rewind(NamedTuple):
    """`now` is a snapshot that was just taken."""

    worktree: Worktree
    now: Moment
    then: Moment

    def paths(self, is_chosen: Callable[[str], bool]) -> list[str]:
        """The files to write or delete. One that is ignored, now or by the rules of then, is not deleted."""
        now, then = self.now.state.files, self.then.state.files
        differing = [
            path for path in losses.changed(self.now.state, self.then.state) if is_chosen(path)
        ]
        in_base = base_files.look_up(self.worktree, set(differing))
        paths = set(differing).difference(self.then.snapshot.left_out)
        leaving = {
            path for path in paths if not then.get(path) and (path in then or path not in in_base)
        }
        not_held = {path for path in leaving if not now.get(path)}
        return sorted(paths - not_held - self._ignored_then(leaving - not_held))

    def files_edit(self, operation: Operation, paths: Collection[str]) -> Edit:
        """The edit of just these files."""
        return writer.prepare(
            operation, Place.of(self.worktree), Side(), self._files(paths, operation.store)
        )

    def whole_edit(self, operation: Operation, paths: Collection[str]) -> Edit:
        """The edit of these files, the index, HEAD and any paused merge."""
        expected, wanted = self._heads()
        wanted = self._files(paths, operation.store)._replace(
            entries=self._entries(),
            notes={name: self.then.state.notes.get(name) for name in MERGE_NOTES},
            refs=wanted.refs,
            head=wanted.head,
        )
        return writer.prepare(operation, Place.of(self.worktree), expected, wanted)

    def _files(self, paths: Collection[str], store: Path) -> Side:
        then = self.then.state.files
        unlisted = {path for path in paths if path not in then}
        in_base = base_files.look_up(self.worktree, unlisted)
        changes = [_arrival(path, in_base.get(path)) for path in unlisted]
        side = from_tree.checked_out(Place.of(self.worktree), self.worktree.base, changes, store)
        listed = [path for path in paths if path in then]
        work = store / "work"
        export.write_files(self.worktree, self.then, listed, work)
        made = {**side.files, **{path: contents.move_into(work, path, store) for path in listed}}
        files.delete_tree(work)
        folders = {folder for path in made if made[path] for folder in files.ancestors(path)}
        return Side(made, dict.fromkeys(folders, 0))

    def _entries(self) -> dict[str, list[str]]:
        git = self.worktree.git
        flags = ("--cached", "--ignore-submodules=none", "-z")
        unlike = trees.parse_differences(
            git("diff-index", *flags, self.then.snapshot.head, "--").fields
        )
        present = index.read(git, [change.path for change in unlike])
        entries = {}
        for change in unlike:
            is_left_out = any(each[0] == index.OUTSIDE_SPARSE for each in present[change.path])
            flag = index.OUTSIDE_SPARSE if is_left_out else index.PLAIN
            entries[change.path] = index.entry(change.old_mode, change.old_id, flag)
        return {**entries, **self.then.state.staged}

    def _heads(self) -> tuple[Side, Side]:
        """HEAD and the ref to move, before and after. A branch that is not the worktree's to move stays."""
        worktree = self.worktree
        now, then = self.now.snapshot, self.then.snapshot
        present = head_ref(now.branch)
        ref = head_ref(then.branch)
        tip = worktree.git.ids(ref).get(ref)
        if ref == present:
            return Side(refs={ref: tip}, head=ref), Side(refs={ref: then.head}, head=ref)
        present = now.head if present == DETACHED else present
        is_taken = any(each.branch == then.branch for each in registry.checkouts(worktree.repo))
        if then.branch and not is_taken and (ref == worktree.ref or tip == then.head):
            return Side(refs={ref: tip}, head=present), Side(refs={ref: then.head}, head=ref)
        return Side(head=present), Side(head=then.head)

    def _ignored_then(self, paths: Collection[str]) -> set[str]:
        """Asks git in a folder that holds only the `.gitignore` files of then."""
        if not paths:
            return set()
        folders = {"", *(folder for path in paths for folder in files.ancestors(path))}
        rules = {os.path.join(folder, ".gitignore") for folder in folders}
        in_base = base_files.look_up(self.worktree, rules)
        known = dict.fromkeys(in_base, f"100644:{AS_IN_BASE}") | dict(self.then.state.files)
        then = self.then._replace(state=self.then.state._replace(files=known))
        with files.scratch_folder() as scratch:
            export.write_files(self.worktree, then, rules, scratch)
            git = Git.at(scratch, self.worktree.admin, scratch)
            # The `./` keeps a leading colon from being read as pathspec magic.
            asked = nul_joined(f"./{path}" for path in paths)
            found = git(
                "check-ignore", "--no-index", "-z", "--stdin", input=asked, ok=(0, 1)
            ).fields
        # An ignored file that was forced into the index is a tracked one.
        ignored = {path.removeprefix("./") for path in found}
        return {
            path for path, entries in index.read(self.worktree.git, ignored).items() if not entries
        }


def _arrival(path: str, in_base: BaseFile | None) -> Difference:
    mode, blob = in_base or (trees.ABSENT, "")
    return Difference(path, trees.ABSENT, mode, "", blob)
