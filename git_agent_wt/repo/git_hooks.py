"""Running the repository's git hooks, and the environment that everything we start gets."""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.repo.git import Git, Result, clean_environment
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo

CONFIG_HOOKS_SINCE = (2, 54)


def variables(repo: Repo, record: Record) -> dict[str, str]:
    return {
        "AGENTWT_NAME": record.name,
        "AGENTWT_PATH": str(record.folder(repo)),
        "AGENTWT_BRANCH": record.branch,
        "AGENTWT_BASE": record.base,
        "AGENTWT_MAIN": str(repo.home),
        "AGENTWT_PORT": str(record.port or ""),
    }


def environment(repo: Repo, record: Record) -> dict[str, str]:
    """For a command in the worktree. If that loses its `.git` file, the ceiling keeps git from
    answering for the checkout around it."""
    folder, inherited = record.folder(repo), clean_environment()
    ceilings = os.pathsep.join(
        filter(None, [str(folder.parent), inherited.get("GIT_CEILING_DIRECTORIES")])
    )
    return {
        **inherited,
        **variables(repo, record),
        "PWD": str(folder),
        "GIT_CEILING_DIRECTORIES": ceilings,
    }


def with_users_hooks(repo: Repo, record: Record, git: Git) -> Git:
    """A relative `core.hooksPath` is often untracked, and so missing from the worktree."""
    return git.with_config(f"core.hooksPath={repo.hooks}").with_env(**variables(repo, record))


def exists(repo: Repo, name: str) -> bool:
    if os.access(repo.hooks / name, os.X_OK):
        return True
    declared = (values for key, values in repo.config.values.items() if key.startswith("hook."))
    return repo.git_version >= CONFIG_HOOKS_SINCE and any(name in values for values in declared)


def run(repo: Repo, record: Record, git: Git, name: str, *args: str | Path) -> Result | None:
    """None if there is no such hook. Its output is in the result's stderr."""
    if not exists(repo, name):
        return None
    flags = ["--allow-unknown-hook-name"] if repo.git_version >= CONFIG_HOOKS_SINCE else []
    git = with_users_hooks(repo, record, git)
    return git("hook", "run", "--ignore-missing", *flags, name, "--", *args, ok=None)
