"""`git agentwt sync`."""

from __future__ import annotations

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("sync")
@options.name
@options.owner
def sync(out: Terminal, name: str | None, owner: str | None) -> None:
    """Commit a worktree's pending work, and merge its target into it. A conflict is left there,
    for you or an agent to resolve."""
    from git_agent_wt.actions import sync
    from git_agent_wt.guard.inspection import Caller
    from git_agent_wt.lifecycle import select

    out.reply = {"commit": None, "files": None, "conflicts": []}
    with out.repo() as repo:
        worktree = select.one(repo, name)
        result = sync.sync(repo, worktree.name, Caller(owner))
    out.reply = plain_reply(result)
    if result.commit:
        out.line(f"merged {worktree.target} into {worktree.name}: {count(result.files, 'file')}")
    else:
        out.line(f"{worktree.name} already has all of {worktree.target}")
