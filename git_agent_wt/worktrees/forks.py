"""`--base NAME:WHEN`: a new worktree that goes on from another's snapshot."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.git import index, trees
from git_agent_wt.history import from_tree
from git_agent_wt.history.edits import Place
from git_agent_wt.state import lineage
from git_agent_wt.state.records import Lineage, Record
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import layout, when
from git_agent_wt.timeline.layout import SnapshotLayout
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.workspace import checkout
from git_agent_wt.worktrees import stacks


class Fork(NamedTuple):
    """The snapshot to go on from."""

    layout: SnapshotLayout

    @classmethod
    def at(cls, source: Worktree, given: str) -> Fork:
        """Finds the snapshot that a WHEN means, and makes sure that the repository has its commits."""
        snapshot = when.snapshot_at(source, given)
        Timeline(source.repo, source.id).bring_back_objects(snapshot, source.base)
        return cls(layout.of(source, snapshot))

    @property
    def source(self) -> Worktree:
        return self.layout.source

    @property
    def head(self) -> str:
        return self.layout.snapshot.record.head

    def base(self) -> str:
        """The commit from which the snapshot's changes are measured."""
        git = self.source.repo.git
        target = lineage.target_tip(git, self.source)
        return own_changes.base_against(git, self.source, self.head, target)

    def put_on(self, record: Record) -> Record:
        """A new record, with what the source knows of where its own changes begin."""
        source = self.source.record
        return record._replace(
            forked_at=self.head,
            landings=source.landings,
            brought_in=source.brought_in,
            syncs=source.syncs,
            former_tips=source.former_tips,
            former_parents=source.former_parents,
        )

    def join_stack(self, worktree: Worktree, by_target: Lineage) -> None:
        """Puts the new worktree where its source is in a stack, or would be after a restore."""
        inherited = self.source.record.lineage
        found = inherited if inherited.parents else by_target
        sources = [*by_target.sources, *inherited.sources]
        worktree.note_lineage(found._replace(sources=sources, start=inherited.start))
        if self.source.removal:
            stacks.catch_up(worktree, since=self.source.removal.time)

    def check_out(self, worktree: Worktree, sparse: Sequence[str]) -> None:
        """Gives the new worktree the files and the index of the snapshot's HEAD."""
        tree = self.layout.to_check_out(self.head)
        checkout.fill(worktree, sparse, tree)
        lacking = trees.differences(worktree.repo.git, tree, self.head)
        outside = from_tree.outside_sparse_checkout(Place.of(worktree), lacking)
        self.layout.write({change.path for change in lacking} - outside, worktree.folder)
        index.write(worktree.git, from_tree.entries_of(lacking, outside))
        index.refresh(worktree.git)

    def add_work(self, worktree: Worktree) -> None:
        """Adds the uncommitted work to that checkout. What was provided, the worktree gets anew."""
        self.layout.write(self.layout.work, worktree.folder)
        entries = self.layout.entries(worktree.git)
        before = index.read(worktree.git, entries)
        index.write(worktree.git, entries)
        checkout.follow_entries(worktree, before, entries)
