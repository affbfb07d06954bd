"""Tries a worktree's changes on its target, and changes neither."""

from __future__ import annotations

from git_agent_wt.changes import own_changes
from git_agent_wt.changes.staging import Staged
from git_agent_wt.git.calls import Git
from git_agent_wt.history import branches
from git_agent_wt.state.worktree import Worktree


def conflicts(git: Git, worktree: Worktree, staged: Staged, target: str) -> list[str]:
    """The paths at which `merge` would stop. New objects go where those of `git` do."""
    parent = own_changes.as_concluded(git, worktree, staged.head)
    head = git.private_commit(staged.tree, [parent], "agentwt: trial merge")
    span = own_changes.span(git, worktree, head, target)
    with branches.with_attributes_at(worktree.repo, worktree.target_ref, target) as as_target:
        return own_changes.merge_whole(as_target.with_env(**git.env), span, target, head).conflicts
