"""Keeps a test from running what another checkout has built in a shared folder.

Build tools go by file times, so they take another checkout's newer build for this one's. Cargo can be
sent elsewhere. Of any other linked build folder there is a warning.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files

_OWN = ".agentwt-cargo"
_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"
_USUAL_NAMES = ("target", "build", "_build", ".build", "dist", "out", "obj", ".next")
_CARGO_VARIABLES = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
_CARGO_SETTING = re.compile(r"""(?m)^[^#\n]*\b(?:target|build)-dir\s*=\s*["']([^"']*)""")


def linked(worktree: Worktree) -> list[str]:
    """The build folders that `agentwt.link` shares."""
    return [
        path
        for path in worktree.repo.config.link
        if os.path.basename(path) in _USUAL_NAMES and (worktree.folder / path).is_symlink()
    ]


def variables(worktree: Worktree) -> dict[str, str]:
    """Gives cargo a folder inside the worktree, if it would build outside."""
    top = worktree.folder.resolve()
    if all(files.is_within(place.resolve(), top) for place in _cargo_folders(worktree)):
        return {}
    manifests = ("--cached", "--others", "--exclude-standard", "--", ":(glob)**/Cargo.toml")
    if not worktree.git("ls-files", "-z", *manifests).fields:
        return {}
    files.write_atomically(top / _OWN / ".gitignore", "*\n")
    files.write_atomically(top / _OWN / "CACHEDIR.TAG", _CACHE_TAG)
    return dict.fromkeys(_CARGO_VARIABLES, str(top / _OWN))


def _cargo_folders(worktree: Worktree) -> Iterator[Path]:
    """Each place where a link, a variable or a setting may make cargo build."""
    top = worktree.folder
    yield top / "target"
    yield from (top / path for path in linked(worktree))
    yield from (top / os.environ.get(name, "") for name in _CARGO_VARIABLES)
    homes = [folder / ".cargo" for folder in (top, *top.parents)]
    homes.append(Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo"))
    for home in homes:
        for name in ("config.toml", "config"):
            for value in _CARGO_SETTING.findall(files.read_line(home / name) or ""):
                yield home.parent / value.replace("{cargo-cache-home}", str(homes[-1]))
