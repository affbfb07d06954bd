"""The text that the editor gets, and the comments in what it saves.

A comment is any line that we did not write. No mark tells it apart, so it may begin with anything.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import NamedTuple

from git_agent_wt.review.comments import Comment
from git_agent_wt.review.patch import Row

_TOP = -1
_QUOTED = re.compile(r"#([0-9]{1,9})\| ?(.*)")
_Typed = dict[int, list[str]]
"""The lines that were typed, by the index of the row above them."""


class Sheet(NamedTuple):
    """What is shown, apart from comments."""

    notes: Sequence[str]
    """The lines above the diff. They may be deleted."""
    rows: Sequence[Row]


class EditedSheet(NamedTuple):
    """What an editor has left of a sheet."""

    comments: list[Comment]
    quotes: Mapping[int, Sequence[str]] = {}
    """What is left of each."""
    damage: str | None = None
    """Where the diff itself was changed. The comments' places are then a best guess."""


def quoting(quotes: Mapping[int, Sequence[str]]) -> list[str]:
    """Notes that show what others wrote. Their mark keeps it from ever being taken for typed."""
    notes = []
    for number, lines in quotes.items():
        notes += [*(f"#{number}| {line}".rstrip() for line in lines), "#"]
    return notes


def filled(sheet: Sheet, comments: Sequence[Comment]) -> tuple[Sheet, str]:
    """The text, with these comments in it. One whose line has gone gets a row of its own."""
    rows = list(sheet.rows)
    typed: _Typed = defaultdict(list)
    for comment in comments:
        index = _row_of(comment, rows)
        if index is None:
            about = comment._replace(text="")
            rows.append(Row(f"# Not in this diff: {comment.place}", about))
            if comment.code:
                rows.append(Row(f" {comment.code}", about))
            index = len(rows) - 1
        typed[index].append(comment.text)
    lines = [*sheet.notes, *(typed[_TOP] or [""])]
    for index, row in enumerate(rows):
        lines += [row.shown, *typed[index]]
    return Sheet(sheet.notes, rows), "".join(f"{line}\n" for line in lines)


def _row_of(comment: Comment, rows: Sequence[Row]) -> int | None:
    """The row for a comment: the nearest with the same code, since lines may have moved."""
    if comment.path is None:
        return _TOP
    wanted = comment._replace(text="", line=None)
    distances = [
        (abs((row.about.line or 0) - (comment.line or 0)), index)
        for index, row in enumerate(rows)
        if row.about._replace(line=None) == wanted
    ]
    return min(distances)[1] if distances else None


def read(sheet: Sheet, saved: str) -> EditedSheet:
    """Finds the comments."""
    numbered, quotes = _without_notes(sheet, saved.removesuffix("\n").split("\n"))
    lines = [line for _, line in numbered]
    shown = [row.shown for row in sheet.rows]
    damage = None
    # The spaces tell an empty line of the diff from one that was typed, if the editor leaves them.
    if positions := _positions(shown, lines) or _positions(_stripped(shown), _stripped(lines)):
        between = enumerate(pairwise([-1, *positions, len(lines)]), start=_TOP)
        typed = {row: lines[above + 1 : below] for row, (above, below) in between}
    else:
        typed, lost = _salvaged(shown, lines)
        if lost:
            row, position = lost
            number = numbered[position][0] if position < len(lines) else saved.count("\n") + 1
            damage = f"line {number}, in {sheet.rows[row].about.place}"
    return EditedSheet(_comments(sheet.rows, typed), quotes, damage)


def _without_notes(
    sheet: Sheet, lines: Sequence[str]
) -> tuple[list[tuple[int, str]], dict[int, list[str]]]:
    """The numbered lines that are not our notes, and the quotes. An answer to a quote says which."""
    notes = set(_stripped(sheet.notes))
    has_quotes = any(map(_QUOTED.fullmatch, notes))
    others = []
    quotes: dict[int, list[str]] = {}
    above = None
    for number, line in enumerate(lines, start=1):
        quote = _QUOTED.fullmatch(line.rstrip()) if has_quotes else None
        if quote:
            quotes.setdefault(int(quote[1]), []).append(quote[2])
        elif line.rstrip() not in notes:
            if above and line.strip() and not line.startswith("diff --git "):
                others.append((number, f"About point {above[1]} from the pull request:"))
            others.append((number, line))
        above = quote
    return others, quotes


def _positions(rows: Sequence[str], lines: Sequence[str]) -> list[int] | None:
    """Where each row is among the lines, or None if one is missing.

    A comment may have a copy of a row in it. Then the reading with the fewest comments wins.
    """
    early = _earliest(rows, lines)
    if len(early) < len(rows):
        return None
    late = [len(lines) - 1 - each for each in _earliest(rows[::-1], lines[::-1])][::-1]
    bounds = [-1, *early, len(lines)]
    chosen: list[int] = []
    for _, group in groupby(range(len(rows)), lambda row: early[row] == late[row]):
        start = len(chosen)
        end = start + len(list(group))
        readings = [early[start:end], late[start:end]]
        if not rows[start]:  # a comment is more likely about code than about an empty line
            readings.reverse()
        gaps = [_gaps([bounds[start], *each, bounds[end + 1]]) for each in readings]
        chosen += readings[gaps.index(min(gaps))]
    return chosen


def _earliest(rows: Sequence[str], lines: Sequence[str]) -> list[int]:
    found: list[int] = []
    for position, line in enumerate(lines):
        if len(found) < len(rows) and line == rows[len(found)]:
            found.append(position)
    return found


def _gaps(positions: Sequence[int]) -> int:
    return sum(below > above + 1 for above, below in pairwise(positions))


def _stripped(lines: Sequence[str]) -> list[str]:
    return [line.rstrip() for line in lines]


def _salvaged(shown: Sequence[str], lines: Sequence[str]) -> tuple[_Typed, tuple[int, int] | None]:
    """All that is no row counts as typed. Also gives the first lost row, and where it should be."""
    rows = _stripped(shown)
    matcher = SequenceMatcher(None, rows, _stripped(lines))
    typed: _Typed = {}
    lost = None
    for kind, start, end, position, after in matcher.get_opcodes():
        if kind == "equal":
            continue
        there = {"", *_stripped(lines[position:after])}
        missing = [index for index in range(start, end) if rows[index] not in there]
        if missing and not lost:
            lost = missing[0], position
        new = [line for line in lines[position:after] if line.rstrip() not in rows[start:end]]
        typed[missing[0] if missing else end - 1] = new
    return typed, lost


def _comments(rows: Sequence[Row], typed: _Typed) -> list[Comment]:
    comments = []
    for index, lines in sorted(typed.items()):
        if text := "\n".join(_stripped(lines)).strip("\n"):
            about = Comment() if index == _TOP else rows[index].about
            comments.append(about._replace(text=text))
    return comments
