"""`git agentwt apply`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("apply")
@click.argument("name")
@options.owner
def apply(out: Terminal, name: str, owner: str | None) -> None:
    """Put a worktree's changes in your checkout as uncommitted edits, all or nothing. The
    worktree stays."""
    from git_agent_wt.actions import apply
    from git_agent_wt.guard.inspection import Caller
    from git_agent_wt.lifecycle import select

    out.reply = {"commit": None, "files": None, "conflicts": [], "results": []}
    with out.repo() as repo:
        name = select.one(repo, name).name
        result = apply.apply(repo, name, Caller(owner))
    out.reply = plain_reply(result)
    if result.files:
        out.line(f"applied {name}: {count(result.files, 'file')} changed, nothing staged")
    else:
        out.line(f"your checkout already has everything in {name}")
