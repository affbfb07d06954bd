"""The commands that finish with worktrees, and get them back from the trash."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.verbs.cleaning import (
    CheckRequest,
    ExitRequest,
    GcRequest,
    RestoreRequest,
    RmRequest,
    TrashRequest,
)
from git_agent_wt.wording import Hint, count, our_command, some

if TYPE_CHECKING:
    from git_agent_wt.actions.trash import TrashEntry
    from git_agent_wt.state.repository import Repo
    from git_agent_wt.worktrees.exits import ExitResult


def do_rm(out: Terminal, request: RmRequest) -> None:
    from git_agent_wt.actions import leave

    with out.repo() as repo:
        out.reply["results"] = results = leave.leave(repo, request)
        if not results:
            out.tell("note", "no worktree matches")
        # A lone refusal is left for the error to describe.
        if [result.outcome for result in results] != ["refused"]:
            show_results(out, results, request.dry_run)
            _hint_at_restore(out, repo, results)
            out.listed_findings = True
        leave.raise_if_refused(repo, request, results)


def do_exit(out: Terminal, request: ExitRequest) -> None:
    if request.keep and request.remove:
        raise click.UsageError("give --keep or --remove, but not both")
    if not request.remove and (request.keep_branch or request.no_verify or request.landed):
        raise click.UsageError("--keep-branch, --landed and --no-verify go with --remove")
    if not request.remove and request.force == 1:
        out.tell("warning", "--force does nothing without --remove")
    do_rm(out, request)


def do_gc(out: Terminal, request: GcRequest) -> None:
    from git_agent_wt.worktrees import session

    if request.auto and request.dry_run:
        raise click.UsageError("give --auto or --dry-run, but not both")
    out.reply["results"] = []
    with out.repo() as repo:
        if request.auto:
            session.schedule_gc(repo)
            return
        from git_agent_wt.actions import gc

        out.reply["results"] = results = gc.gc(repo, request.dry_run)
        show_results(out, results, request.dry_run)
        _hint_at_restore(out, repo, results)
    if not results:
        out.tell("note", "no worktree is due for removal")


def show_results(out: Terminal, results: Sequence[ExitResult], dry_run: bool) -> None:
    """A line for each result, with the findings of a refusal."""
    for result in results:
        out.line(_line(result, dry_run))
        if result.outcome == "refused":
            for finding in result.findings:
                out.line(f"  {finding.kind}: {finding.message}")
        if result.ignored:
            out.tell("note", f"  ignored files went to the trash with it: {some(result.ignored)}")


def _line(result: ExitResult, dry_run: bool) -> str:
    if result.outcome == "removed":
        return f"{'would remove' if dry_run else 'removed'} {result.name}"
    if result.outcome == "kept":
        return f"{'would keep' if dry_run else 'kept'} {result.name} (branch {result.branch})"
    return f"{'would not remove' if dry_run else 'did not remove'} {result.name}"


def _hint_at_restore(out: Terminal, repo: Repo, results: Sequence[ExitResult]) -> None:
    """Says how to bring one back, if any of them held something."""
    from git_agent_wt.trash.store import how_long_restorable

    names = [result.name for result in results if result.trash_id and not result.untouched]
    if names:
        label = "to undo one" if len(names) > 1 else "to undo"
        restoring = our_command("restore", names[0])
        out.tell("hint", f"{label}: {restoring}   ({how_long_restorable(repo)})")


def do_check(out: Terminal, request: CheckRequest) -> None:
    from git_agent_wt.actions import leave
    from git_agent_wt.guard.findings import RefusedError, summary

    with out.repo(leave.place_of(request.name)) as repo:
        name, findings = leave.check(repo, request)
    out.reply["findings"] = findings
    if findings:
        message = f"worktree '{name}' is not safe to remove: {summary(findings)}"
        raise RefusedError(message, findings)
    out.line(f"{name} is safe to remove")


def do_restore(out: Terminal, request: RestoreRequest) -> None:
    from git_agent_wt.actions.trash import restore

    with out.repo() as repo:
        out.reply["worktree"] = worktree = restore(repo, request)
    out.path(worktree.path)


def do_trash(out: Terminal, request: TrashRequest) -> None:
    from git_agent_wt.actions import trash

    if request.force and not request.empty:
        raise click.UsageError("--force goes with --empty")
    with out.repo() as repo:
        out.reply["entries"] = entries = trash.entries(repo)
        if entries and not request.force:
            _show_trash(out, entries)
            if request.empty:
                _confirm(out)
        if request.empty:
            # With nothing in the trash the user was not asked.
            trash.empty(repo, entries, with_journal=request.force or bool(entries))
            out.reply = {"entries": [], "deleted": entries}
    if not entries:
        out.tell("note", "the trash is empty")
    elif request.empty:
        out.line(f"deleted {_total(entries)}")


def _show_trash(out: Terminal, entries: Sequence[TrashEntry]) -> None:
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
        raise AgentwtError("usage", message, Hint("if you are sure", "trash", ["--empty", "-f"]))
    if not click.confirm("Delete these, and the journal of undo, for good?", err=True):
        raise AgentwtError("interrupted", "nothing was deleted")
