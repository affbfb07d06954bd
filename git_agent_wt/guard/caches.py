"""What can be rebuilt, and so need not be kept. Callers make sure that git ignores it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from git_agent_wt.repo import files

_CACHE_NAMES = ("node_modules", "__pycache__")
_CACHEDIR_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55"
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
    """Whether the path matches one of the user's patterns, or is a well-known kind of cache."""
    is_folder = files.is_folder(top / path)
    for pattern in patterns:
        if _matches(pattern, path, is_folder):
            return True
    return is_folder and _is_well_known(top / path)


def outside_caches(top: Path, ignored: Sequence[str], patterns: Sequence[str]) -> list[str]:
    """Those of a status's ignored paths that are neither a cache nor directly inside one.

    Git lists a cache that ignores itself by its parts.
    """

    def belongs_to_a_cache(path: str) -> bool:
        if is_cache(top, path, patterns):
            return True
        parent = os.path.dirname(path)
        return bool(parent) and is_cache(top, parent, patterns)

    return [path for path in ignored if not belongs_to_a_cache(path.rstrip("/"))]


def _matches(pattern: str, path: str, is_folder: bool) -> bool:
    """As in `.gitignore`, a final slash asks for a folder, and any other slash anchors."""
    if pattern.endswith("/") and not is_folder:
        return False
    glob = pattern.rstrip("/")
    if "/" in glob:
        return fnmatchcase(path, glob.lstrip("/"))
    return fnmatchcase(os.path.basename(path), glob)


def _is_well_known(folder: Path) -> bool:
    if folder.name in _CACHE_NAMES:
        return True
    with suppress(OSError):
        if (folder / "pyvenv.cfg").is_file():
            return set(files.names_in(folder)) <= _VIRTUALENV_PARTS
        if (tag := folder / "CACHEDIR.TAG").is_file():
            return tag.read_bytes().startswith(_CACHEDIR_SIGNATURE)
    return False
