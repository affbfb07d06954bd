"""`git agentwt help`."""

from __future__ import annotations

import click

from git_agent_wt.cli import text
from git_agent_wt.cli.define import command
from git_agent_wt.cli.root import overview, root
from git_agent_wt.cli.terminal import Terminal


@command("help", has_json=False)
@click.argument("topic", required=False, metavar="[COMMAND]")
@click.option("--all", "everything", is_flag=True, help="Every command, not only the daily ones.")
def help_(out: Terminal, topic: str | None, everything: bool) -> None:
    """List the commands, or one command's options."""
    if not topic:
        print(overview(everything))
        return
    context = click.get_current_context().find_root()
    name, found, _ = root.resolve_command(context, [topic])
    assert found
    print(text.safe_lines(click.Context(found, context, name).get_help()))
