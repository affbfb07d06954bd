"""`git agentwt trash`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import options, text
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import count, our_command

if TYPE_CHECKING:
    from git_agent_wt.actions.trash import TrashEntry


@command("trash")
@options.flag("--empty", help="Delete everything in it for good.")
@click.option("-f", "--force", is_flag=True, help="Without asking.")
def trash(out: Terminal, empty: bool, force: bool) -> None:
    """Show the removed worktrees that restore can bring back."""
    from git_agent_wt.actions import trash

    if force and not empty:
        raise click.UsageError("--force goes with --empty")
    with out.repo() as repo:
        out.reply["entries"] = entries = trash.entries(repo)
        if entries and not force:
            _show(out, entries)
            if empty:
                _confirm(out)
        if empty:
            # With nothing in the trash the user was not asked.
            trash.empty(repo, entries, with_journal=force or bool(entries))
            out.reply = {"entries": [], "deleted": entries}
    if not entries:
        out.tell("note", "the trash is empty")
    elif empty:
        out.line(f"deleted {_total(entries)}")


def _show(out: Terminal, entries: Sequence[TrashEntry]) -> None:
    now = time.time()
    rows = [
        (
            entry.id,
            entry.name,
            entry.reason,
            f"{text.age(now - entry.removed.timestamp())} ago",
            f"in {text.age(entry.expires.timestamp() - now)}",
            text.size(entry.bytes),
        )
        for entry in entries
    ]
    out.table(("ID", "NAME", "REASON", "REMOVED", "EXPIRES", "SIZE"), rows)
    out.line(_total(entries), "dim")


def _total(entries: Sequence[TrashEntry]) -> str:
    return f"{count(len(entries), 'worktree')}, {text.size(sum(each.bytes for each in entries))}"


def _confirm(out: Terminal) -> None:
    if not out.can_ask:
        message = "emptying the trash cannot be undone, and there is no terminal to ask on"
        hint = f"if you are sure: {our_command('trash', '--empty', '-f')}"
        raise AgentwtError("usage", message, hint)
    if not click.confirm("Delete these, and the journal of undo, for good?", err=True):
        raise AgentwtError("interrupted", "nothing was deleted")
