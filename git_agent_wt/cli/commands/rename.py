"""`git agentwt rename`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply


@command("rename")
@click.argument("old")
@click.argument("new")
@options.owner
def rename(out: Terminal, old: str, new: str, owner: str | None) -> None:
    """Give a worktree, its folder and its branch a new name. A branch that was not named after
    the worktree keeps its name."""
    from git_agent_wt.actions import rename
    from git_agent_wt.guard.inspection import Caller

    with out.repo() as repo:
        result = rename.rename(repo, old, new, Caller(owner))
    out.reply = plain_reply(result)
    out.line(f"renamed {old} to {new} (branch {result.worktree.branch})")
    out.hint_at_undo(result.operation)
