"""`git agentwt restore`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("restore")
@click.argument("name", metavar="NAME|ID")
@click.option("--as", "new_name", metavar="NAME", help="Restore it under another name.")
@options.owner
def restore(out: Terminal, name: str, new_name: str | None, owner: str | None) -> None:
    """Bring back a removed worktree with its files, commits, index and any paused operation, or
    rebuild one whose folder is missing. Prints its path."""
    from git_agent_wt.actions import restore

    with out.repo() as repo:
        out.reply["worktree"] = worktree = restore.restore(repo, name, new_name, owner)
    out.path(worktree.path)
