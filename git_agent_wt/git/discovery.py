"""Finds the repository around a folder: by its files if it is an ordinary one, else by git.

Each call of git takes longer than all the rest of a command such as `path`.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git, Result
from git_agent_wt.git.config import Config
from git_agent_wt.system import files

_OLDEST_GIT = (2, 38)
_LOCATE = (
    "rev-parse",
    "--path-format=absolute",
    "--git-dir",
    "--git-common-dir",
    "--is-inside-work-tree",
    "--show-cdup",
)
_REDIRECTING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR")


class Layout(NamedTuple):
    """Where the caller is."""

    git_dir: Path
    common: Path
    checkout: Path | None


def by_files(start: Path) -> Layout | None:
    """The checkout that holds that folder, if git has found it in this same place for us before.

    In any doubt it gives None.
    """
    if any(name in os.environ for name in _REDIRECTING):
        return None
    listed = os.environ.get("GIT_CEILING_DIRECTORIES", "").split(os.pathsep)
    ceilings = [os.path.realpath(each) for each in listed if each]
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


def config_if_plain(layout: Layout) -> Config | None:
    """Git's config, or None if it is unreadable or shows that the layout found by files is wrong."""
    listing = Git.at(layout.checkout or layout.common)("config", "--list", "-z", ok=None)
    config = Config(listing.fields)
    is_unusual = listing.status or config.get("core.worktree") or config.is_on("core.bare")
    return None if is_unusual else config


def by_git(start: Path, inherited: dict[str, str]) -> tuple[Layout, Config]:
    """Asks git for the repository and its settings, and checks git's version, side by side."""
    git = Git.at(start).with_env(**inherited)
    calls = [
        git.start(*_LOCATE, ok=None),
        git.start("config", "--list", "-z", ok=None),
        git.start("version", ok=None),
    ]
    located, settings, about = [call.wait() for call in calls]
    supported_version(about.text)
    if layout := _parse_layout(start, located):
        if settings.status:
            raise AgentwtError("bad-config", _reason(settings))
        return layout, Config(settings.fields)
    # If the repository was moved, the worktree that we stand in still points at the old place.
    if not inherited and (worktree := _folder_with_dead_link(start)):
        return by_git(worktree.parent, inherited)
    raise _not_found(start, located)


def start_folder(place: Path | None) -> Path:
    """The real path of that place, or of the current directory."""
    try:
        folder = Path(os.path.realpath(place or os.getcwd()))
    except FileNotFoundError:
        raise AgentwtError("not-a-repository", "the current directory no longer exists") from None
    if not folder.is_dir():
        raise AgentwtError("not-a-repository", f"no such folder: {place}")
    return folder


def inherited_location() -> dict[str, str]:
    """The variables by which our caller has pointed git at a repository."""
    return {name: os.environ[name] for name in ("GIT_DIR", "GIT_WORK_TREE") if name in os.environ}


def supported_version(text: str) -> tuple[int, int]:
    """Reads the answer of `git version`, and raises if that is too old."""
    match = re.search(r"(\d+)\.(\d+)", text)
    version = (int(match[1]), int(match[2])) if match else _OLDEST_GIT
    if version < _OLDEST_GIT:
        raise AgentwtError("unsupported", f"git 2.38 or newer is needed, and this is {text}")
    return version


def _parse_layout(start: Path, located: Result) -> Layout | None:
    if located.lines[2:3] not in (["true"], ["false"]):
        return None
    git_dir, common, inside_work_tree, *rest = located.lines
    # `--show-cdup` gives the way up from inside a work tree, and else its whole path or no line.
    checkout = None
    if inside_work_tree == "true":
        checkout = Path(os.path.normpath(start / "".join(rest)))
    elif rest and os.path.isabs(rest[0]):
        checkout = Path(rest[0])
    return Layout(Path(os.path.realpath(git_dir)), Path(os.path.realpath(common)), checkout)


def _folder_with_dead_link(start: Path) -> Path | None:
    for folder in (start, *start.parents):
        git_dir = files.linked_git_dir(folder)
        if git_dir and not git_dir.exists():
            return folder
    return None


def _not_found(start: Path, located: Result) -> AgentwtError:
    if located.raw:
        return AgentwtError("unsupported", "the repository's path contains a line break")
    reason = _reason(located)
    if reason.startswith("not a git repository (or any"):
        reason = f"not in a git repository: {start}"
    return AgentwtError("not-a-repository", reason or "git could not find the repository")


def _reason(failed: Result) -> str:
    return failed.stderr.strip().removeprefix("fatal: ")
