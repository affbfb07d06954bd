"""Worktrees in words: the rows of `list`, which the dashboard shows too, and the lines of `status`."""

from __future__ import annotations

import sys
import textwrap
import time
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt import wording
from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal, columns
from git_agent_wt.state.runs import STOPPED
from git_agent_wt.status import reasons, report
from git_agent_wt.status.report import Agent, TestLines, Worktree
from git_agent_wt.wording import Hint, count, shell, some

if TYPE_CHECKING:
    from git_agent_wt.actions.list import Overview

STYLES = {
    "waiting": "warning",
    "broken": "error",
    "failed": "error",
    "conflicts": "warning",
    "ready": "good",
    "landed": "dim",
    "idle": "dim",
}
GO_ON = Hint("go on", "ask", ["--resume"])
_COLUMNS = (
    "NAME",
    "ATTENTION",
    "CHANGES",
    "BEHIND",
    "TEST",
    "LAST",
    "SIZE",
    "COST",
    "AGENT",
    "TITLE",
)
_FIRST_TO_GO = ("AGENT", "BEHIND", "LAST", "TEST")
_LAST_TO_GO = ("TITLE", "COST", "CHANGES")
_ROOM_FOR_A_TITLE = 24
_SHORTEST_TITLE = 10
_SHORTEST_NAME = 28
_MOST_LANDED = 20
_NOTE_LINES = 3


class ListRow(NamedTuple):
    """A worktree, a conversation or a failed run, with a text for each column that has one."""

    item: Worktree
    cells: dict[str, str]
    notes: tuple[str, ...] = ()
    """What is against it, whom it would conflict with, and its pull request."""

    @property
    def style(self) -> str | None:
        return STYLES.get(self.item.attention) if not self.item.delivery else None


def sections(overview: Overview, brief: bool) -> dict[str, list[ListRow]]:
    """The rows under each heading. `brief` leaves the commits out of CHANGES."""
    found = {
        "": _said_once(
            [*map(_row_of_removed, overview.waiting), *_rows(overview.worktrees, brief)]
        ),
        "setting up": _rows(overview.setting_up, brief),
        "not made by git agentwt": _rows(overview.others, brief),
        "failed in the last day": [_row_of_removed(each) for each in overview.failed],
    }
    for each in overview.landed[-_MOST_LANDED:]:
        found.setdefault(f"landed on {each.target}", []).append(_row_of_landed(each))
    return {heading: rows for heading, rows in found.items() if rows}


def _said_once(rows: Sequence[ListRow]) -> list[ListRow]:
    """Of tasks in a row that are queued or paused for one reason, only the first gives it."""
    shown = []
    for notes, alike in groupby(rows, lambda row: row.notes):
        first, *rest = alike
        if len(rest) > 1 and notes and (first.item.paused or _is_queued(first.item)):
            first = first._replace(notes=(f"{notes[0]} (so are the next {len(rest)})", *notes[1:]))
            rest = [row._replace(notes=()) for row in rest]
        shown += [first, *rest]
    return shown


def _is_queued(worktree: Worktree) -> bool:
    return worktree.attention == "setting-up" and (worktree.why or "").startswith(reasons.QUEUED)


def _word(worktree: Worktree) -> str:
    return "queued" if _is_queued(worktree) else worktree.attention


def show(out: Terminal, overview: Overview) -> None:
    """A table that fits the terminal, and a line that sums it up."""
    room = columns(sys.stdout)
    parts = sections(overview, brief=bool(room and room < 120))
    rows = [row for part in parts.values() for row in part]
    if not rows:
        out.tell("note", Hint("no worktrees; start one with", "ask", ["PROMPT"]))
        return
    titles, cells = fitted(rows, room)
    header, *lines = text.table([titles, *cells], room)
    out.line(header, "bold")
    for heading, part in parts.items():
        if heading:
            out.line(text.cut(text.safe(f"{heading}:"), room or 80), "bold")
        for row in part:
            for line in with_notes(lines.pop(0), row, room):
                out.line(line, row.style)
    if earlier := [each.name for each in overview.landed[:-_MOST_LANDED]]:
        out.line(text.cut(f"and before those: {some(earlier[::-1], 3)}", room or 200))
    tally = sum_up(overview)
    out.line(text.cut(tally, room) if room else tally, "dim")
    if any(row.item.paused and not row.item.paused.until for row in rows):
        stopped = [
            row.item.name for row in rows if row.item.paused and row.item.paused.why == STOPPED.why
        ]
        out.tell("hint", GO_ON._replace(after=" [--name NAME]") if stopped else GO_ON)
    at_rest = [each for each in overview.worktrees if each.agent and each.state != "running"]
    waiting = [
        each
        for each in (*overview.waiting, *at_rest)
        if each.attention == "waiting" and not each.paused
    ]
    held = [each for each in waiting if (each.why or "").startswith(reasons.HELD)]
    for asking in [each for each in waiting if each not in held][:1]:
        out.tell("hint", Hint("answer it", "ask", ["--name", asking.name, "PROMPT"]))
    for each in held[:1]:
        out.tell("hint", Hint("see why it is held", "review", [each.name]))
    for wiped in [row.item for row in rows if row.cells.get("CHANGES") == "wiped"][:1]:
        out.tell("hint", Hint("get wiped work back", "rewind", [wiped.name]))
    for failed in [each for each in overview.failed if not each.wiped][:1]:
        verb = "diff" if failed.removal and failed.removal.restorable else "logs"
        out.tell("hint", Hint("see a failed run", verb, [failed.name]))


