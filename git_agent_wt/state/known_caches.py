"""The folders that well-known tools make, and can make again: caches and installed dependencies."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

from git_agent_wt.system import files

# Only names that one tool owns. People keep work in `build`, `dist`, `out` and `.cache` too.
_CACHE_NAMES = frozenset(
    {
        "node_modules",
        ".angular",
        ".docusaurus",
        ".next",
        ".nuxt",
        ".parcel-cache",
        ".sass-cache",
        ".svelte-kit",
        ".swc",
        ".turbo",
        ".vite",
        "__pycache__",
        ".mypy_cache",
        ".nox",
        ".pytest_cache",
        ".ruff_cache",
        ".tox",
        ".gradle",
        ".kotlin",
        ".cxx",
        ".dart_tool",
        ".stack-work",
        "dist-newstyle",
        "elm-stuff",
        ".zig-cache",
        "zig-cache",
    }
)
# With one of these in it, the folder also holds its user's settings, which no build makes again.
_SETTINGS = {
    ".gradle": ("gradle.properties", "init.d", "init.gradle", "init.gradle.kts"),
    ".turbo": ("config.json",),
}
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
_SAMPLES = frozenset({"fixtures", "__fixtures__", "testdata"})


def is_one(folder: Path) -> bool:
    """Whether the folder is such a cache."""
    if folder.name in _CACHE_NAMES:
        return not any(os.path.lexists(folder / name) for name in _SETTINGS.get(folder.name, ()))
    with suppress(OSError):
        if (folder / "pyvenv.cfg").is_file():
            return set(files.names_in(folder)) <= _VIRTUALENV_PARTS
        if (tag := folder / "CACHEDIR.TAG").is_file():
            return tag.read_bytes().startswith(_CACHEDIR_SIGNATURE)
    return False


def is_a_sample(path: str) -> bool:
    """Whether the path lies among a test's fixtures, where someone has made it by hand."""
    return not _SAMPLES.isdisjoint(path.split("/"))


def by_name(path: str) -> str | None:
    """The cache that a file lies in, as far as its path alone tells."""
    if is_a_sample(path):
        return None
    if os.path.basename(path) == "pyvenv.cfg":
        return os.path.dirname(path)
    named = [each for each in files.ancestors(path) if os.path.basename(each) in _CACHE_NAMES]
    return min((each for each in named if os.path.basename(each) not in _SETTINGS), default=None)
