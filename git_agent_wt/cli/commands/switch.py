"""`git agentwt switch`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options, switching
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("switch")
@click.argument("name", required=False, metavar="[NAME | BRANCH | - | @]")
@options.owner
def switch(out: Terminal, name: str | None, owner: str | None) -> None:
    """Go to a worktree, back (-), or to the main checkout (@). A branch that has no worktree gets
    one. With no argument, pick from the dashboard. Your shell moves if you call this as awt switch;
    see install shell."""
    with out.repo(from_files=True) as repo:
        if name is None:
            from git_agent_wt.cli import dashboard

            name = dashboard.choose(out, repo, is_picker=True)
        if name is not None:
            switching.go(out, repo, name, owner)
