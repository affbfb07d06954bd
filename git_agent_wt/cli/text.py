"""Text for terminals: nothing in a name, path or message may act as a control sequence."""

from __future__ import annotations

import os
import re
import sys
import unicodedata
from collections.abc import Sequence

from git_agent_wt.wording import shell

_EXTRAS = {"mcp": ("the MCP server", "mcp>=2.4,<3"), "ui": ("the dashboard", "textual>=8,<9")}
_UNSAFE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_SEQUENCE = r"\x1b\[[0-9;?]*[A-Za-z]"
_NARROWEST_COLUMN = 8


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    if 0xDC80 <= code <= 0xDCFF:  # how Python carries a byte that is not UTF-8
        return f"\\x{code - 0xDC00:02x}"
    return repr(match[0])[1:-1]


def safe(text: object) -> str:
    """The text on one line, with its control characters escaped."""
    plain = str(text)
    return plain if plain.isprintable() else re.sub(_UNSAFE, _escape, plain)


def safe_lines(text: str) -> str:
    """Like `safe`, but line breaks and tabs stay."""
    lines = text.replace("\r\n", "\n").split("\n")
    return "\n".join("\t".join(map(safe, line.split("\t"))) for line in lines)


def program_output(text: str) -> str:
    """Another program's output made safe, without its colours and cursor movements."""
    return safe_lines(without_sequences(text))


def without_sequences(text: str) -> str:
    """The text without colours and cursor movements. It is not yet safe."""
    return re.sub(_SEQUENCE, "", text).replace("\r\n", "\n").replace("\r", "\n")


def width(text: str) -> int:
    """How many columns the text takes on a terminal."""
    if text.isascii():
        return len(text)
    return sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.combining(character):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def cut(text: str, room: int) -> str:
    """The text, shortened with an ellipsis if it takes more than `room` columns."""
    if width(text) <= room:
        return text
    text = text[:room]
    while text and width(text) > room - 1:
        text = text[:-1]
    return text + "…"


def table(rows: Sequence[Sequence[object]], room: int | None) -> list[str]:
    """Aligned columns. The last is cut to fit the `room`, if there is a limit."""
    cells = [[safe(cell) for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*cells, strict=True)]
    lines = []
    for *others, last in cells:
        lead = ""
        for cell, column_width in zip(others, widths, strict=False):
            lead += cell + " " * (column_width - width(cell) + 2)
        if room:
            last = cut(last, max(room - width(lead), min(_NARROWEST_COLUMN, widths[-1])))
        lines.append((lead + last).rstrip())
    return lines


def seconds(value: float | None) -> str:
    """A duration, such as `3.2s`, `4m05s` or `1h20m`."""
    if value is None:
        return "-"
    if value < 10:
        return f"{value:.1f}s"
    minutes, rest = divmod(int(value), 60)
    if not minutes:
        return f"{rest}s"
    if minutes < 60:
        return f"{minutes}m{rest:02}s"
    return f"{minutes // 60}h{minutes % 60:02}m"


def age(value: float) -> str:
    """Seconds in the largest unit that fits, such as `5m` or `3d`."""
    if value >= 86400:
        return f"{round(value / 86400)}d"
    if value >= 3600:
        return f"{int(value / 3600)}h"
    if value >= 60:
        return f"{int(value / 60)}m"
    return f"{max(int(value), 0)}s"


def size(count: float) -> str:
    """Bytes in decimal units, such as `12 kB`."""
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"


def near_home(path: object) -> str:
    """A path, with `~` for the user's home."""
    home = os.path.expanduser("~")
    return "~" + str(path).removeprefix(home) if str(path).startswith(f"{home}/") else str(path)


def how_to_get(extra: str) -> str:
    """The message for an installation that lacks that extra."""
    what, requirement = _EXTRAS[extra]
    adding = [sys.executable, "-m", "pip", "install"]
    if "pipx" in sys.prefix:
        adding = ["pipx", "inject", "git-agentwt"]
    line = shell(*adding, requirement)
    return f"{what} needs the extra git-agentwt[{extra}]; install it with: {line}"
