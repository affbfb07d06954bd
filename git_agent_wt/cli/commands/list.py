"""`git agentwt list`."""

from __future__ import annotations

from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("list")
def list_(out: Terminal) -> None:
    """Show each worktree's state, age, changes and command. Those that hold nothing new are
    dimmed."""
    from git_agent_wt.actions.list import list_worktrees
    from git_agent_wt.cli.render import worktrees

    with out.repo() as repo:
        out.reply["worktrees"] = found = list_worktrees(repo)
    worktrees.table(out, found)
