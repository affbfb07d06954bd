"""`git agentwt hook`."""

from __future__ import annotations

import sys

import click

from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("hook", has_json=False)
@click.argument(
    "kind", type=click.Choice(["claude-code", "snapshot"]), metavar="claude-code|snapshot"
)
def hook(out: Terminal, kind: str) -> None:
    """Serve a client's hook, which sends JSON on stdin. claude-code serves WorktreeCreate and
    WorktreeRemove. snapshot takes one before a tool call, labelled with that call."""
    from git_agent_wt.agents import claude_code, tool_calls

    request = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    if kind == "snapshot":
        tool_calls.snapshot(request, out)
    elif path := claude_code.serve(request, out):
        out.path(path)
