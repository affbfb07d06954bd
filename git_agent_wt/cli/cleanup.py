"""Commands for the guard, the sweep and the trash."""

from __future__ import annotations

import sys
import time

import click

from git_agent_wt.cli import options, render, text
from git_agent_wt.cli.commands import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import count, our_command


@command("check", "Say what a removal would lose", "redis")
@click.argument("name", required=False, metavar="[NAME|PATH]")
@options.owner
def check(out: Terminal, name: str | None, owner: str | None) -> None:
    """Ask the guard about any linked worktree, ours or not. Exits 3 if removing it would put something at risk."""
    from git_agent_wt.actions import check
    from git_agent_wt.guard.findings import RefusedError, summary

    with out.repo(check.place_of(name)) as repo:
        found, findings = check.check(repo, name, owner)
    out.reply["findings"] = findings
    if findings:
        raise RefusedError(
            f"worktree '{found}' is not safe to remove: {summary(findings)}", findings
        )
    out.line(f"{found} is safe to remove")


@command("gc", "Sweep up landed and idle ones", "--dry-run")
@options.dry_run
@options.flag("--auto", help="In the background, and only if it is due.")
def gc(out: Terminal, dry_run: bool, auto: bool) -> None:
    """Remove worktrees that have landed or lain idle, if they hold nothing at risk and were not kept. Also
    mend interrupted commands, and shrink and expire the trash."""
    from git_agent_wt.actions import background

    if auto and dry_run:
        raise click.UsageError("give --auto or --dry-run, but not both")
    out.reply["results"] = []
    with out.repo() as repo:
        if auto:
            background.schedule_gc(repo)
            return
        from git_agent_wt.actions import gc

        out.reply["results"] = results = gc.gc(repo, dry_run)
        render.exits(out, repo, results, dry_run)
    if not results:
        out.tell("note", "no worktree is due for removal")


@command("trash", "Show or empty the trash")
@options.flag("--empty", help="Delete everything in it for good.")
@click.option("-f", "--force", is_flag=True, help="Without asking.")
def trash(out: Terminal, empty: bool, force: bool) -> None:
    """Show the removed worktrees that restore can bring back."""
    from git_agent_wt.actions import trash

    if force and not empty:
        raise click.UsageError("--force goes with --empty")
    with out.repo() as repo:
        out.reply["entries"] = entries = trash.entries(repo)
        total = (
            f"{count(len(entries), 'worktree')}, {text.size(sum(each.bytes for each in entries))}"
        )
        if not empty or not force:
            rows = [
                (
                    each.id,
                    each.name,
                    each.reason,
                    f"{text.age(time.time() - each.removed.timestamp())} ago",
                )
                + (f"in {text.age(each.expires.timestamp() - time.time())}", text.size(each.bytes))
                for each in entries
            ]
            if rows:
                out.table(("ID", "NAME", "REASON", "REMOVED", "EXPIRES", "SIZE"), rows)
                out.line(total, "dim")
        if empty:
            if entries and not force:
                _confirm(out)
            trash.empty(repo, {each.id for each in entries})
            out.reply = {"entries": [], "deleted": entries}
        if not entries:
            out.tell("note", "the trash is empty")
        elif empty:
            out.line(f"deleted {total}")


def _confirm(out: Terminal) -> None:
    if out.json or not (sys.stdin.isatty() and sys.stderr.isatty()):
        message = "emptying the trash cannot be undone, and there is no terminal to ask on"
        raise AgentwtError(
            "usage", message, f"if you are sure: {our_command('trash', '--empty', '--force')}"
        )
    if not click.confirm("Delete these for good?", err=True):
        raise AgentwtError("interrupted", "nothing was deleted")
