"""The table of `compare` and `fanout`, and the commands that may follow it."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Sequence

from git_agent_wt.actions.compare import Attempt
from git_agent_wt.cli import text
from git_agent_wt.cli.render import worktrees
from git_agent_wt.cli.terminal import Terminal, columns
from git_agent_wt.wording import our_command, some

Row = dict[str, object]
_ANSWER_LINES = 3
_DISPENSABLE = ("STATE", "TIME", "FILES")


def table(out: Terminal, attempts: Sequence[Attempt]) -> None:
    """A row for each attempt. A narrow screen gets fewer columns."""
    rows = [_row(attempt) for attempt in attempts]
    if _is_too_wide(rows):
        for row, attempt in zip(rows, attempts, strict=True):
            row["OVERLAPS"] = len(attempt.overlaps) or "-"
    for title in _DISPENSABLE:
        if _is_too_wide(rows):
            for row in rows:
                del row[title]
    out.table(list(rows[0]), [list(row.values()) for row in rows], list(map(_style, attempts)))
    for attempt in attempts:
        if attempt.conflicts:
            out.line(f"{attempt.name} conflicts with its target in {some(attempt.conflicts)}")
    for attempt in attempts:
        _what_it_said(out, attempt)


def _what_it_said(out: Terminal, attempt: Attempt) -> None:
    """Its agent, figures and answer. A terminal gets only the start of a long answer."""
    if not (agent := attempt.agent):
        return
    out.line()
    out.line(
        ", ".join(filter(None, (f"{attempt.name}: {agent.name}", worktrees.spent(agent)))), "bold"
    )
    answer = (agent.answer or "(no answer)").strip()
    if room := columns(sys.stdout):
        answer = textwrap.fill(answer, room - 2, max_lines=_ANSWER_LINES, placeholder=" …")
    out.lines(textwrap.indent(answer, "  "))


def next_steps(out: Terminal, attempts: Sequence[Attempt], group: str | None) -> None:
    """The commands to copy. They name an attempt that could land, which is not to say the best."""
    ready = [each for each in attempts if each.outcome == "preserved" and each.files]
    steps = _steps_to_land(ready, group) if ready else {}
    if failed := list(filter(_has_failed, attempts)):
        steps.pop("drop all:", None)
        steps["see why one failed:"] = ["logs", failed[0].name]
    for label, words in steps.items():
        out.tell("hint", f"{label:9} {our_command(*words)}")


def _steps_to_land(ready: Sequence[Attempt], group: str | None) -> dict[str, list[str]]:
    one = min(ready, key=_drawbacks)
    steps = {"see one:": ["diff", one.name]}
    if one.conflicts:
        steps["sync one:"] = ["sync", one.name]
    elif one.test != "failed":
        steps["land one:"] = ["merge", one.name]
        if group and len(ready) > 1:
            steps["land one:"].append("--discard-others")
    if group:
        steps["drop all:"] = ["rm", "--group", group, "-f"]
    return steps


def _drawbacks(attempt: Attempt) -> tuple[bool, bool, bool]:
    return attempt.test == "failed", bool(attempt.exit_code), bool(attempt.conflicts)


def _has_failed(attempt: Attempt) -> bool:
    return attempt.test == "failed" or (attempt.state == "removed" and bool(attempt.exit_code))


def _row(attempt: Attempt) -> Row:
    lines = None if attempt.insertions is None else f"+{attempt.insertions} -{attempt.deletions}"
    conflicts = None if attempt.conflicts is None else len(attempt.conflicts) or "none"
    cells = {
        "NAME": attempt.name,
        "STATE": "cleaned" if attempt.state == "removed" else attempt.state,
        "FILES": "?" if attempt.error else attempt.files,
        "LINES": lines,
        "TIME": text.seconds(attempt.seconds),
        "EXIT": attempt.exit_code,
        "TEST": attempt.test,
        "CONFLICTS": conflicts,
        "OVERLAPS": ", ".join(attempt.overlaps) or None,
    }
    return {title: "-" if cell is None else cell for title, cell in cells.items()}


def _style(attempt: Attempt) -> str | None:
    if attempt.state == "removed":
        return "dim"
    return "warning" if attempt.conflicts or attempt.test == "failed" else None


def _is_too_wide(rows: Sequence[Row]) -> bool:
    lines = text.table([list(rows[0]), *(list(row.values()) for row in rows)], None)
    return max(map(text.width, lines)) > (columns(sys.stdout) or sys.maxsize)
