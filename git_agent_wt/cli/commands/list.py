"""`git agentwt list`."""

from __future__ import annotations

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("list")
@options.flag("--size", help="Also show the disk space that each takes.")
def list_(out: Terminal, size: bool) -> None:
    """Show the worktrees, with those that need you first. Below them come those that are being set
    up, those that other tools made, and the last day's failed runs."""
    from git_agent_wt.actions.list import overview
    from git_agent_wt.cli.render import listing

    with out.repo(from_files=True) as repo:
        found = overview(repo, with_sizes=size)
    out.reply = found._asdict()
    listing.show(out, found)
