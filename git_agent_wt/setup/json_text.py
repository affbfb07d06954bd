"""Changes JSON as text, so that whatever is not changed keeps its layout."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    """A member of an object, or an item of a list."""

    key: str | None
    value: Any
    gap: str
    """The white space before it."""
    name: str
    """The text of its key, up to its value."""
    text: str


def rewrite(text: str, wanted: Any) -> str:
    """The document with that value. New members come last, in the document's own indent."""
    indent = re.search(r'(?m)^([ \t]+)"', text)
    body = text.strip()
    return text.replace(body, _rewritten(body, wanted, indent[1] if indent else "  ", 0), 1)


def _rewritten(text: str, wanted: Any, step: str, depth: int) -> str:
    present = json.loads(text)
    if present == wanted:
        return text
    is_a_container = isinstance(wanted, dict | list) and type(present) is type(wanted)
    if not (is_a_container and present and wanted):
        return _dumped(wanted, step, depth)
    members = list(_members(text))
    parts = list(_parts(members, wanted, step, depth + 1))
    closing = text[len(text[:-1].rstrip()) :]
    return text[0] + ",".join(parts) + closing


def _parts(members: list[_Member], wanted: Any, step: str, depth: int) -> Iterator[str]:
    """The text of each member that stays, and then of each new one."""
    lacking = wanted.copy()
    for member in members:
        if isinstance(wanted, dict) and member.key in lacking:
            value = _rewritten(member.text, lacking.pop(member.key), step, depth)
            yield member.gap + member.name + value
        elif isinstance(wanted, list) and member.value in lacking:
            lacking.remove(member.value)
            yield member.gap + member.text
    gap = "\n" + step * depth
    for each in lacking:
        if isinstance(wanted, dict):
            yield f"{gap}{json.dumps(each)}: {_dumped(lacking[each], step, depth)}"
        else:
            yield gap + _dumped(each, step, depth)


def _members(text: str) -> Iterator[_Member]:
    position = 1
    while (start := _skip(text, position)) < len(text) - 1:
        gap = text[position:start].rpartition(",")[2]
        key = None
        value_start = start
        if text[0] == "{":
            key, key_end = _DECODER.raw_decode(text, start)
            value_start = _skip(text, key_end)
        value, position = _DECODER.raw_decode(text, value_start)
        yield _Member(key, value, gap, text[start:value_start], text[value_start:position])


def _skip(text: str, position: int) -> int:
    match = _BETWEEN.match(text, position)
    return match.end() if match else position


def _dumped(value: Any, step: str, depth: int) -> str:
    return json.dumps(value, indent=step).replace("\n", "\n" + step * depth)
