"""The edit that takes a worktree from its newest snapshot back to an earlier one."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.changes import foreign_commits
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
from git_agent_wt.timeline import export, layout, losses, survey
from git_agent_wt.timeline.layout import SnapshotLayout
from git_agent_wt.timeline.log import FullSnapshot, SnapshotRecord, State
from git_agent_wt.timeline.store import AS_IN_BASE, Timeline
from git_agent_wt.timeline.survey import BaseFile


class Rewind(NamedTuple):
    """The way from `now`, a snapshot that was just taken, back to `then`."""

    worktree: Worktree
    now: FullSnapshot
    layout: SnapshotLayout
    """The layout of `then`."""

    @classmethod
    def between(cls, worktree: Worktree, now: FullSnapshot, then: FullSnapshot) -> Rewind:
        """Plans the rewind, and makes sure that the repository has the commits of `then`."""
        timeline = Timeline(worktree.repo, worktree.id)
        with timeline.lock():
            timeline.bring_back_objects(then, worktree.base)
        return cls(worktree, now, layout.of(worktree, then))

    @property
    def then(self) -> FullSnapshot:
        return self.layout.snapshot

    def paths(self, is_chosen: Callable[[str], bool]) -> list[str]:
        """The files to write or delete.

        A file is deleted only if `now` holds it, and `then` would have held it had it been there.
        """
        differing = {*losses.changed(self.now.state, self.then.state), *self.layout.hidden}
        paths = {path for path in differing if is_chosen(path) and not self._was_left_out(path)}
        paths -= self._needing_nothing(paths)
        absent = self._absent_then(paths)
        held = {path for path in absent if self.now.state.files.get(path)}
        deleted = held - self._ignored_then(held)
        return sorted((paths - absent) | deleted)

    def no_longer_ignored(self, ignored: Collection[str], changing: Collection[str]) -> list[str]:
        """The files and folders that are `ignored` now, and whose rule goes."""
        if not any(os.path.basename(path) == ".gitignore" for path in changing):
            return []
        staying = set(ignored).difference(changing)
        kept_rules = _rule_files(staying).difference(changing)
        return sorted(staying - self._ignored_then(staying, kept_rules))

    def commits_taken_off(self) -> list[str]:
        """The commits that a whole rewind takes off a branch or a detached HEAD, newest first."""
        move = self._move_of_head()
        tips = [tip for tip in move.before.refs.values() if tip]
        return commits_since(self.worktree, self.then, *tips)

    def left_alone(self, changing: Collection[str]) -> list[str]:
        """What one of the two snapshots could not hold, and so stays as it is."""
        left_out = {*self.now.record.left_out, *self.then.record.left_out}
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
        return not places.isdisjoint(self.then.record.left_out)

    def _needing_nothing(self, paths: set[str]) -> set[str]:
        """What is provided now and was nobody's work then, and what a sparse checkout leaves out."""
        present = layout.of(self.worktree, self.now)
        git = self.worktree.repo.git
        moved = trees.differences(git, self.now.record.head, self.then.record.head)
        given = present.provided - self.layout.work - {change.path for change in moved}
        lacking = {path for path in paths - self.layout.exact if not self._is_on_disk(path)}
        return given | self._outside_sparse(lacking)

    def _is_on_disk(self, path: str) -> bool:
        return os.path.lexists(self.worktree.folder / path)

    def _outside_sparse(self, paths: Collection[str]) -> set[str]:
        in_head = survey.files_in(self.worktree, self.then.record.head, paths)
        changes = [_arrival(path, each) for path, each in in_head.items()]
        return from_tree.outside_sparse_checkout(Place.of(self.worktree), changes)

    def _absent_then(self, paths: set[str]) -> set[str]:
        not_held = {path for path in paths if not self.then.state.files.get(path)}
        from_git = not_held - self.layout.exact
        return not_held.difference(survey.files_in(self.worktree, self.then.record.head, from_git))

    def _files(self, paths: Collection[str], store: Path) -> Side:
        """Puts the bytes that these files had in the operation's store."""
        exact = self.layout.exact.intersection(paths)
        made = {**self._from_head(set(paths) - exact, store), **self._from_timeline(exact, store)}
        folders = {folder for path in made if made[path] for folder in files.ancestors(path)}
        return Side(made, dict.fromkeys(folders, 0))

    def _from_head(self, paths: Collection[str], store: Path) -> Mapping[str, str | None]:
        head = self.then.record.head
        in_head = survey.files_in(self.worktree, head, paths)
        changes = [_arrival(path, in_head.get(path)) for path in paths]
        # Leaving out a file that is there would need a flag in the index as well.
        return from_tree.as_it_was(Place.of(self.worktree), head, changes, store, in_head).files

    def _from_timeline(self, paths: Collection[str], store: Path) -> Mapping[str, str | None]:
        work = store / "work"
        self.layout.write(paths, work)
        held = filter(self.then.state.files.get, paths)  # any other may lead to its twin's file
        made = {path: contents.move_into(work, path, store) for path in held}
        files.delete_tree(work)
        return dict.fromkeys(paths) | made

    def _entries(self) -> dict[str, list[str]]:
        """The index entries that make the index equal the HEAD of then, with what was staged."""
        git = self.worktree.git
        flags = ("--cached", "--ignore-submodules=none", "-z")
        listing = git("diff-index", *flags, self.then.record.head, "--")
        unlike = trees.parse_differences(listing.fields)
        present = index.read(git, [change.path for change in unlike])
        from_git = present.keys() - self.layout.exact
        outside = self._outside_sparse({path for path in from_git if not self._is_on_disk(path)})
        outside |= {
            path for path in self.layout.clean if index.is_outside_sparse(present.get(path, []))
        }
        entries = self.layout.entries(git)
        for change in unlike:
            is_hidden_submodule = change.old_mode == trees.GITLINK and index.is_outside_sparse(
                present[change.path]
            )
            is_outside = change.path in outside or is_hidden_submodule
            flag = index.OUTSIDE_SPARSE if is_outside else index.PLAIN
            entries[change.path] = index.entry(change.old_mode, change.old_id, flag)
        return {**entries, **self.then.state.staged}

    def _move_of_head(self) -> Edit:
        """The edit that takes HEAD back to the snapshot's branch, or else detaches it at the snapshot's commit."""
        now = self.now.record
        then = self.then.record
        if then.branch in (self.worktree.record.former_branches or ()):
            then = then._replace(branch=self.worktree.branch)
        ref = head_ref(then.branch)
        tip = self.worktree.git.ids(ref).get(ref)
        on_that_branch = Side(refs={ref: then.head}, head=ref)
        may_move = not has_commits_of_others(self.worktree, then, tip)
        if now.branch == then.branch and may_move:
            return Edit(None, Side(refs={ref: tip}, head=ref), on_that_branch)
        present = head_ref(now.branch) if now.branch else now.head
        if may_move and self._may_return_to_branch(then, tip):
            return Edit(None, Side(refs={ref: tip}, head=present), on_that_branch)
        return Edit(None, Side(head=present), Side(head=then.head))

    def _may_return_to_branch(self, then: SnapshotRecord, tip: str | None) -> bool:
        """Whether HEAD may go back to the snapshot's branch: it is checked out nowhere, and is our own or unmoved."""
        if not then.branch or admins.holders(self.worktree.repo, then.branch):
            return False
        return then.branch == self.worktree.branch or tip == then.head

    def _ignored_then(self, paths: Collection[str], kept_rules: Collection[str] = ()) -> set[str]:
        """Asks git in a folder that holds only the `.gitignore` files of then, or the kept ones."""
        if not paths:
            return set()
        # The `./` keeps a leading colon from being read as pathspec magic.
        asked = nul_joined(f"./{path}" for path in paths)
        with files.scratch_folder() as scratch:
            self._write_ignore_files(_rule_files(paths).difference(kept_rules), scratch)
            for rule in filter(self._is_on_disk, kept_rules):
                (scratch / rule).parent.mkdir(parents=True, exist_ok=True)
                files.copy_file(self.worktree.folder / rule, scratch / rule)
            git = Git.at(scratch, self.worktree.admin, scratch)
            answer = git("check-ignore", "--no-index", "-z", "--stdin", input=asked, ok=(0, 1))
        matching = {path.removeprefix("./") for path in answer.fields}
        # An ignored file that was forced into the index is a tracked one.
        entries = index.read(self.worktree.git, matching)
        return {path for path in matching if not entries[path]}

    def _write_ignore_files(self, rules: Collection[str], top: Path) -> None:
        in_base = dict.fromkeys(survey.base_files(self.worktree, rules), f"100644:{AS_IN_BASE}")
        state = State(files={**in_base, **self.then.state.files})
        export.write_files(self.worktree, FullSnapshot(self.then.record, state), rules, top)


