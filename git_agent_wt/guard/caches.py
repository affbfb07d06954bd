"""What can be rebuilt, and so need not be kept. Callers make sure that git ignores it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from git_agent_wt.repo import files

_TAG = b"Signature: 8a477f597d28d172789f06886806bc55"
# `python -m venv .` turns any folder into a virtualenv, along with the work that is in it.
_VIRTUALENV_PARTS = frozenset(
    {
        "pyvenv.cfg",
        "bin",
        "include",
        "lib",
        "lib64",
        "share",
        "etc",
        "man",
        ".gitignore",
        ".lock",
        "CACHEDIR.TAG",
    }
)


def is_cache(top: Path, path: str, patterns: Sequence[str]) -> bool:
    name, is_folder = os.path.basename(path), files.is_folder(top / path)
    for pattern in patterns:
        stem = pattern.rstrip("/")
        if (is_folder or stem == pattern) and fnmatchcase(
            path if "/" in stem else name, stem.lstrip("/")
        ):
            return True
    if not is_folder:
        return False
    if name in ("node_modules", "__pycache__"):
        return True
    with suppress(OSError):
        if (top / path / "pyvenv.cfg").is_file():
            return set(files.names_in(top / path)) <= _VIRTUALENV_PARTS
        if (tag := top / path / "CACHEDIR.TAG").is_file():
            return tag.read_bytes().startswith(_TAG)
    return False


def outside_caches(top: Path, ignored: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Of the ignored paths in a status, those that are neither a cache nor the parts of one. A cache that
    ignores itself is listed by its parts."""
    return [
        path
        for path in ignored
        for own in [path.rstrip("/")]
        if not any(is_cache(top, each, patterns) for each in (own, os.path.dirname(own)) if each)
    ]
