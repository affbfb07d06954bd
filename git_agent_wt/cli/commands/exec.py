"""`git agentwt exec`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options, working
from git_agent_wt.cli.define import after_dashes, command
from git_agent_wt.cli.terminal import Terminal


@command("exec", has_json=False, splits=True)
@click.argument("name", required=False, metavar="[NAME] [-- CMD [ARG]...]")
@options.here
def exec_(out: Terminal, name: str | None, here: bool) -> None:
    """Run CMD in a worktree, or with no CMD your shell. Unlike run, it gives no verdict."""
    from git_agent_wt.actions.exec import exec_in

    with out.repo() as repo:
        status = exec_in(repo, name, after_dashes() or [working.users_shell()], here)
    raise click.exceptions.Exit(status)
