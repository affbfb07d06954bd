"""`git agentwt timeline`."""

from __future__ import annotations

import sys
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from git_agent_wt.cli import options, text
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.wording import count, our_command, some

if TYPE_CHECKING:
    from git_agent_wt.actions.timeline import Snapshot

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


@command("timeline")
@options.name
def timeline(out: Terminal, name: str | None) -> None:
    """Show a worktree's snapshots, oldest first: when and why each was taken, what had changed,
    and where work vanished. It may be in the trash."""
    from git_agent_wt.actions import timeline

    with out.repo() as repo:
        name, snapshots = timeline.timeline(repo, name)
    out.reply = {"name": name, "snapshots": snapshots}
    if not snapshots:
        out.tell("note", f"{name} has no snapshots; take one: {our_command('snapshot', name)}")
        return
    pairs = list(zip([None, *snapshots], snapshots, strict=False))
    rows = [
        (each.number, _age(each), _why(each), each.files, _what(before, each))
        for before, each in pairs
    ]
    styles = ["error" if each.lost else None for each in snapshots]
    out.table(("#", "WHEN", "WHY", "FILES", "WHAT CHANGED"), rows, styles)
    if left_out := snapshots[-1].left_out:
        out.tell("note", f"left out of the newest: {some(left_out)}")
    if before_losses := [before for before, each in pairs if before and each.lost]:
        moment = f"{name}:{before_losses[-1].number}"
        out.tell("hint", f"see it before the loss: {our_command('diff', moment)}")
        out.tell("hint", f"go back there:          {our_command('rewind', moment)}")


def _age(snapshot: Snapshot) -> str:
    return f"{text.age(time.time() - snapshot.time.timestamp())} ago"


def _why(snapshot: Snapshot) -> str:
    reason = _CAUSES.get(snapshot.cause, snapshot.cause)
    if snapshot.label:
        reason = _LABELLED.get(snapshot.cause, "{}").format(snapshot.label)
    return text.cut(text.safe(reason), _WIDEST_REASON) if sys.stdout.isatty() else reason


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
