"""What `NAME[:WHEN]` means: a worktree as it is, as it lies in the trash, or at a snapshot."""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.changes import own_changes, staging
from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.git.uncommitted import copy_index, looking
from git_agent_wt.state import provided, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import export, when
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.trash import manifest, store
from git_agent_wt.trash.store import Entry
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
    """The own changes at the `given` WHEN, or else now. `where` goes into a warning of omissions."""
    entry = store.entry_of(worktree)
    repo = worktree.repo
    if given is not None:
        return _of_snapshot(worktree, when.snapshot_at(worktree, given))
    if landed := _as_landed(repo.git, worktree):
        return landed
    if not entry:
        staged = staging.take(worktree)
        staging.warn_of_omissions(repo, staged, where)
        return own_changes.live(repo.git, worktree, staged)
    if not entry.had_folder and (latest := export.latest_work(worktree)):
        return _of_snapshot(worktree, latest)
    return glance(repo.git, worktree)


def glance(git: Git, worktree: Worktree) -> OwnChanges:
    """The changes in the worktree's folder, even in the trash. New objects go where those of `git` do."""
    entry = store.entry_of(worktree)
    if landed := _as_landed(git, worktree):
        return landed
    if not entry:
        return own_changes.live(git, worktree, staging.in_scratch(git, worktree))
    head = entry.head or entry.tip or worktree.base
    if not entry.had_folder:
        return own_changes.at(git, worktree, head, trees.tree_of(git, head))

    return own_changes.at(git, worktree, head, _tree_in_trash(git, worktree.repo, entry, head))


def _as_landed(git: Git, worktree: Worktree) -> OwnChanges | None:
    """What a worktree that has landed and gone did to its target."""
    delivery = worktree.record.delivery
    if not delivery or not worktree.removal or not worktree.removal.is_a_landing:
        return None
    return own_changes.between(git, worktree, delivery.before, delivery.commit)


def _of_snapshot(worktree: Worktree, snapshot: FullSnapshot) -> OwnChanges:
    git = worktree.repo.git
    tree = trees.tree_of(git, export.as_commit(worktree, snapshot))
    return own_changes.at(git, worktree, snapshot.record.head, tree)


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
