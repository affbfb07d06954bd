"""Running the repository's git hooks, and the environment that everything we start gets."""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.repo.git import Git, Result, clean_environment
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree

CONFIG_HOOKS_SINCE = (2, 54)


def variables(worktree: Worktree) -> dict[str, str]:
    return {
        "AGENTWT_NAME": worktree.name,
        "AGENTWT_PATH": str(worktree.folder),
        "AGENTWT_BRANCH": worktree.branch,
        "AGENTWT_BASE": worktree.base,
        "AGENTWT_MAIN": str(worktree.repo.home),
        "AGENTWT_PORT": str(worktree.record.port or ""),
    }


def environment(worktree: Worktree) -> dict[str, str]:
    """For a command in the worktree. If that loses its `.git` file, the ceiling keeps git from
    answering for the checkout around it."""
    folder, inherited = worktree.folder, clean_environment()
    ceilings = os.pathsep.join(
        filter(None, [str(folder.parent), inherited.get("GIT_CEILING_DIRECTORIES")])
    )
    return {
        **inherited,
        **variables(worktree),
        "PWD": str(folder),
        "GIT_CEILING_DIRECTORIES": ceilings,
    }


def with_users_hooks(worktree: Worktree, git: Git) -> Git:
    """A relative `core.hooksPath` is often untracked, and so missing from the worktree."""
    return git.with_config(f"core.hooksPath={worktree.repo.hooks}").with_env(**variables(worktree))


def exists(repo: Repo, name: str) -> bool:
    if os.access(repo.hooks / name, os.X_OK):
        return True
    declared = (values for key, values in repo.config.values.items() if key.startswith("hook."))
    return repo.git_version >= CONFIG_HOOKS_SINCE and any(name in values for values in declared)


def run(worktree: Worktree, git: Git, name: str, *args: str | Path) -> Result | None:
    """None if there is no such hook. Its output is in the result's stderr."""
    if not exists(worktree.repo, name):
        return None
    flags = ["--allow-unknown-hook-name"] if worktree.repo.git_version >= CONFIG_HOOKS_SINCE else []
    git = with_users_hooks(worktree, git)
    return git("hook", "run", "--ignore-missing", *flags, name, "--", *args, ok=None)
