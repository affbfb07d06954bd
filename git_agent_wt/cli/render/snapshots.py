"""A timeline's rows, for `timeline` and the dashboard."""

from __future__ import annotations

import time
from collections.abc import Sequence

from git_agent_wt.actions.timeline import Snapshot
from git_agent_wt.cli import text
from git_agent_wt.wording import count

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


def rows(snapshots: Sequence[Snapshot], is_narrow: bool) -> list[tuple[int, str, str, int, str]]:
    """Each one's number, age, reason, count of files, and what had changed."""
    return [
        (each.number, _age(each), _why(each, is_narrow), each.files, _what(before, each))
        for before, each in zip([None, *snapshots], snapshots, strict=False)
    ]


def _age(snapshot: Snapshot) -> str:
    return f"{text.age(time.time() - snapshot.time.timestamp())} ago"


def _why(snapshot: Snapshot, is_narrow: bool) -> str:
    reason = _CAUSES.get(snapshot.cause, snapshot.cause)
    if snapshot.label:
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
