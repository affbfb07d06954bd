"""The changes that a caller means: as they are, as they lie in the trash, or at `NAME:WHEN`."""

from __future__ import annotations

from git_agent_wt.changes import own_changes, staging
from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import export, when
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Found


def find(repo: Repo, name: str | None) -> tuple[Found, str | None]:
    """The worktree that `NAME[:WHEN]` means, also in the trash, and the WHEN if there is one."""
    try:
        return select.one_or_trashed(repo, name), None
    except AgentwtError as error:
        # No name has a colon in it, but a path may.
        if error.code != "not-found" or not name or ":" not in name:
            raise
    stem, _, moment = name.rpartition(":")
    return select.one_or_trashed(repo, stem or None), moment


def read(found: Found, moment: str | None = None, where: str = "of the diff") -> OwnChanges:
    """Its changes at that moment, or else the latest. `where` goes into a warning of omissions."""
    worktree, entry = found.worktree, found.entry
    repo = worktree.repo
    if moment is not None:
        return _of_commit(worktree, export.as_commit(worktree, when.moment_at(worktree, moment)))
    if not entry:
        staged = staging.take(worktree)
        staging.warn_of_omissions(repo, staged, where)
        return own_changes.live(repo.git, worktree, staged)
    if not entry.had_folder:
        latest = export.latest_work(worktree)
        if commit := export.as_commit(worktree, latest) if latest else entry.checkpoint:
            return _of_commit(worktree, commit)
    return glance(repo.git, found)


def glance(git: Git, found: Found) -> OwnChanges:
    """The changes in its folder, wherever that lies. New objects go where those of `git` do."""
    worktree, entry = found.worktree, found.entry
    if not entry:
        return own_changes.live(git, worktree, staging.in_scratch(git, worktree))
    head = entry.head or entry.tip or worktree.base
    if not entry.had_folder:
        return own_changes.at(git, worktree, head, trees.tree_of(git, head))
    from git_agent_wt.trash import peek

    return own_changes.at(git, worktree, head, peek.tree_of(git, worktree.repo, entry, head))


def _of_commit(worktree: Worktree, commit: str) -> OwnChanges:
    """`commit` holds a snapshot's files, on top of its HEAD."""
    git = worktree.repo.git
    head, tree = git("rev-parse", f"{commit}^", f"{commit}^{{tree}}").lines
    return own_changes.at(git, worktree, head, tree)
