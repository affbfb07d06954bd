"""`git agentwt snapshot`."""

from __future__ import annotations

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("snapshot")
@options.name
@options.message
def snapshot(out: Terminal, name: str | None, message: str | None) -> None:
    """Add a worktree as it is now to its timeline: HEAD, what is staged, and every file that is
    not ignored. MSG is its label."""
    from git_agent_wt.actions import snapshot

    with out.repo() as repo:
        result = snapshot.snapshot(repo, name, message)
    out.reply = plain_reply(result)
    moment = f"{result.name}:{result.snapshot}"
    if result.is_new:
        out.line(f"took snapshot {moment}, with changes in {count(result.files, 'file')}")
    else:
        out.line(f"nothing has changed since snapshot {moment}")
