"""What `NAME[:WHEN]` means: a worktree as it is, as it lies in the trash, or at a snapshot.

It is read as its own changes, or as the point from which a fork goes on.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.changes import own_changes, staging
from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.git.uncommitted import copy_index, looking
from git_agent_wt.history import from_tree
from git_agent_wt.history.edits import Place
from git_agent_wt.state import lineage, provided, registry
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import export, layout, when
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.trash import manifest, store
from git_agent_wt.trash.store import Entry
from git_agent_wt.workspace import checkout
from git_agent_wt.worktrees import select


def find(repo: Repo, name: str | None) -> tuple[Worktree, str | None]:
    """The worktree that `NAME[:WHEN]` means, also in the trash, and the WHEN if there is one."""
    try:
        return select.one_or_trashed(repo, name), None
    except AgentwtError as error:
        # No name has a colon in it, but a path may.
        if error.code != "not-found" or not name or ":" not in name:
            raise
    # So may a label.
    stem, _, given = name.partition(":")
    if not stem or select.live(repo, stem) or select.resumable(repo, stem):
        return select.one_or_trashed(repo, stem or None), given
    stem, _, given = name.rpartition(":")
    return select.one_or_trashed(repo, stem or None), given


def read(worktree: Worktree, given: str | None = None, where: str = "of the diff") -> OwnChanges:
    """Its changes at that moment, or else the latest. `where` goes into a warning of omissions."""
    entry = store.entry_of(worktree)
    repo = worktree.repo
    if given is not None:
        return _of_commit(worktree, export.as_commit(worktree, when.snapshot_at(worktree, given)))
    if not entry:
        staged = staging.take(worktree)
        staging.warn_of_omissions(repo, staged, where)
        return own_changes.live(repo.git, worktree, staged)
    if not entry.had_folder:
        latest = export.latest_work(worktree)
        if commit := export.as_commit(worktree, latest) if latest else entry.checkpoint:
            return _of_commit(worktree, commit)
    return glance(repo.git, worktree)


def glance(git: Git, worktree: Worktree) -> OwnChanges:
    """The changes in its folder, wherever that lies. New objects go where those of `git` do."""
    entry = store.entry_of(worktree)
    if not entry:
        return own_changes.live(git, worktree, staging.in_scratch(git, worktree))
    head = entry.head or entry.tip or worktree.base
    if not entry.had_folder:
        return own_changes.at(git, worktree, head, trees.tree_of(git, head))

    return own_changes.at(git, worktree, head, _tree_in_trash(git, worktree.repo, entry, head))


def _of_commit(worktree: Worktree, commit: str) -> OwnChanges:
    """`commit` holds a snapshot's files, on top of its HEAD."""
    git = worktree.repo.git
    head, tree = git("rev-parse", f"{commit}^", f"{commit}^{{tree}}").lines
    return own_changes.at(git, worktree, head, tree)


class Fork(NamedTuple):
    """The worktree and the snapshot to go on from."""

    source: Worktree
    snapshot: FullSnapshot

    def base(self) -> str:
        """The commit from which the snapshot's changes are measured."""
        git = self.source.repo.git
        target = lineage.target_tip(git, self.source)
        return own_changes.base_against(git, self.source, self.snapshot.record.head, target)

    def put_on(self, record: Record) -> Record:
        """A new record, with what the source knows of where its own changes begin."""
        source = self.source.record
        return record._replace(
            forked_at=self.snapshot.record.head,
            landings=source.landings,
            brought_in=source.brought_in,
            syncs=source.syncs,
            former_tips=source.former_tips,
            former_parents=source.former_parents,
        )

    def check_out(self, worktree: Worktree, sparse: Sequence[str]) -> None:
        """Checks out the snapshot's HEAD. The committed files that the timeline has come from there.

        A filter may no longer be able to make them, as after `git lfs prune`.
        """
        git = worktree.repo.git
        head = self.snapshot.record.head
        held = {
            path for path in layout.of(self.source, self.snapshot).clean if not _steers_git(path)
        }
        back = [
            each for each in trees.differences(git, head, self.source.base) if each.path in held
        ]
        checkout.fill(worktree, sparse, trees.overlay(git, head, back) if back else head)
        arriving = [
            each for each in trees.differences(git, self.source.base, head) if each.path in held
        ]
        outside = from_tree.outside_sparse_checkout(Place.of(worktree), arriving)
        shown = {each.path for each in arriving} - outside
        export.write_files(self.source, self.snapshot, shown, worktree.folder)
        index.write(worktree.git, from_tree.entries_of(arriving, outside))
        index.refresh(worktree.git)

    def lay_into(self, worktree: Worktree) -> None:
        """Adds the uncommitted work to a fresh checkout. What was provided, it gets anew."""
        then = layout.of(self.source, self.snapshot)
        export.write_files(self.source, self.snapshot, then.work, worktree.folder)
        entries = then.entries(worktree.git)
        before = index.read(worktree.git, entries)
        index.write(worktree.git, entries)
        checkout.follow_entries(worktree, before, entries)


def _steers_git(path: str) -> bool:
    """Whether a checkout needs the file, to write the others."""
    return os.path.basename(path) in (".gitattributes", ".gitmodules")


def fork_at(repo: Repo, name_and_when: str) -> Fork:
    """Finds the snapshot, and makes sure that the repository has its commits."""
    source, given = find(repo, name_and_when)
    snapshot = when.snapshot_at(source, given or "")
    Timeline(repo, source.id).bring_back_objects(snapshot, source.base)
    return Fork(source, snapshot)


def _tree_in_trash(writing: Git, repo: Repo, entry: Entry, head: str) -> str:
    """What `git add -A` would have staged, without what was provided or is too large.

    New objects go where those of `writing` do.
    """
    with store.lock(repo, entry.id), files.scratch_folder() as scratch:
        top = entry.tree(repo)
        if not files.is_folder(top):
            raise AgentwtError("missing", f"the files of trash entry {entry.id} are not at {top}")
        git = looking(Git.at(top, repo.common, top)).with_env(**writing.env)
        git = git.with_config("core.sparseCheckout=false")
        git = copy_index(git, entry.admin(repo), scratch, ())
        # Shrinking has deleted the files that equal HEAD's.
        shrunk = {row.path for row in manifest.read(repo, entry) if row.oid}
        paths = [path for path in _differing(repo, entry, git, scratch) if path not in shrunk]
        gone = {path for path in paths if not _is_file(top, path)}
        tree = staging.write_tree(git, gone, set(paths) - gone)
    only_staged = [
        change for change in trees.differences(writing, tree, head) if change.path in shrunk
    ]
    return trees.overlay(writing, tree, only_staged) if only_staged else tree


def _differing(repo: Repo, entry: Entry, git: Git, scratch: Path) -> list[str]:
    top = entry.tree(repo)
    (scratch / "ignored").write_bytes(line_joined(map(registry.literal_pattern, entry.ignored)))
    new = git("ls-files", "-z", "--others", f"--exclude-from={scratch}/ignored").fields
    new = [path for path in new if _is_file(top, path)]
    new = [path for path in new if (top / path).lstat().st_size <= repo.config.max_file_size]
    rows = [row.partition("\t") for row in git("ls-files", "-z", "--stage", "--modified").fields]
    edited = [path for header, _, path in rows if not header.startswith(trees.GITLINK)]
    known = provided.load(entry.admin(repo))
    return [path for path in {*new, *edited} if not known.is_unchanged(top, path)]


def _is_file(top: Path, path: str) -> bool:
    return (
        os.path.lexists(top / path)
        and not files.is_folder(top / path)
        and not files.obstacle(top, path)
    )
