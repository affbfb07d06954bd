"""`git agentwt path`."""

from __future__ import annotations

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("path")
@options.name
def path(out: Terminal, name: str | None) -> None:
    """Print a worktree's absolute path."""
    from git_agent_wt.actions import path

    with out.repo(from_files=True) as repo:
        out.reply["path"] = folder = path.path(repo, name)
    out.path(folder)
