"""Warnings and hints where a new worktree will not work as its user expects.

One is that a file from which `init` adopted settings has changed since, so those are noted here.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from git_agent_wt.git.calls import Call
from git_agent_wt.git.uncommitted import LOOKING
from git_agent_wt.state import notes, provided
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.verbs.options import Starting
from git_agent_wt.wording import Hint, count
from git_agent_wt.workspace import places, setup
from git_agent_wt.workspace.ecosystems import ECOSYSTEMS

ADOPTED = "adopted"
"""The key of the note on the files that `init` has read."""
_LARGEST_INDEX_TO_COUNT = 2_000_000
"""About 20,000 files. Beyond that a status can take seconds, which a mere note is not worth."""


def advise(worktree: Worktree) -> None:
    """Says what a user should know before working in this worktree."""
    _warn_of_missing_hooks(worktree)
    for variable in ("VIRTUAL_ENV", "PYTHONPATH"):
        if _points_into_main_checkout(worktree, variable):
            warning = (
                f"{variable} points into the main checkout, so tests may import the wrong tree"
            )
            worktree.repo.reporter.tell("warning", warning)
    if not worktree.record.scratch:
        _suggest_init(worktree)


def start_counting_changes(repo: Repo, start: Starting, target: str | None) -> Call | None:
    """Starts a status of the caller's checkout, if its changes might be missed in new worktrees."""
    if not repo.caller or start.carry or target != repo.branch:
        return None
    index = repo.caller_git_dir / "index"
    if index.exists() and index.stat().st_size > _LARGEST_INDEX_TO_COUNT:
        return None
    git = repo.caller_git.with_env(GIT_OPTIONAL_LOCKS="0", **{LOOKING: "1"})
    return git.start("status", "--porcelain", "-z", "--no-renames", "-unormal", ok=None)


def say_what_stayed_behind(repo: Repo, counting: Call | None) -> None:
    """Gives the result of `start_counting_changes`, if there are any."""
    if counting and (left := len(counting.wait().fields)):
        note = f"{count(left, 'uncommitted change')} stayed behind (--carry takes them along)"
        repo.reporter.tell("note", note)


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


def _suggest_init(worktree: Worktree) -> None:
    repo = worktree.repo
    for path in changed_since_adopted(repo):
        repo.reporter.tell("note", Hint(f"{path} has changed, and the settings have not", "init"))
    if reason := places.trouble_with_root(repo):
        warning = f"worktrees lie inside the checkout ({reason}); to move them"
        repo.reporter.warn_once(Hint(warning, "init"))
    elif not setup.is_configured(repo) and (lock_file := _lock_file(worktree)):
        hint = Hint(f"to install what {lock_file} lists in each new worktree", "init")
        repo.suggest_once("setup", hint)


def _lock_file(worktree: Worktree) -> str | None:
    names = (name for row in ECOSYSTEMS.values() for name in row.lock_files)
    return next((name for name in names if (worktree.folder / name).exists()), None)


def remember_adopted(repo: Repo, top: Path, paths: Iterable[str]) -> None:
    """Notes these files of the checkout as they are now, in place of any earlier ones."""
    fingerprints = {path: provided.fingerprint(top / path) for path in paths}
    if fingerprints or repo.database.exists:
        notes.insert(repo.database, ADOPTED, fingerprints, time.time())


def changed_since_adopted(repo: Repo) -> list[str]:
    """The files that are no longer as `init` read them."""
    adopted = notes.read(repo, ADOPTED, dict[str, Any]) or {}
    top = repo.source
    return [
        path for path, then in adopted.items() if top and provided.fingerprint(top / path) != then
    ]
