"""`git agentwt apply`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import after_dashes, command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("apply", splits=True)
@click.argument("name", metavar="NAME[:WHEN] [-- PATH...]")
@options.owner
def apply(out: Terminal, name: str, owner: str | None) -> None:
    """Put a worktree's changes, or those to each PATH, in your checkout as uncommitted edits, all
    or nothing. The worktree stays."""
    from git_agent_wt.actions import apply
    from git_agent_wt.guard.inspection import Caller

    out.reply = {"commit": None, "files": None, "conflicts": [], "results": [], "operation": None}
    with out.repo() as repo:
        result = apply.apply(repo, name, Caller(owner), after_dashes())
    out.reply = plain_reply(result)
    if result.files:
        out.line(f"applied {result.name}: {count(result.files, 'file')} changed, nothing staged")
    else:
        out.line(f"your checkout already has everything in {result.name}")
    out.hint_at_undo(result.operation)