def with_notes(line: str, row: ListRow, room: int | None) -> list[str]:
    """A row and its notes: below it on a screen, and beside it in a pipe, which gets a line a row."""
    if not room:
        return ["  ".join([line, *(f"({note})" for note in row.notes)])]
    below = [each for note in row.notes for each in _lines_of_note(text.safe(note), room)]
    return [line, *(text.cut(f"    {each}", room) for each in below)]


def _lines_of_note(note: str, room: int) -> list[str]:
    width = max(room - 4, 10)
    return textwrap.wrap(
        note, width, max_lines=_NOTE_LINES, placeholder="…", break_on_hyphens=False
    )


def fitted(rows: Sequence[ListRow], room: int | None) -> tuple[list[str], list[list[str]]]:
    """The columns that have room, and each row's cells for them. Only TITLE may still be too long."""
    safe = [{title: text.safe(cell) for title, cell in row.cells.items() if cell} for row in rows]
    widths = {
        title: max(len(title), *(text.width(cells.get(title, "")) for cells in safe))
        for title in _COLUMNS
        if any(title in cells for cells in safe)
    }
    if room:
        _narrow(widths, room)
    return list(widths), [
        [_cell(cells, title, width) for title, width in widths.items()] for cells in safe
    ]


def _cell(cells: dict[str, str], title: str, width: int) -> str:
    return cells.get(title, "") if title == "TITLE" else text.cut(cells.get(title, "-"), width)


def _narrow(widths: dict[str, int], room: int) -> None:
    """Drops the extras, then shortens long names, and only then drops what a user came for."""

    def excess(title_width: int) -> int:
        others = sum(width + 2 for title, width in widths.items() if title != "TITLE")
        return others + min(widths.get("TITLE", -2), title_width) - room

    for title in _FIRST_TO_GO:
        if excess(_ROOM_FOR_A_TITLE) > 0:
            widths.pop(title, None)
    spare = max(widths["NAME"] - _SHORTEST_NAME, 0)
    widths["NAME"] -= min(max(excess(_SHORTEST_TITLE), 0), spare)
    for title in _LAST_TO_GO:
        if excess(_SHORTEST_TITLE) > 0:
            widths.pop(title, None)
    widths["NAME"] = max(widths["NAME"] - max(excess(0), 0), len("NAME"))


def _rows(found: Sequence[Worktree], brief: bool) -> list[ListRow]:
    return [_row(each, depth, brief) for depth, each in report.ranked(found)]


def _row(worktree: Worktree, depth: int, brief: bool) -> ListRow:
    indent = "  " * (depth - 1) + "└ " if depth else ""
    cells = {
        "NAME": indent + worktree.name,
        "ATTENTION": _word(worktree),
        "CHANGES": _changes(worktree, brief),
        "BEHIND": str(worktree.behind or ""),
        "TEST": worktree.test or "",
        "LAST": _age(worktree.activity.time if worktree.activity else worktree.created),
        "SIZE": "" if worktree.bytes is None else text.size(worktree.bytes),
        "COST": _cost(worktree),
        "AGENT": worktree.agent.name if worktree.agent else "",
        "TITLE": _about(worktree),
    }
    notes = (
        worktree.why,
        warning(worktree),
        _unpushed(worktree),
        pull_request(worktree),
        running(worktree),
    )
    return ListRow(worktree, cells, tuple(filter(None, notes)))


def _changes(worktree: Worktree, brief: bool) -> str:
    commits, files = worktree.changes.commits, worktree.changes.files
    if files is None:
        return ""
    if worktree.wiped:
        return "wiped"
    parts = [count(commits, "commit")] if commits and not (brief and files) else []
    if files:
        parts.append(count(files, "file"))
    return ", ".join(parts) or "none"


