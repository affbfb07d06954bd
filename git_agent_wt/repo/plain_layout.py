"""Finds an ordinary repository by its files, for commands that would have nothing else to ask git.

Loading sh and starting git take longer than all the rest of such a command. In any doubt, git is
asked after all.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.repo import files

_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class Layout(NamedTuple):
    """Where the caller is."""

    git_dir: Path
    common: Path
    checkout: Path | None


def around(start: Path) -> Layout | None:
    """The checkout that holds that folder, if git has found it in this same place for us before."""
    if any(name in os.environ for name in _REDIRECTING):
        return None
    ceilings = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    for folder in (start, *start.parents):
        may_be_a_git_dir = (folder / "HEAD").exists()
        if may_be_a_git_dir or (folder != start and str(folder) in ceilings):
            return None
        if os.path.lexists(folder / ".git"):
            return _of_checkout(folder)
    return None


def _of_checkout(top: Path) -> Layout | None:
    git_dir = files.linked_git_dir(top) or top / ".git"
    common = git_dir.parent.parent if git_dir.parent.name == "worktrees" else git_dir
    checks = (
        common.name == ".git" and (common / "index").exists(),
        files.read_line(common / "agentwt/location") == str(common),
        not (common / "agentwt/main-checkout").exists(),
        git_dir.is_dir() and top.stat().st_uid == git_dir.stat().st_uid == os.geteuid(),
    )
    return Layout(git_dir, common, top) if all(checks) else None
