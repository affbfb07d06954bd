"""Commands for working in one worktree."""

from __future__ import annotations

import os
from typing import Any

import click

from git_agent_wt.cli import options, render
from git_agent_wt.cli.commands import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("enter", "Make a worktree, print its path", "redis")
@options.name
@options.start
def enter(out: Terminal, name: str | None, **given: Any) -> None:
    """Make a worktree on a new branch, and print its path. It cannot change your shell's directory:
    use cd "$(git agentwt enter NAME)", or exec."""
    from git_agent_wt.actions import enter

    with out.repo() as repo:
        out.reply["worktree"] = worktree = enter.enter(repo, name, options.start_of(given))
    out.path(worktree.path)


@command(
    "exec", "Run a command or a shell in one", "redis -- make test", reports=False, splits=True
)
@click.argument("name", required=False, metavar="[NAME] [-- CMD [ARG]...]")
def exec_(out: Terminal, name: str | None) -> None:
    """Run CMD in a worktree, or with no CMD your shell. Unlike run, it gives no verdict."""
    from git_agent_wt.actions import session
    from git_agent_wt.repo import staging
    from git_agent_wt.workspace import supervisor

    words = click.get_current_context().meta.get("after") or [os.environ.get("SHELL") or "/bin/sh"]
    with out.repo() as repo:
        record = session.find(repo, name)
        staging.require_folder(repo, record)
        session.update(repo, record)
    supervisor.become(repo, record, words)


@command("path", "Print a worktree's path", "redis")
@options.name
def path(out: Terminal, name: str | None) -> None:
    """Print a worktree's absolute path."""
    from git_agent_wt.actions import session
    from git_agent_wt.repo import staging

    with out.repo() as repo:
        record = session.find(repo, name)
        staging.require_folder(repo, record)
    out.reply["path"] = record.folder(repo)
    out.path(record.folder(repo))


@command("status", "Show one worktree in detail", "redis")
@options.name
def status(out: Terminal, name: str | None) -> None:
    """Show what is known of one worktree."""
    from git_agent_wt.actions import session, status

    with out.repo() as repo:
        out.reply["worktree"] = worktree = status.describe(repo, session.find(repo, name))
    render.worktree(out, worktree)


@command("commit", "Commit its pending work", "redis -m 'Add Redis'")
@options.name
@options.message
def commit(out: Terminal, name: str | None, message: str | None) -> None:
    """Commit everything that is uncommitted in a worktree on its branch, ready to push."""
    from git_agent_wt.actions import commit, session

    if message is None:
        raise click.UsageError("a commit message is needed: -m MSG")
    with out.repo() as repo:
        record = session.find(repo, name)
        result = commit.commit(repo, record, message)
    out.reply = plain_reply(result)
    made = (
        result.commit
        and f"committed {count(result.files, 'file')} in {record.name} as {result.commit[:7]}"
    )
    out.line(made or f"nothing to commit in {record.name}")


@command("sync", "Merge the target into it", "redis")
@options.name
def sync(out: Terminal, name: str | None) -> None:
    """Commit a worktree's pending work, and merge its target into it. A conflict is left there, for you
    or an agent to resolve."""
    from git_agent_wt.actions import session, sync

    out.reply = {"commit": None, "files": None, "conflicts": []}
    with out.repo() as repo:
        record = session.find(repo, name)
        result = sync.sync(repo, record)
    out.reply = plain_reply(result)
    made = (
        result.commit
        and f"merged {record.target} into {record.name}: {count(result.files, 'file')}"
    )
    out.line(made or f"{record.name} already has all of {record.target}")


@command("apply", "Copy its changes to your checkout", "redis")
@click.argument("name")
def apply(out: Terminal, name: str) -> None:
    """Put a worktree's changes in your checkout as uncommitted edits, all or nothing. The worktree stays."""
    from git_agent_wt.actions import apply, session

    out.reply = {"commit": None, "files": None, "conflicts": [], "results": []}
    with out.repo() as repo:
        record = session.find(repo, name)
        result = apply.apply(repo, record)
    out.reply = plain_reply(result)
    made = (
        result.files
        and f"applied {record.name}: {count(result.files, 'file')} changed, nothing staged"
    )
    out.line(made or f"your checkout already has everything in {record.name}")


@command("exit", "Keep a worktree, or remove it", "redis --keep")
@options.names
@options.keep
@options.flag("--remove", help="Remove it, unless that would lose work.")
@options.removing
def exit_(out: Terminal, keep: bool, remove: bool, **given: Any) -> None:
    """Finish with worktrees. By default they are kept: released by their owner, and never swept by gc."""
    from git_agent_wt.cli.everyday import leave

    if keep and remove:
        raise click.UsageError("give --keep or --remove, but not both")
    if not remove and (given["keep_branch"] or given["no_verify"]):
        raise click.UsageError("--keep-branch and --no-verify go with --remove")
    if not remove and given["force"] == 1:
        out.tell("warning", "--force does nothing without --remove")
    leave(out, removing=remove, **given)
