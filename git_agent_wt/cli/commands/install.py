"""`git agentwt install`."""

from __future__ import annotations

from collections.abc import Sequence
from importlib.util import find_spec

import click

from git_agent_wt.cli import extras, installing, options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.setup.targets import CLIENTS, TARGETS


@command("install")
@click.argument("targets", nargs=-1, required=True, type=click.Choice(TARGETS), metavar="TARGET...")
@options.for_user
def install(out: Terminal, targets: Sequence[str], for_user: bool) -> None:
    """Install each TARGET: hooks (in this repository); shell (the function awt), completion or man
    (for you); or the MCP server for claude-code, qwen, codex, gemini or cursor. It can be repeated,
    and keeps everything else."""
    from git_agent_wt.actions import install

    installing.refuse_global_hooks(targets, for_user)
    results = installing.change_each(out, install.install, targets, for_user)
    if set(targets) & set(CLIENTS) and not find_spec("mcp"):
        out.tell("warning", extras.how_to_get("mcp"))
    installing.raise_if_left_to_the_user(results)
