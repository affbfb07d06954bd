"""`exec`: a command in an existing worktree, with no verdict."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from git_agent_wt.lifecycle import select, spawn
from git_agent_wt.repo import registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.workspace import supervisor


def exec_in(repo: Repo, name: str | None, command: Sequence[str]) -> NoReturn:
    """Replaces this process with the command."""
    worktree = select.one(repo, name)
    registry.require_folder(worktree)
    worktree.touch()
    spawn.start_chores(repo)
    supervisor.become(worktree, command)
