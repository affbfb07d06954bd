"""`git agentwt status`."""

from __future__ import annotations

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("status")
@options.name
def status(out: Terminal, name: str | None) -> None:
    """Show what is known of one worktree."""
    from git_agent_wt.actions import status
    from git_agent_wt.cli.render import worktrees

    with out.repo() as repo:
        out.reply["worktree"] = worktree = status.status(repo, name)
    worktrees.details(out, worktree)
