"""`check`: the guard's findings for any linked worktree, ours or not."""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.guard import inspection
from git_agent_wt.guard.findings import Finding
from git_agent_wt.state.repository import Repo
from git_agent_wt.worktrees import select


def place_of(name_or_path: str | None) -> Path | None:
    """Where to look for the repository: a path names its own, wherever the caller is."""
    if name_or_path and name_or_path.startswith(("/", ".")) and os.path.isdir(name_or_path):
        return Path(name_or_path)
    return None


def check(repo: Repo, name_or_path: str | None, owner: str | None) -> tuple[str, list[Finding]]:
    """The worktree's name, and what removing it would put at risk."""
    worktree = select.one(repo, name_or_path)
    caller = inspection.Caller(owner, may_delete_any_branch=not worktree.is_ours)
    return worktree.name, inspection.inspect(worktree, caller).findings
