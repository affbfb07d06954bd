"""`git agentwt hook`."""

from __future__ import annotations

import sys

import click

from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("hook", has_json=False)
@click.argument(
    "kind",
    type=click.Choice(["agent", "claude-code", "snapshot"]),
    metavar="agent|claude-code|snapshot",
)
def hook(out: Terminal, kind: str) -> None:
    """Serve a client's hook, which sends JSON on stdin. agent notes whether it works or waits,
    and takes a snapshot before a tool call. snapshot only takes one. claude-code makes and
    removes that client's worktrees."""
    from git_agent_wt.agents import tool_calls

    request = b"" if sys.stdin.isatty() else sys.stdin.buffer.read()
    if kind == "agent":
        tool_calls.serve(request, out)
    elif kind == "snapshot":
        tool_calls.snapshot(request, out)
    else:
        from git_agent_wt.agents import claude_code

        if path := claude_code.serve(request, out):
            out.path(path)
