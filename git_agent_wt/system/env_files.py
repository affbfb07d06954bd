"""Env files, such as `.env`: which files those are, what they set, and how a key is replaced."""

from __future__ import annotations

import io
import json
import logging
import os
import re
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from git_agent_wt.system import files

_NAME = re.compile(r"\.env(rc|[._-].+)?|.+\.env|\.dev\.vars|\.flaskenv")
_BOM = "\N{BYTE ORDER MARK}"
_SAMPLE = re.compile(r".*\.(example|sample|template|dist)")


def is_one(path: str) -> bool:
    """Whether the path names an env file, and not a sample of one."""
    name = os.path.basename(path)
    return bool(_NAME.fullmatch(name)) and not _SAMPLE.fullmatch(name)


def read(path: Path, expands: bool = False) -> dict[str, str]:
    """The values, as they are written or with `${NAME}` expanded. Empty if there is no such file."""
    import dotenv

    logging.getLogger("dotenv").setLevel(logging.ERROR)  # `.envrc` has shell code too
    with suppress(OSError):
        if path.is_file():
            text = io.StringIO(path.read_text("utf-8-sig", "surrogateescape"))
            values = dotenv.dotenv_values(stream=text, interpolate=expands)
            return {key: value for key, value in values.items() if value is not None}
    return {}


def replace(path: Path, values: Mapping[str, str]) -> None:
    """Gives the keys that the file has these values, or drops them if empty. All else stays as it is."""
    from dotenv.parser import parse_stream

    text = path.read_bytes().decode(errors="surrogateescape")
    body = text.removeprefix(_BOM)
    pieces = [_BOM] if body != text else []
    for binding in parse_stream(io.StringIO(body, newline="")):
        key, written = binding.key or "", binding.original.string
        pieces.append(_with_value(written, values[key]) if key in values else written)
    if (changed := "".join(pieces)) != text:
        # This replaces a copied link, which would lead to the user's own file.
        data = changed.encode(errors="surrogateescape")
        files.write_atomically(path, data, stat.S_IMODE(path.stat().st_mode))


def _with_value(binding: str, value: str) -> str:
    """A binding starts with any blank lines before it, and ends with its line break."""
    statement = binding.strip()
    before, _, after = binding.partition(statement)
    if not value:
        return before
    return f"{before}{statement.partition('=')[0]}={_quoted(value)}{after}"


def _quoted(value: str) -> str:
    if re.fullmatch(r"[\w@%+:,./-]+", value):
        return value
    return json.dumps(value, ensure_ascii=False) if "'" in value else f"'{value}'"
