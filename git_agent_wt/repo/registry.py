"""Git's own list of worktrees: the admin folders, and the links between them and the folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo, linked_git_dir
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import our_command, shell

_LOCK_MARK = "managed by git agentwt"
Link = Literal["sound", "moved", "missing", "broken", "foreign"]


class Checkout(NamedTuple):
    path: Path
    branch: str | None


def admins(repo: Repo) -> list[Path]:
    return [repo.common / "worktrees" / name for name in files.names_in(repo.common / "worktrees")]


def checkouts(repo: Repo) -> list[Checkout]:
    """Every checkout of the repository, ours or not. The first is the main one. Reading git's files spares
    each removal a call."""
    if repo.reftable:  # where HEAD is no file
        return _listed(repo)

    def branch(git_dir: Path) -> str | None:
        head = f"{git_dir}/HEAD"
        line = f"ref: {os.readlink(head)}" if os.path.islink(head) else files.read_line(head) or ""
        return (
            line.removeprefix("ref: refs/heads/") if line.startswith("ref: refs/heads/") else None
        )

    linked = [
        Checkout(folder, branch(admin))
        for admin in admins(repo)
        if (folder := _noted_folder(admin))
    ]
    is_bare = not repo.main and not (repo.common / "index").exists()
    return [Checkout(repo.home, None if is_bare else branch(repo.common)), *linked]


def _listed(repo: Repo) -> list[Checkout]:
    found: list[Checkout] = []
    for field in repo.git("worktree", "list", "--porcelain", "-z").fields:
        if field.startswith("worktree "):
            found.append(
                Checkout(Path(field.removeprefix("worktree ")) if found else repo.home, None)
            )
        elif field.startswith("branch refs/heads/"):
            found[-1] = found[-1]._replace(branch=field.removeprefix("branch refs/heads/"))
    return found


def is_being_rewritten(repo: Repo, branch: str) -> bool:
    """A rebase or bisect detaches HEAD, but its checkout still means to come back to the branch."""
    return any(
        files.read_line(f"{git_dir}/{name}") in (branch, f"refs/heads/{branch}")
        for git_dir in (repo.common, *admins(repo))
        for name in BRANCH_NOTES
    )


BRANCH_NOTES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


def lock_reason(worktree: Worktree) -> str:
    return (
        f"{_LOCK_MARK}: remove it with `{our_command('rm', worktree.name)}`, "
        f"or take it over with `{shell('git', 'worktree', 'unlock', worktree.folder)}`"
    )


def foreign_lock(admin: Path) -> str | None:
    """The reason of a `git worktree lock` that is not ours."""
    reason = files.read_line(admin / "locked")
    return None if reason is None or reason.startswith(_LOCK_MARK) else reason or "no reason given"


def staging_folder(worktree: Worktree) -> Path:
    """Git names the admin folder after the folder, so a worktree is added here and then renamed."""
    return worktree.folder.parent / worktree.id


def add(worktree: Worktree) -> None:
    """Registers an empty folder on the record's branch. The caller holds the registry lock."""
    staging, reason = staging_folder(worktree), lock_reason(worktree)
    flags = ("--quiet", "--no-checkout", "--lock", "--reason", reason)
    worktree.repo.git(
        "worktree", "add", *flags, "--", staging, worktree.branch, uninterruptible=True
    )
    staging.rename(worktree.folder)
    link(worktree)
    share_keys(worktree.repo, worktree.admin)


def share_keys(repo: Repo, admin: Path) -> None:
    """git-crypt looks for its key in the worktree's own git dir."""
    if (repo.common / "git-crypt").is_dir():
        (admin / "git-crypt").symlink_to(os.path.relpath(repo.common / "git-crypt", admin))


def link(worktree: Worktree) -> None:
    """Points folder and admin folder at each other. `git worktree repair` would do, but in a copy of a
    repository it rewrites the original's worktrees."""
    folder, admin = worktree.folder, worktree.admin
    relative = worktree.repo.config.is_on(
        "worktree.useRelativePaths"
    ) and worktree.repo.git_version >= (2, 48)
    back = os.path.relpath(folder, admin) if relative else folder
    files.write_atomically(admin / "gitdir", f"{back}/.git\n")
    if (
        files.is_folder(folder)
        and not (folder / ".git").is_dir()
        and linked_git_dir(folder) != admin
    ):
        files.make_writable(folder)
        files.write_atomically(
            folder / ".git", f"gitdir: {os.path.relpath(admin, folder) if relative else admin}\n"
        )


