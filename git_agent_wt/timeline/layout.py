"""How a snapshot is laid down: git checks its HEAD out, and the timeline writes the `exact` paths.

A fork and a rebuild do that in a new folder, and a rewind as an edit that can be undone.
A file that a snapshot lacks was not always deleted, and one that it has was not always work.
"""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.uncommitted import Reading
from git_agent_wt.state import provided
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import export, survey
from git_agent_wt.timeline.log import PROVIDED, FullSnapshot

_READ_BY_A_CHECKOUT = (".gitattributes", ".gitmodules")


class SnapshotLayout(NamedTuple):
    """A snapshot's paths, by what they were. Any other is as git checks its HEAD out."""

    source: Worktree
    """The worktree whose timeline has the snapshot."""
    snapshot: FullSnapshot
    work: set[str]
    """Uncommitted work, deletions too."""
    provided: set[str]
    """What the tool or set-up had made, edited or deleted."""
    clean: set[str]
    """The files that it holds, and in which git saw no change."""
    hidden: set[str]
    """The files of its HEAD that a sparse checkout had left out."""

    @property
    def exact(self) -> set[str]:
        """The paths that the snapshot itself decides."""
        return self.work | self.provided | self.clean

    def without(self, paths: set[str]) -> SnapshotLayout:
        """The layout that leaves these paths to git."""
        return self._replace(
            work=self.work - paths, provided=self.provided - paths, clean=self.clean - paths
        )

    def to_check_out(self, tree: str) -> str:
        """The tree, with the base's version of each committed file that the timeline will write.

        A filter may no longer be able to make such a file, as after `git lfs prune`.
        """
        git = self.source.repo.git
        held = {path for path in self.clean if os.path.basename(path) not in _READ_BY_A_CHECKOUT}
        to_base = trees.differences(git, tree, self.source.base)
        spared = [change for change in to_base if change.path in held]
        return trees.overlay(git, tree, spared) if spared else tree

    def write(self, paths: Collection[str], top: Path) -> None:
        """Writes these exact paths under `top`, a folder that nobody else has yet."""
        export.write_files(self.source, self.snapshot, paths, top)

    def entries(self, git: Git) -> dict[str, list[str]]:
        """The index entries of what was staged, and of work that a sparse checkout would hide."""
        shown = {
            path: [" ".join(index.parse(entries[0])._replace(flag=index.PLAIN))]
            for path, entries in index.read(git, self.work).items()
            if index.is_outside_sparse(entries) and not self.snapshot.state.files.get(path)
        }
        return {**shown, **self.snapshot.state.staged}


def of(worktree: Worktree, snapshot: FullSnapshot) -> SnapshotLayout:
    """Sorts a snapshot's paths. The repository must have its HEAD."""
    state = snapshot.state
    head = snapshot.record.head
    committed = {each.path for each in trees.differences(worktree.repo.git, worktree.base, head)}
    others = (committed | state.files.keys()) - survey.uncommitted_in(state)
    others.difference_update(snapshot.record.left_out)
    tracked = set(survey.files_in(worktree, head, others))
    held = {path for path in others if state.files.get(path)}
    marked = {name.removeprefix(PROVIDED) for name in state.notes if name.startswith(PROVIDED)}
    # Release 1.1 marks nothing, so the worktree's own record has a say too.
    recorded = provided.load(worktree.admin).fingerprints.keys() - state.uncommitted.keys()
    given = (others & marked) | (held & recorded) | (held - tracked)
    work = set(export.uncommitted_paths(snapshot))
    return SnapshotLayout(
        worktree, snapshot, work, given, clean=held - given, hidden=tracked - held - given
    )


def disown(worktree: Worktree, paths: Collection[str]) -> None:
    """Keeps these files and folders out of the worktree's own changes, until they change.

    The trash keeps them even so.
    """
    if not paths:
        return
    status = Reading(worktree.folder, worktree.admin).wait()
    wanted = set(paths)
    folders = tuple(path for path in paths if path.endswith("/"))
    found = {path for path in status.paths if path in wanted or path.startswith(folders)}
    fingerprints = {path: provided.fingerprint(worktree.folder / path) for path in found}
    edited = {change.path: change.blob for change in status.changes if change.path in found}
    known = provided.load(worktree.admin)
    updated = known._replace(
        copies=[path for path in known.copies if path not in found],
        fingerprints=known.fingerprints | fingerprints,
        maybe_work=sorted(found.union(known.maybe_work or ())),
        edited_blobs=(known.edited_blobs or {}) | edited,
    )
    provided.save(worktree.admin, updated)
