"""Follows a worktree's branch to a new name, whoever has given it that."""

from __future__ import annotations

from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import admins
from git_agent_wt.repo.worktree import Worktree


def follow(worktree: Worktree) -> bool:
    """Notes it if the agent has given its branch another name, and says whether it has."""
    if not worktree.is_ours or worktree.record.intent:
        return False
    with suppress(AgentwtError, OSError):  # as in a sandbox; a later command will do it
        branch = admins.branch_at(worktree.repo, worktree.admin)
        if branch and branch != worktree.branch and _was_renamed_to(worktree, branch):
            note(worktree, branch, by_hand=True)
            return True
    return False


def _was_renamed_to(worktree: Worktree, branch: str) -> bool:
    """Only the reflog can tell this from a switch to someone else's branch."""
    git = worktree.repo.git
    if git.ids(worktree.ref):
        return False
    flags = ("--walk-reflogs", "--no-show-signature", "--format=%gs")
    actions = git("log", *flags, f"refs/heads/{branch}", "--").lines
    return any(action.startswith(f"Branch: renamed {worktree.ref} to ") for action in actions)


def note(worktree: Worktree, branch: str, by_hand: bool = False) -> None:
    """Stores the new name: first in those stacked on it, so that a kill leaves none behind."""
    for child in Worktree.load_all(worktree.repo):
        if child.target == worktree.branch:
            child.follow_target(branch)
    worktree.follow_branch(branch, by_hand)
