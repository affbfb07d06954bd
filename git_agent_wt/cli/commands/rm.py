"""`git agentwt rm`."""

from __future__ import annotations

from typing import Any

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("rm")
@options.names
@options.removing
def rm(out: Terminal, **given: Any) -> None:
    """Remove worktrees and their branches, unless that would lose work. Every removal can be
    undone with restore. The same as exit --remove."""
    from git_agent_wt.cli.leaving import leave

    leave(out, removing=True, **given)
