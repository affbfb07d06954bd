"""`git agentwt hook`."""

from __future__ import annotations

import sys

import click

from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("hook", has_json=False)
@click.argument("client", type=click.Choice(["claude-code"]), metavar="claude-code")
def hook(out: Terminal, client: str) -> None:
    """Serve Claude Code's WorktreeCreate and WorktreeRemove hooks, which send JSON on stdin."""
    from git_agent_wt.agents import claude_code

    request = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    if path := claude_code.serve(request, out):
        out.path(path)
