"""`git agentwt undo`."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import options, text
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import our_command, some

if TYPE_CHECKING:
    from git_agent_wt.actions.undo import Operation, UndoResult


@command("undo")
@click.argument("name", required=False, metavar="[NAME|ID]")
@options.flag("--list", "listing", help="Show what was done, newest first.")
@options.dry_run
@options.owner
def undo(out: Terminal, name: str | None, listing: bool, dry_run: bool, owner: str | None) -> None:
    """Undo your latest merge, apply, sync, commit, rewind, rename or rm, that of worktree NAME, or
    operation ID. Again, it undoes the one before. Undoing an undo, by its ID, is a redo."""
    from git_agent_wt.actions import undo
    from git_agent_wt.guard.inspection import Caller

    if listing and (name or dry_run):
        raise click.UsageError("--list goes alone")
    with out.repo() as repo:
        if listing:
            out.reply["operations"] = operations = undo.operations(repo)
            _show_journal(out, operations)
            return
        result = undo.undo(repo, name, Caller(owner), dry_run)
    out.reply = plain_reply(result)
    _show(out, result, dry_run)


def _show(out: Terminal, result: UndoResult, dry_run: bool) -> None:
    undone = result.undone
    what = f"{undone.kind} of {some(undone.names)} ({undone.id}, {_age(undone)})"
    out.line(f"would undo the {what}" if dry_run else f"undid the {what}")
    for name in result.restored:
        out.line(f"would restore {name}" if dry_run else f"restored {name}")
    for name in result.removed:
        out.line(f"would remove {name}" if dry_run else f"removed {name}")
    if result.operation:
        out.tell("hint", f"to take that back: {our_command('undo', result.operation)}")


def _show_journal(out: Terminal, operations: Sequence[Operation]) -> None:
    if not operations:
        out.tell("note", "nothing has been done that undo could reverse")
        return
    rows = [
        (each.id, _age(each), each.owner or "-", _kind(each), ", ".join(each.names))
        for each in operations
    ]
    styles = ["dim" if each.undone else None for each in operations]
    out.table(("ID", "WHEN", "OWNER", "WHAT", "WORKTREES"), rows, styles)


def _kind(operation: Operation) -> str:
    return f"{operation.kind} (undone)" if operation.undone else operation.kind


def _age(operation: Operation) -> str:
    return f"{text.age(time.time() - operation.time.timestamp())} ago"