def registered_folder(admin: Path) -> Path | None:
    folder = _noted_folder(admin)
    return folder and Path(os.path.realpath(folder))


def _noted_folder(admin: Path) -> Path | None:
    line = files.read_line(f"{admin}/gitdir")
    return Path(os.path.normpath(os.path.join(admin, os.path.dirname(line)))) if line else None


def link_state(worktree: Worktree) -> Link:
    folder, admin = worktree.folder, worktree.admin
    if not os.path.lexists(folder):
        elsewhere = registered_folder(admin)
        return "foreign" if elsewhere and linked_git_dir(elsewhere) == admin else "missing"
    if not files.is_folder(folder) or not (points_at := linked_git_dir(folder)):
        return "broken"
    if points_at != admin and points_at.exists():
        return "foreign"
    if points_at.name != worktree.id or not admin.is_dir():
        return "broken"
    return (
        "sound" if points_at == admin and registered_folder(admin) == folder.resolve() else "moved"
    )


def require_folder(worktree: Worktree) -> None:
    """Raises unless the worktree's folder is there, and linked to this repository."""
    link = link_state(worktree)
    if link == "missing":
        message = f"the folder of worktree '{worktree.name}' is missing"
        raise AgentwtError(
            "missing", message, f"rebuild it: {our_command('restore', worktree.name)}"
        )
    if link in ("broken", "foreign"):
        message = f"the folder of worktree '{worktree.name}' is no longer linked to this repository"
        raise AgentwtError("damaged", message, f"see how to mend it: {our_command('doctor')}")


def module_dirs(admin: Path) -> Iterator[Path]:
    """The git dirs of a worktree's submodules at any depth, checked out or not."""
    for prefix, entries in files.walk(admin / "modules"):
        if {"HEAD", "objects"} <= {entry.name for entry in entries}:
            yield admin / "modules" / prefix
            entries[:] = [entry for entry in entries if entry.name == "modules"]


def module_git(git_dir: Path) -> Git:
    """Git dies on a `core.worktree` that is gone, unless it is given another work tree."""
    return Git.at(git_dir, git_dir, git_dir)


def link_submodules(worktree: Worktree) -> None:
    """Submodules spell out the way between their folder and their git dir, which a move changes."""
    admin = worktree.admin
    if not (admin / "modules").is_dir() or not files.is_folder(worktree.folder):
        return
    for prefix, entries in files.walk(worktree.folder, on_error=lambda prefix: None):
        folder = worktree.folder / prefix
        line = (
            files.read_line(folder / ".git")
            if any(entry.name == ".git" for entry in entries)
            else None
        )
        if (match := re.search(f"/{worktree.id}/(modules/.+)", line or "")) and (
            admin / match[1]
        ).is_dir():
            git_dir = admin / match[1]
            files.write_atomically(folder / ".git", f"gitdir: {os.path.relpath(git_dir, folder)}\n")
            worktree.repo.git(
                "config",
                "--file",
                git_dir / "config",
                "core.worktree",
                os.path.relpath(folder, git_dir),
            )


def exclude(repo: Repo, pattern: str) -> None:
    """Adds a line to `info/exclude`, once. The caller holds the registry lock."""
    path = repo.common / "info" / "exclude"
    text = path.read_bytes() if path.exists() else b""
    if os.fsencode(pattern) not in text.splitlines():
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(b"\n" * (text[-1:] not in (b"", b"\n")) + os.fsencode(pattern) + b"\n")


def literal_pattern(path: str) -> str:
    return "/" + re.sub(r"[\\*?\[ ]", lambda match: "\\" + match[0], path)


def drop_empty_root(worktree: Worktree) -> None:
    """The caller holds the registry lock. A root that the user chose is theirs, and stays."""
    if worktree.folder.parent == worktree.repo.home / ".agentwt":
        files.remove_if_empty(worktree.repo.home / ".agentwt")


def unlock_all(repo: Repo) -> None:
    with repo.lock_registry():
        for admin in admins(repo):
            if (files.read_line(lock := admin / "locked") or "").startswith(_LOCK_MARK):
                lock.unlink()
