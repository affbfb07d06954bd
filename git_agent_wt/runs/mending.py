"""The commands that have a worktree's own agent mend what stops it from landing."""

from __future__ import annotations

from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import our_command


def conflict(worktree: Worktree) -> str | None:
    """For a conflict that `sync` has left there. None if no agent was ever asked there."""
    if not worktree.conversation:
        return None
    return our_command("ask", "--name", worktree.name, "Resolve the conflicts")


def failed_test(worktree: Worktree, test: str) -> str | None:
    """For a test that fails there. The agent needs full access to run it."""
    if not worktree.conversation:
        return None
    options = ("--name", worktree.name, "--access", "full", "--test", test)
    return our_command("ask", *options, f"Make this pass: {test}")
