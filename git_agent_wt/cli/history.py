"""The commands that look back and go back: the journal, and a worktree's timeline."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.verbs.history import RewindRequest, SnapshotRequest, TimelineRequest, UndoRequest
from git_agent_wt.wording import Hint, count, some

if TYPE_CHECKING:
    from git_agent_wt.actions.timeline import Snapshot
    from git_agent_wt.actions.undo import Operation

_CAUSES = {
    "before": "before a command",
    "after": "after a command",
    "change": "a change",
    "keep": "kept",
    "write": "before a write",
    "rewind": "rewound",
    "manual": "by hand",
    "tool": "before a tool",
}
_LABELLED = {
    "before": "before {}",
    "after": "after {}",
    "write": "before {}",
    "rewind": "rewound {}",
    "tool": "before {}",
}
_WIDEST_REASON = 26
_WHY_CHOSEN = {
    "given": "",
    "before-loss": ", just before the latest loss of work",
    "previous": ", one snapshot back",
}


def do_undo(out: Terminal, request: UndoRequest) -> None:
    from git_agent_wt.actions import undo

    dry_run = request.dry_run
    if request.listing:
        if request.name or dry_run or request.revert:
            raise click.UsageError("--list goes alone")
        with out.repo() as repo:
            out.reply["operations"] = operations = undo.operations(repo)
        _show_journal(out, operations)
        return
    result = out.perform(undo.undo, request)
    undone = result.undone
    what = f"{undone.kind} of {some(undone.names)} ({undone.id}, {_age(undone)})"
    if request.revert:
        name = undone.names[0]
        out.line(
            f"reverted {name} with {result.commit[:7]}" if result.commit else f"would revert {name}"
        )
    else:
        out.line(f"would undo the {what}" if dry_run else f"undid the {what}")
    for name in result.restored:
        out.line(f"would restore {name}" if dry_run else f"restored {name}")
    for name in result.removed:
        out.line(f"would remove {name}" if dry_run else f"removed {name}")
    if result.operation:
        out.tell("hint", Hint("to take that back", "undo", [result.operation]))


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


def do_rewind(out: Terminal, request: RewindRequest) -> None:
    from git_agent_wt.actions.rewind import rewind

    dry_run = request.dry_run
    result = out.perform(rewind, request)
    if result.restored:
        out.line(f"{'would restore' if dry_run else 'restored'} {result.name}")
    where = f"snapshot {result.snapshot}{_WHY_CHOSEN[result.chosen]}"
    if dry_run or result.operation:
        out.line(f"{'would rewind' if dry_run else 'rewound'} {result.name} to {where}")
    else:
        out.line(f"{result.name} is as it was at {where}")
    if result.paths:
        out.line(f"  {count(result.files, 'file')}: {some(result.paths)}")
    if dropped := [commit[:12] for commit in result.dropped_commits]:
        out.line(f"  {count(len(dropped), 'commit')} off the branch: {some(dropped)}")
    if result.unignored:
        out.line(f"  no longer ignored, and no change until edited: {some(result.unignored)}")
    out.hint_at_undo(result.operation)


def do_snapshot(out: Terminal, request: SnapshotRequest) -> None:
    from git_agent_wt.actions.timeline import snapshot

    result = out.perform(snapshot, request)
    moment = f"{result.name}:{result.snapshot}"
    if result.is_new:
        out.line(f"took snapshot {moment}, with changes in {count(result.files, 'file')}")
    else:
        out.line(f"nothing has changed since snapshot {moment}")


def do_timeline(out: Terminal, request: TimelineRequest) -> None:
    from git_agent_wt.actions.timeline import timeline

    with out.repo() as repo:
        name, snapshots, before_loss = timeline(repo, request)
    out.reply = {"name": name, "snapshots": snapshots}
    if not snapshots:
        out.tell("note", Hint(f"{name} has no snapshots; take one", "snapshot", [name]))
        return
    rows = snapshot_rows(snapshots, is_narrow=sys.stdout.isatty())
    styles = ["error" if each.lost else None for each in snapshots]
    out.table(("#", "WHEN", "WHY", "FILES", "WHAT CHANGED"), rows, styles)
    if left_out := snapshots[-1].left_out:
        out.tell("note", f"left out of the newest: {some(left_out)}")
    if before_loss is not None:
        moment = f"{name}:{before_loss}"
        out.tell("hint", Hint("see it before the loss", "diff", [moment]))
        out.tell("hint", Hint("go back there", "rewind", [moment], gap=":          "))


def snapshot_rows(
    snapshots: Sequence[Snapshot], is_narrow: bool
) -> list[tuple[int, str, str, int, str]]:
    """Each one's number, age, reason, count of files, and what had changed."""
    return [
        (each.number, _age(each), _why(each, is_narrow), each.files, _what(before, each))
        for before, each in zip([None, *snapshots], snapshots, strict=False)
    ]


def _age(event: Operation | Snapshot) -> str:
    return f"{text.age(time.time() - event.time.timestamp())} ago"


def _why(snapshot: Snapshot, is_narrow: bool) -> str:
    reason = _CAUSES.get(snapshot.cause, snapshot.cause)
    if snapshot.label == "asked":  # as it is typed in NAME:WHEN
        reason = snapshot.label
    elif snapshot.label:
        reason = _LABELLED.get(snapshot.cause, "{}").format(snapshot.label)
    return text.cut(text.safe(reason), _WIDEST_REASON) if is_narrow else reason


def _what(before: Snapshot | None, snapshot: Snapshot) -> str:
    if snapshot.lost:
        return f"LOST {_some_of(snapshot.changed, snapshot.lost)}"
    parts = []
    if snapshot.changed:
        parts.append(_some_of(snapshot.changed, snapshot.changed_count))
    if before and before.head != snapshot.head:
        parts.append(f"HEAD now {snapshot.head[:7]}")
    return "; ".join(parts) or "-"


def _some_of(paths: Sequence[str], total: int) -> str:
    named = ", ".join(paths[:3])
    return named if total <= 3 else f"{count(total, 'file')}: {named}, …"
