"""`git agentwt run`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("run", allow_interspersed_args=False)
@click.option("--name", metavar="NAME", help="The worktree's name, instead of a made-up one.")
@options.start
@options.running
@options.here
@options.command
def run(out: Terminal, name: str | None, command: Sequence[str], **given: Any) -> None:
    """Run CMD in a new worktree. The worktree is preserved if CMD changes something and succeeds
    or is interrupted. Otherwise it is cleaned up, and any work goes to the trash."""
    from git_agent_wt.cli import running
    from git_agent_wt.runs.job import Order

    console = running.console(out)
    how = options.run_options_of(given)
    order = Order(command, name, options.start_of(given), how, given["group"])
    with out.repo() as repo:
        running.one(out, repo, order, console, given["detach"])
