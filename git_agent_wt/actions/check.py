"""`check`: the guard's findings for any linked worktree, ours or not."""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import inspection
from git_agent_wt.guard.findings import Finding
from git_agent_wt.lifecycle import select
from git_agent_wt.repo import files, registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree


def check(repo: Repo, name_or_path: str | None, owner: str | None) -> tuple[str, list[Finding]]:
    """The worktree's name, and what removing it would put at risk."""
    worktree = _any_worktree(repo, name_or_path)
    return worktree.name, inspection.inspect(worktree, inspection.Caller(owner)).findings


def place_of(name_or_path: str | None) -> Path | None:
    """Where to look for the repository: a path names its own, wherever the caller is."""
    if name_or_path and name_or_path.startswith(("/", ".")) and os.path.isdir(name_or_path):
        return Path(name_or_path)
    return None


def _any_worktree(repo: Repo, name_or_path: str | None) -> Worktree:
    try:
        return select.one(repo, name_or_path)
    except AgentwtError as error:
        if error.code not in ("not-found", "usage"):
            raise
        if worktree := _made_by_hand(repo, name_or_path or "."):
            return worktree
        raise


def _made_by_hand(repo: Repo, path: str) -> Worktree | None:
    """The innermost linked worktree around that path."""
    place = os.path.realpath(repo.cwd / path)
    around = {}
    for admin in registry.admins(repo):
        folder = registry.registered_folder(admin)
        if folder and files.is_within(place, folder):
            around[folder] = admin
    if not around:
        return None
    innermost = max(around)
    branches = {checkout.path.resolve(): checkout.branch for checkout in registry.checkouts(repo)}
    return Worktree.made_by_hand(repo, around[innermost], innermost, branches.get(innermost))