def has_commits_of_others(worktree: Worktree, then: SnapshotRecord, tip: str | None) -> bool:
    """Whether the snapshot's branch is the user's, and has since got commits that were made elsewhere."""
    is_borrowed = worktree.record.branch_stays or not worktree.is_ours
    is_own = then.branch == worktree.branch and not is_borrowed
    if is_own or not then.branch or not tip:
        return False
    git = worktree.repo.git
    synced = worktree.record.brought_in or ()
    flags = ("--no-merges", "--ignore-missing")
    since = git("rev-list", *flags, tip, "--not", then.head, *synced, "--").lines
    return not foreign_commits.are_all_its_own(git, worktree, since)


def commits_since(worktree: Worktree, then: FullSnapshot, *tips: str) -> list[str]:
    """The commits up to these tips that the snapshot's HEAD lacks, newest first."""
    if set(tips) <= {then.record.head}:
        return []
    return worktree.repo.git(
        "rev-list", "--ignore-missing", *tips, f"^{then.record.head}", "--"
    ).lines


def _rule_files(paths: Collection[str]) -> set[str]:
    """Each `.gitignore` that would have a say on these paths."""
    folders = {"", *(folder for path in paths for folder in files.ancestors(path.rstrip("/")))}
    return {os.path.join(folder, ".gitignore") for folder in folders}


def _arrival(path: str, in_base: BaseFile | None) -> Difference:
    mode, blob = in_base or (trees.ABSENT, "")
    return Difference(path, trees.ABSENT, mode, "", blob)
