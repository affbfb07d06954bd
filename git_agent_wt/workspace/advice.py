"""Warnings and hints where a new worktree will not work as its user expects."""

from __future__ import annotations

import os

from git_agent_wt.repo import files
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import shell

_INSTALLERS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "uv.lock": "uv sync --frozen",
    "poetry.lock": "poetry install",
    "Pipfile.lock": "pipenv sync",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
    "Cargo.lock": "cargo fetch",
}


def advise(worktree: Worktree) -> None:
    """Says what a user should know before working in this worktree."""
    _warn_of_missing_hooks(worktree)
    for variable in ("VIRTUAL_ENV", "PYTHONPATH"):
        if _points_into_main_checkout(worktree, variable):
            warning = (
                f"{variable} points into the main checkout, so tests may import the wrong tree"
            )
            worktree.repo.reporter.tell("warning", warning)
    if not worktree.repo.config.setup:
        _suggest_setup(worktree)


def _warn_of_missing_hooks(worktree: Worktree) -> None:
    repo = worktree.repo
    declared = os.path.expanduser(repo.config.get("core.hooksPath") or "")
    if declared and repo.hooks.is_dir() and not (worktree.folder / declared).exists():
        warning = f"git hooks will not run in this worktree: it has no {declared} (core.hooksPath)"
        repo.reporter.tell("warning", warning)


def _points_into_main_checkout(worktree: Worktree, variable: str) -> bool:
    if not (main := worktree.repo.main):
        return False
    for place in filter(os.path.isabs, os.environ.get(variable, "").split(os.pathsep)):
        real = os.path.realpath(place)
        if files.is_within(real, main) and not files.is_within(real, worktree.folder):
            return True
    return False


def _suggest_setup(worktree: Worktree) -> None:
    for lock_file, installer in _INSTALLERS.items():
        if (worktree.folder / lock_file).exists():
            line = shell("git", "config", "agentwt.setup", installer)
            hint = f"to install what {lock_file} lists in each new worktree: {line}"
            worktree.repo.hint_once("setup", hint)
            return
