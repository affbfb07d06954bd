"""Registers worktrees with git, and keeps the links between their folders and admin folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git
from git_agent_wt.state import admins, others, records
from git_agent_wt.state.repository import DEFAULT_ROOT, Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import Hint, our_command, shell

_LOCK_MARK = "managed by git agentwt"
ROOT_RULES = "# written by git agentwt\n/*\n"
"""The `.gitignore` in a root that the project's own rules would show."""
Link = Literal["sound", "moved", "missing", "broken", "foreign"]


def lock_reason(worktree: Worktree) -> str:
    """What git shows to someone who tries to remove or move one of our worktrees."""
    return (
        f"{_LOCK_MARK}: remove it with `{our_command('rm', worktree.name)}`, "
        f"or take it over with `{shell('git', 'worktree', 'unlock', worktree.folder)}`"
    )


def foreign_lock(admin: Path) -> str | None:
    """The reason of a `git worktree lock` that is not ours."""
    reason = files.read_line(admin / "locked")
    if reason is None or reason.startswith(_LOCK_MARK):
        return None
    return reason or "no reason given"


def staging_folder(worktree: Worktree) -> Path:
    """Where a worktree is added before it is renamed.

    Git names the admin folder after the folder, and this makes that name the worktree's id.
    """
    return worktree.folder.parent / worktree.id


def add(worktree: Worktree, detached_at: str | None = None) -> None:
    """Registers an empty folder on the record's branch, or at a commit. The caller holds the registry lock."""
    staging = staging_folder(worktree)
    flags = ("--quiet", "--no-checkout", "--lock", "--reason", lock_reason(worktree))
    worktree.repo.git(
        "worktree",
        "add",
        *flags,
        "--",
        staging,
        detached_at or worktree.branch,
        uninterruptible=True,
    )
    if not worktree.is_ours:
        others.mark(worktree.admin, worktree.id)
    staging.rename(worktree.folder)
    link(worktree)
    share_keys(worktree.repo, worktree.admin)


def share_keys(repo: Repo, admin: Path) -> None:
    """Links git-crypt's keys into the worktree's own git dir, where it looks for them."""
    if (repo.common / "git-crypt").is_dir():
        (admin / "git-crypt").symlink_to(os.path.relpath(repo.common / "git-crypt", admin))


def link(worktree: Worktree, portable: bool = False) -> None:
    """Points folder and admin folder at each other.

    If `portable`, the folder's link is a relative path, which every git can follow.

    `git worktree repair` would do, but in a copy of a repository it rewrites the original's
    worktrees.
    """
    repo = worktree.repo
    folder = worktree.folder
    admin = worktree.admin
    relative = repo.config.is_on("worktree.useRelativePaths") and repo.git_version >= (2, 48)
    to_folder = os.path.relpath(folder, admin) if relative else folder
    files.write_atomically(admin / "gitdir", f"{to_folder}/.git\n")
    if not files.is_folder(folder) or (folder / ".git").is_dir():
        return
    if files.linked_git_dir(folder) != admin:
        to_admin = os.path.relpath(admin, folder.resolve()) if relative or portable else admin
        files.make_writable(folder)
        _write_link(folder, to_admin)


def _write_link(folder: Path, git_dir: Path | str) -> None:
    """A temporary file that a kill left in the folder would count as the worktree's work."""
    files.write_atomically(folder / ".git", f"gitdir: {git_dir}\n", draft=".git.agentwt-draft")


def link_state(worktree: Worktree) -> Link:
    """How the worktree's folder and its admin folder stand to each other.

    sound: each points at the other.
    moved: they belong together, but a path between them is out of date.
    missing: the folder is gone.
    broken: the folder's `.git` does not lead to this worktree, or the admin folder is gone.
    foreign: one of the two is linked to something else that exists.
    """
    if os.path.lexists(worktree.folder):
        return _state_of_present_folder(worktree)
    elsewhere = admins.registered_folder(worktree.admin)
    if elsewhere and files.linked_git_dir(elsewhere) == worktree.admin:
        return "foreign"
    return "missing"


def _state_of_present_folder(worktree: Worktree) -> Link:
    folder = worktree.folder
    admin = worktree.admin
    if not files.is_folder(folder) or not (points_at := files.linked_git_dir(folder)):
        return "broken"
    if points_at != admin and points_at.exists():
        return "foreign"
    if points_at.name != admin.name or not admin.is_dir():
        return "broken"
    if points_at == admin and admins.registered_folder(admin) == folder.resolve():
        return "sound"
    return "moved"


