"""`git agentwt sync`."""

from __future__ import annotations

from typing import Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("sync")
@options.name
@options.rebase
@click.option("--from", "source", metavar="REV", help="Bring this in instead of the target.")
@options.message
@options.owner
def sync(out: Terminal, name: str | None, owner: str | None, **given: Any) -> None:
    """Commit a worktree's uncommitted work, and merge its target into it. A conflict is left
    there, for you or an agent to resolve."""
    from git_agent_wt.actions import sync
    from git_agent_wt.guard.inspection import Caller

    out.reply = {"commit": None, "files": None, "conflicts": [], "operation": None}
    with out.repo() as repo:
        result = sync.sync(repo, name, sync.SyncOptions(**given), Caller(owner))
        out.reply = plain_reply(result)
        if result.conflicts:
            raise sync.conflict_error(repo, result)
    files = count(result.files or 0, "file")
    if not result.commit:
        out.line(f"{result.name} already has all of {result.source}")
    elif given["rebase"]:
        out.line(f"rebased {result.name} onto {result.source}: {files}")
    else:
        out.line(f"merged {result.source} into {result.name}: {files}")
    out.hint_at_undo(result.operation)
