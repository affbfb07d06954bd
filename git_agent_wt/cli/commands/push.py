"""`git agentwt push`."""

from __future__ import annotations

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("push")
@options.name
@options.message
@options.flag("--pr", help="Then open a pull request, with gh or glab.")
@options.owner
def push(out: Terminal, name: str | None, message: str | None, pr: bool, owner: str | None) -> None:
    """Commit a worktree's pending work, and push its branch under its own name. It never forces,
    and never pushes to the target branch."""
    from git_agent_wt.actions import push
    from git_agent_wt.guard.inspection import Caller

    with out.repo() as repo:
        result = push.push(repo, name, message, Caller(owner), with_request=pr)
    out.reply = plain_reply(result)
    committed = f", with {count(result.files, 'file')} newly committed" if result.files else ""
    out.line(f"pushed {result.branch} to {result.remote}{committed}")
    if result.url:
        out.line(f"{'opened' if result.opened else 'open a pull request at'} {result.url}")
