"""`git agentwt help`."""

from __future__ import annotations

import click

from git_agent_wt.cli import text
from git_agent_wt.cli.define import command
from git_agent_wt.cli.root import root
from git_agent_wt.cli.terminal import Terminal


@command("help", has_json=False)
@click.argument("topic", required=False, metavar="[COMMAND]")
def help_(out: Terminal, topic: str | None) -> None:
    """List the commands, or one command's options."""
    context = click.get_current_context().find_root()
    if topic:
        name, found, _ = root.resolve_command(context, [topic])
        assert found
        context = click.Context(found, context, name)
    print(text.safe_lines(context.get_help()))
