"""`git agentwt enter`."""

from __future__ import annotations

from typing import Any

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("enter")
@options.name
@options.start
def enter(out: Terminal, name: str | None, **given: Any) -> None:
    """Make a worktree on a new branch, and print its path. As awt enter, it also
    takes your shell there."""
    from git_agent_wt.actions import enter

    with out.repo() as repo:
        out.reply["worktree"] = worktree = enter.enter(repo, name, options.start_of(given))
    out.shell.move_to(repo.counterpart_in(worktree.path))
    out.path(worktree.path)