def require_folder(worktree: Worktree) -> None:
    """Raises unless the worktree's folder is there, and linked to this repository."""
    link = link_state(worktree)
    if link == "missing":
        message = f"the folder of worktree '{worktree.name}' is missing"
        hints: list[str | Hint] = [Hint("rebuild it", "restore", [worktree.name])]
        if not worktree.is_ours:
            hints.append("or, if it was only moved: git worktree repair NEW-PATH")
        raise AgentwtError("missing", message, *hints)
    if link in ("broken", "foreign"):
        message = f"the folder of worktree '{worktree.name}' is no longer linked to this repository"
        raise AgentwtError("damaged", message, Hint("see how to mend it", "doctor"))


def module_dirs(admin: Path) -> Iterator[Path]:
    """The git dirs of a worktree's submodules at any depth, checked out or not."""
    for prefix, entries in files.walk(admin / "modules"):
        if {"HEAD", "objects"} <= {entry.name for entry in entries}:
            yield admin / "modules" / prefix
            entries[:] = [entry for entry in entries if entry.name == "modules"]


def module_git(git_dir: Path) -> Git:
    """Git for a submodule's git dir, whether or not it is checked out.

    Git dies on a `core.worktree` that is gone, unless it is given another work tree.
    """
    return Git.at(git_dir, git_dir, git_dir)


def link_submodules(worktree: Worktree) -> None:
    """Points each submodule's folder and git dir at each other again, after a move."""
    if not (worktree.admin / "modules").is_dir() or not files.is_folder(worktree.folder):
        return
    for prefix, entries in files.walk(worktree.folder, on_error=lambda prefix: None):
        if any(entry.name == ".git" for entry in entries):
            _link_submodule(worktree, worktree.folder / prefix)


def _link_submodule(worktree: Worktree, folder: Path) -> None:
    """Does nothing to a repository whose git dir is not in the worktree's admin folder."""
    line = files.read_line(folder / ".git") or ""
    admin_names = (worktree.admin.name, records.first_admin(worktree.id))
    match = re.search(f"/(?:{'|'.join(map(re.escape, admin_names))})/(modules/.+)", line)
    if not match:
        return
    git_dir = worktree.admin / match[1]
    if git_dir.is_dir():
        _write_link(folder, os.path.relpath(git_dir, folder))
        to_folder = os.path.relpath(folder, git_dir)
        worktree.repo.git("config", "--file", git_dir / "config", "core.worktree", to_folder)


def exclude(repo: Repo, pattern: str) -> None:
    """Adds a line to `info/exclude`, once. The caller holds the registry lock."""
    path = repo.common / "info" / "exclude"
    text = path.read_bytes() if path.exists() else b""
    line = os.fsencode(pattern)
    if line in text.splitlines():
        return
    path.parent.mkdir(exist_ok=True)
    with path.open("ab") as file:
        if text and not text.endswith(b"\n"):
            file.write(b"\n")
        file.write(line + b"\n")


def literal_pattern(path: str) -> str:
    """The ignore pattern that matches this path and no other."""
    return "/" + re.sub(r"[\\*?\[ ]", lambda match: "\\" + match[0], path)


def drop_empty_root(worktree: Worktree) -> None:
    """Removes a root of ours if it is empty. The caller holds the registry lock.

    A root that the user named is theirs, and stays.
    """
    root = worktree.folder.parent
    home = worktree.repo.home
    if root not in (home / DEFAULT_ROOT, home.parent / f"{home.name}{DEFAULT_ROOT}"):
        return
    rules = root / ".gitignore"
    if files.names_in(root) == [rules.name] and files.read_line(rules) == ROOT_RULES.rstrip():
        rules.unlink()
    files.remove_if_empty(root)


def unlock_all(repo: Repo) -> None:
    """Lifts each `git worktree lock` of ours, which hands the worktrees over to plain git."""
    with repo.lock_registry():
        for admin in admins.listed(repo):
            unlock(admin)


def unlock(admin: Path) -> None:
    """Lifts a worktree's `git worktree lock`, if that is ours."""
    if (files.read_line(admin / "locked") or "").startswith(_LOCK_MARK):
        (admin / "locked").unlink()


def lock(worktree: Worktree, admin: Path) -> None:
    """Keeps `git worktree prune` from that admin folder, unless someone else's lock does."""
    if admin.is_dir() and not foreign_lock(admin):
        files.write_atomically(admin / "locked", lock_reason(worktree))


def has_its_admin(worktree: Worktree) -> bool:
    """Whether its admin folder is there, and not a later worktree's of the same name."""
    if worktree.is_ours:
        return worktree.admin.is_dir()
    return others.is_marked(worktree.admin, worktree.id)


def relock(worktree: Worktree) -> None:
    """Writes our lock's reason again, which has the worktree's name and folder in it."""
    if (worktree.admin / "locked").exists():
        lock(worktree, worktree.admin)
