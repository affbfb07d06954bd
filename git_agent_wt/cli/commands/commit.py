"""`git agentwt commit`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("commit")
@options.name
@options.message
@options.owner
def commit(out: Terminal, name: str | None, message: str | None, owner: str | None) -> None:
    """Commit everything that is uncommitted in a worktree on its branch, ready to push."""
    from git_agent_wt.actions import commit
    from git_agent_wt.guard.inspection import Caller

    if message is None:
        raise click.UsageError("a commit message is needed: -m MSG")
    with out.repo() as repo:
        result = commit.commit(repo, name, message, Caller(owner))
    out.reply = plain_reply(result)
    if result.commit:
        out.line(f"committed {count(result.files, 'file')} in {result.name} as {result.commit[:7]}")
    else:
        out.line(f"nothing to commit in {result.name}")
    out.hint_at_undo(result.operation)
