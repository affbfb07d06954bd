"""A worktree's files as a tree: as they are, as they lie in the trash, or at `NAME:WHEN`."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.changes import own_changes, staging
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.uncommitted import Reading
from git_agent_wt.state import provided, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import export, when
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Found


class Version(NamedTuple):
    """Its own changes are the difference from `start` to `tree`."""

    worktree: Worktree
    head: str
    tree: str

    @property
    def start(self) -> str:
        git = self.worktree.repo.git
        target = own_changes.target_tip(git, self.worktree)
        return own_changes.span(git, self.worktree, self.head, target, self.tree).start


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


def read(found: Found, moment: str | None = None, where: str = "of the diff") -> Version:
    """The version at that moment, or else the latest. `where` goes into a warning of omissions."""
    worktree = found.worktree
    repo = worktree.repo
    if moment is not None:
        return _of_commit(worktree, export.as_commit(worktree, when.moment_at(worktree, moment)))
    if found.entry:
        return _in_trash(found)
    staged = staging.take(worktree)
    staging.warn_of_omissions(repo, staged, where)
    return Version(worktree, own_changes.as_concluded(repo.git, worktree, staged.head), staged.tree)


def glance(git: Git, found: Found) -> tuple[str, str]:
    """Where its own changes begin, and its files. New objects go where those of `git` do."""
    worktree, entry = found.worktree, found.entry
    if entry:
        from git_agent_wt.trash import peek

        head = entry.head or entry.tip or worktree.base
        tree = peek.tree_of(git, worktree.repo, entry, head) if entry.had_folder else head
    else:
        registry.require_folder(worktree)
        status = Reading(worktree.folder, worktree.admin).wait()
        status = provided.without_provided(status, worktree.folder, worktree.admin)
        staged = staging.in_scratch(git, worktree, status)
        head = own_changes.as_concluded(git, worktree, staged.head)
        tree = staged.tree
    target = own_changes.target_tip(git, worktree)
    return own_changes.span(git, worktree, head, target, tree).start, tree


def _in_trash(found: Found) -> Version:
    from git_agent_wt.trash import peek

    worktree, entry = found.worktree, found.entry
    assert entry
    head = entry.head or entry.tip or worktree.base
    if entry.had_folder:
        return Version(worktree, head, peek.tree_of(worktree.repo.git, worktree.repo, entry, head))
    moment = export.latest_work(worktree)
    if commit := export.as_commit(worktree, moment) if moment else entry.checkpoint:
        return _of_commit(worktree, commit)
    return Version(worktree, head, trees.tree_of(worktree.repo.git, head))


def _of_commit(worktree: Worktree, commit: str) -> Version:
    head, tree = worktree.repo.git("rev-parse", f"{commit}^", f"{commit}^{{tree}}").lines
    return Version(worktree, head, tree)
