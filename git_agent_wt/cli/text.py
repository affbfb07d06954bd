"""Text for terminals: nothing in a name, path or message may act as a control sequence."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

_UNSAFE = r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_SEQUENCE = r"\x1b\[[0-9;?]*[A-Za-z]"


def _escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code - 0xDC00:02x}" if 0xDC80 <= code <= 0xDCFF else repr(match[0])[1:-1]


def safe(text: object) -> str:
    """On one line."""
    plain = str(text)
    return plain if plain.isprintable() else re.sub(_UNSAFE, _escape, plain)


def safe_lines(text: str) -> str:
    return "\n".join(
        "\t".join(map(safe, line.split("\t"))) for line in text.replace("\r\n", "\n").split("\n")
    )


def program_output(text: str) -> str:
    """Without its colours and cursor movements."""
    return safe_lines(re.sub(_SEQUENCE, "", text).replace("\r\n", "\n").replace("\r", "\n"))


def width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF")
        for each in text
    )


def cut(text: str, room: int) -> str:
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
    for row in cells:
        lead = "".join(
            cell + " " * (most - width(cell) + 2)
            for cell, most in zip(row[:-1], widths, strict=False)
        )
        lines.append(
            (lead + (cut(row[-1], max(room - width(lead), 8)) if room else row[-1])).rstrip()
        )
    return lines


def seconds(value: float | None) -> str:
    if value is None:
        return "-"
    if value < 10:
        return f"{value:.1f}s"
    minutes, rest = divmod(int(value), 60)
    return (
        f"{rest}s"
        if not minutes
        else f"{minutes}m{rest:02}s"
        if minutes < 60
        else f"{minutes // 60}h{minutes % 60:02}m"
    )


def age(value: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if value >= length:
            return f"{round(value / length) if unit == 'd' else int(value / length)}{unit}"
    return f"{max(int(value), 0)}s"


def size(count: float) -> str:
    for unit in ("B", "kB", "MB"):
        if count < 1000:
            return f"{count:.0f} {unit}"
        count /= 1000
    return f"{count:.1f} GB"
