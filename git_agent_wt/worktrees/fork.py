"""`--base NAME:WHEN`: a new worktree that goes on from a snapshot of another."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.git import index
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import export, when
from git_agent_wt.timeline.log import Moment
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.worktrees import versions


class Fork(NamedTuple):
    """The worktree and the snapshot to go on from."""

    source: Worktree
    moment: Moment

    def base(self) -> str:
        """The commit from which the snapshot's changes are measured."""
        git = self.source.repo.git
        target = own_changes.target_tip(git, self.source)
        return own_changes.base_against(git, self.source, self.moment.snapshot.head, target)

    def put_on(self, record: Record) -> Record:
        """A new record, with what the source knows of where its own changes begin."""
        source = self.source.record
        return record._replace(
            forked_at=self.moment.snapshot.head,
            landings=source.landings,
            brought_in=source.brought_in,
            syncs=source.syncs,
            former_tips=source.former_tips,
        )

    def lay_into(self, worktree: Worktree) -> None:
        """Adds the uncommitted work to a fresh checkout of the snapshot's HEAD."""
        export.write_files(
            self.source, self.moment, export.uncommitted_paths(self.moment), worktree.folder
        )
        index.write(worktree.git, self.moment.state.staged)


def at(repo: Repo, name_and_when: str) -> Fork:
    """Finds the snapshot, and makes sure that the repository has its commits."""
    found, given = versions.find(repo, name_and_when)
    source = found.worktree
    moment = when.moment_at(source, given or "")
    Timeline(repo, source.id).bring_back_objects(moment, source.base)
    return Fork(source, moment)