def _about(worktree: Worktree) -> str:
    """What it is for."""
    described = worktree.title or command_line(worktree.command)
    return described or ("" if worktree.ours else text.near_home(worktree.path))


def _row_of_removed(worktree: Worktree) -> ListRow:
    """A conversation that waits, or a run that has failed."""
    removal = worktree.removal
    assert removal
    cells = {
        "NAME": worktree.name,
        "ATTENTION": worktree.attention,
        "CHANGES": "wiped" if worktree.wiped else "in trash" if removal.restorable else "none",
        "TEST": "failed" if removal.ending == "test-failed" else "",
        "LAST": _age(removal.time),
        "SIZE": "" if worktree.bytes is None else text.size(worktree.bytes),
        "COST": _cost(worktree),
        "AGENT": worktree.agent.name if worktree.agent else "",
        "TITLE": _about(worktree),
    }
    notes = [worktree.why or ""]
    if worktree.agent and worktree.attention == "waiting":
        question = wording.last_question(worktree.agent.answer or "")
        notes.append("" if question in notes[0] else question)
    return ListRow(worktree, cells, tuple(filter(None, notes)))


def _row_of_landed(worktree: Worktree) -> ListRow:
    """Its commit stands where others have their word."""
    delivery, removal = worktree.delivery, worktree.removal
    assert delivery and removal
    cells = {
        "NAME": worktree.name,
        "ATTENTION": delivery.commit[:7],
        "CHANGES": _changes(worktree, brief=True),
        "LAST": _age(removal.time),
        "COST": _cost(worktree),
        "AGENT": worktree.agent.name if worktree.agent else "",
        "TITLE": _about(worktree),
    }
    facts = [f"new: {some(delivery.new_files)}"] if delivery.new_files else []
    if worktree.fix_rounds:
        facts.append(f"mended in {count(worktree.fix_rounds, 'round')}")
    note = "; ".join([*facts, *delivery.remarks])
    return ListRow(worktree, cells, (note,) if note else ())


def _cost(worktree: Worktree) -> str:
    cost = worktree.agent and worktree.agent.cost_usd
    return f"${cost:.2f}" if cost else ""


def _age(moment: datetime) -> str:
    return text.age(time.time() - moment.timestamp())


def sum_up(overview: Overview) -> str:
    """Such as "12 tasks: 10 landed, 2 need you; $9.12", or with no agents "2 worktrees, 2 ready"."""
    made = [*overview.worktrees, *overview.setting_up, *overview.others]
    rows = [*made, *overview.waiting, *overview.failed, *overview.landed]
    if not any(each.agent for each in rows):
        words = Counter(map(_word, sorted(made, key=_urgency)))
        return ", ".join(
            [count(len(made), "worktree"), *(f"{n} {word}" for word, n in words.items())]
        )
    words = Counter(_word(each) for each in sorted(rows, key=_urgency))
    landed = words.pop("landed", 0)
    in_need = sum(words.pop(each, 0) for each in reasons.NEEDS_A_PERSON)
    by_themselves = sum(bool(each.paused and each.paused.until) for each in rows)
    in_need -= by_themselves
    numbers = {
        "landed": landed,
        "needs you" if in_need == 1 else "need you": in_need,
        "paused": by_themselves,
    }
    parts = ", ".join(f"{n} {word}" for word, n in (numbers | words).items() if n)
    cost = f"; ${overview.cost_usd:.2f}" if overview.cost_usd else ""
    return f"{count(len(rows), 'task')}: {parts}{cost}"


def _urgency(worktree: Worktree) -> int:
    return report.ORDER.index(worktree.attention)


def details(out: Terminal, worktree: Worktree) -> None:
    """A line for each fact that is known."""
    facts = {
        "name": worktree.name,
        "title": worktree.title,
        "attention": _word(worktree),
        "why": worktree.why,
        "warning": warning(worktree, most=20),
        "commit": worktree.delivery and worktree.delivery.commit[:12],
        "new": some(worktree.delivery.new_files, 20) or None if worktree.delivery else None,
        "remarks": "; ".join(worktree.delivery.remarks) or None if worktree.delivery else None,
        "path": None if worktree.removal else worktree.path,
        "branch": worktree.branch or "(detached)",
        "base": worktree.base[:12],
        "target": _target(worktree),
        "changes": changes(worktree),
        "merge": _in_the_way(worktree),
        "tests": test_lines(worktree.tests),
        "test": worktree.test,
        "remote": _unpushed(worktree),
        "request": pull_request(worktree),
        "url": worktree.pull_request and worktree.pull_request.url,
        "created": f"{_age(worktree.created)} ago",
        "keep": "gc never sweeps it" if worktree.state == "kept" else None,
        "ports": f"{worktree.port}-{worktree.port + 9}" if worktree.port else None,
        "running": running(worktree),
        "owner": worktree.owner,
        "group": worktree.group,
        "command": command_line(worktree.command) or None,
        "exit": worktree.exit_code,
        "activity": activity(worktree),
        "agent": worktree.agent and worktree.agent.name,
        "spent": spent(worktree.agent),
        "repairs": _repairs(worktree),
    }
    for label, value in facts.items():
        if value is not None:
            for line in _wrapped(f"{label:9} {value}", is_prose=label in ("why", "warning")):
                out.line(line)
    if worktree.agent and worktree.agent.answer:
        out.lines(f"\n{worktree.agent.answer.strip()}")


