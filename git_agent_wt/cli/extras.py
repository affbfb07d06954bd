"""The optional parts of the package, and how to add one to this installation."""

from __future__ import annotations

import sys

from git_agent_wt.wording import shell

_EXTRAS = {"mcp": ("the MCP server", "mcp>=2.4,<3"), "ui": ("the dashboard", "textual>=8,<9")}


def how_to_get(extra: str) -> str:
    """The message for an installation that lacks that extra."""
    what, requirement = _EXTRAS[extra]
    adding = [sys.executable, "-m", "pip", "install"]
    if "pipx" in sys.prefix:
        adding = ["pipx", "inject", "git-agentwt"]
    line = shell(*adding, requirement)
    return f"{what} needs the extra git-agentwt[{extra}]; install it with: {line}"
