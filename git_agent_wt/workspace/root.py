"""The folder that holds the worktrees, and keeping it out of the main checkout's `git status`."""

from __future__ import annotations

import os

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, registry
from git_agent_wt.repo.repository import Repo


def path_in_checkout(repo: Repo) -> str | None:
    """The root's path in the main checkout, if it lies there. Raises if it holds tracked files."""
    if not repo.main or not files.is_within(repo.root, repo.main):
        return None
    if files.is_within(repo.root, repo.common):
        return None
    path = os.path.relpath(repo.root, repo.main)
    # Hiding such a folder would hide the user's new files there too.
    if repo.config.root and _holds_tracked_files(repo, path):
        message = f"agentwt.root is {path}, which holds tracked files; give it its own folder"
        raise AgentwtError("bad-config", message)
    return path


def hide(repo: Repo) -> None:
    """Adds the root to `info/exclude`, if it lies in the main checkout."""
    if path := path_in_checkout(repo):
        with repo.lock_registry():
            registry.exclude(repo, registry.literal_pattern(path) + "/")


def _holds_tracked_files(repo: Repo, path: str) -> bool:
    """A placeholder such as .gitkeep does not count."""
    tracked = repo.git.with_env(GIT_LITERAL_PATHSPECS="1")("ls-files", "-z", "--", path).fields
    return any(not os.path.basename(each).startswith(".") for each in tracked)