def _wrapped(line: str, is_prose: bool) -> list[str]:
    room = columns(sys.stdout)
    if not room or not is_prose:
        return [line]
    return textwrap.wrap(text.safe(line), room, subsequent_indent=" " * 10, break_on_hyphens=False)


def warning(worktree: Worktree, most: int = 3) -> str | None:
    """The other worktrees that it would conflict with."""
    others = worktree.conflicts_with
    return f"would conflict with {some(others, most)}" if others else None


def running(worktree: Worktree) -> str | None:
    """What its run has left behind, and the addresses of its servers."""
    parts = []
    if worktree.listens:
        parts.append(f"serves {some([f'http://localhost:{port}' for port in worktree.listens], 3)}")
    if worktree.left_running:
        parts.append(
            f"left running: {some([text.cut(each, 60) for each in worktree.left_running], 2)}"
        )
    return "; ".join(parts) or None


def _unpushed(worktree: Worktree) -> str | None:
    return "it has unpushed work" if worktree.unpushed else None


def pull_request(worktree: Worktree) -> str | None:
    """Its pull request, and how old that news is."""
    if not (request := worktree.pull_request):
        return None
    parts = [f"#{request.number} {request.state}"]
    if request.checks:
        parts.append(f"checks {request.checks}")
    if request.review:
        parts.append({"required": "review required"}.get(request.review, request.review))
    return f"{', '.join(parts)}, as of {_age(request.as_of)} ago"


def test_lines(tests: TestLines) -> str | None:
    """What it does to the tests, if anything."""
    if not tests.added and not tests.removed:
        return None
    return wording.test_lines(tests.added, tests.removed)


def spent(agent: Agent | None) -> str | None:
    """An agent's tokens and cost, as far as its client reports them."""
    figures = _figures(agent.tokens, agent.cost_usd) if agent else []
    return ", ".join(figures) or None


def _repairs(worktree: Worktree) -> str | None:
    if not worktree.fix_rounds:
        return None
    cost = _figures(worktree.fix_tokens, worktree.fix_cost_usd)
    return ", ".join([count(worktree.fix_rounds, "round"), *cost])


def _figures(tokens: int | None, cost_usd: float | None) -> list[str]:
    parts = []
    if tokens:
        parts.append(f"{tokens:,} tokens")
    if cost_usd:
        parts.append(f"${cost_usd:.2f}")
    return parts


def activity(worktree: Worktree) -> str | None:
    """What its agent says that it is doing."""
    doing = worktree.activity
    if not doing or not doing.state:
        return None
    return f"{doing.state} ({doing.label})" if doing.label else doing.state


def changes(worktree: Worktree) -> str:
    """How much it has changed, in a few words."""
    if worktree.landed and not worktree.delivery:
        return "landed"
    if worktree.wiped:
        return "wiped by its own run"
    if worktree.conflicts:
        return f"conflict in {some(worktree.conflicts, 1)}"
    parts = []
    if worktree.changes.commits:
        parts.append(count(worktree.changes.commits, "commit"))
    if worktree.changes.files is None:
        parts.append("? files")
    elif worktree.changes.files:
        parts.append(count(worktree.changes.files, "file"))
    return ", ".join(parts) or "none"


def _target(worktree: Worktree) -> str | None:
    if worktree.target and worktree.behind:
        return f"{worktree.target} ({count(worktree.behind, 'commit')} ahead of this worktree)"
    return worktree.target


def command_line(command: tuple[str, ...] | None) -> str:
    """A run's command. A task's shell code is shown as it was given."""
    words = command or ()
    if words[:-1] == ("/bin/sh", "-c", "--"):
        return words[-1]
    return shell(*words)


def _in_the_way(worktree: Worktree) -> str | None:
    paths = worktree.target_conflicts
    is_the_why = worktree.attention == "conflicts" and not worktree.conflicts
    return f"would conflict in {some(paths)}" if paths and not is_the_why else None
