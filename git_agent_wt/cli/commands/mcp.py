"""`git agentwt mcp`."""

from __future__ import annotations

import gc

from git_agent_wt.cli import extras
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError


@command("mcp", has_json=False)
def mcp(out: Terminal) -> None:
    """Serve the Model Context Protocol on stdin and stdout. Agent clients start this; see
    install."""
    try:
        from git_agent_wt.agents import mcp_server
    except ImportError:
        raise AgentwtError("not-installed", extras.how_to_get("mcp")) from None
    gc.enable()
    mcp_server.serve()
