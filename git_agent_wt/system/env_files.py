"""Env files, such as `.env`: which files those are, and what they set."""

from __future__ import annotations

import io
import logging
import os
import re
from contextlib import suppress
from pathlib import Path

_NAME = re.compile(r"\.env(rc|[._-].+)?|.+\.env|\.dev\.vars|\.flaskenv")
_SAMPLE = re.compile(r".*\.(example|sample|template|dist)")


def is_one(path: str) -> bool:
    """Whether the path names an env file, and not a sample of one."""
    name = os.path.basename(path)
    return bool(_NAME.fullmatch(name)) and not _SAMPLE.fullmatch(name)


def read(path: Path) -> dict[str, str]:
    """The values as they are written, with no variable expanded. Empty if there is no such file."""
    import dotenv

    logging.getLogger("dotenv").setLevel(logging.ERROR)  # `.envrc` has shell code too
    with suppress(OSError):
        if path.is_file():
            text = io.StringIO(path.read_text("utf-8-sig", "surrogateescape"))
            values = dotenv.dotenv_values(stream=text, interpolate=False)
            return {key: value for key, value in values.items() if value is not None}
    return {}
