"""Reads git's own list of worktrees: their admin folders, and the branch that each is on."""

from __future__ import annotations

import os
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files, stored

BRANCH_NOTES = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")
"""The files in a git dir that name the branch which a rebase or bisect will come back to."""


class Checkout(NamedTuple):
    """A folder that git knows as a checkout, and the branch that it is on."""

    path: Path
    branch: str | None


def listed(repo: Repo) -> list[Path]:
    """The admin folder of every linked worktree, ours or not."""
    return [repo.common / "worktrees" / name for name in files.names_in(repo.common / "worktrees")]


def checkouts(repo: Repo) -> list[Checkout]:
    """Every checkout of the repository, ours or not. The first is the main one.

    Reading git's files spares each removal a call.
    """
    if repo.reftable:  # where HEAD is no file
        return _as_git_lists_them(repo)
    is_bare = not repo.main and not (repo.common / "index").exists()
    found = [Checkout(repo.home, None if is_bare else branch_of(repo.common))]
    for admin in listed(repo):
        if folder := _noted_folder(admin):
            found.append(Checkout(folder, branch_of(admin)))
    return found


def holders(repo: Repo, branch: str) -> list[Path]:
    """The folder of every checkout that is on the branch."""
    return [each.path for each in checkouts(repo) if each.branch == branch]


def branch_of(git_dir: Path) -> str | None:
    """The branch that the file HEAD names. Under reftable that is a dummy."""
    head = f"{git_dir}/HEAD"
    line = f"ref: {os.readlink(head)}" if os.path.islink(head) else files.read_line(head)
    if line and line.startswith("ref: refs/heads/"):
        return line.removeprefix("ref: refs/heads/")
    return None


def _as_git_lists_them(repo: Repo) -> list[Checkout]:
    found: list[Checkout] = []
    for field in repo.git("worktree", "list", "--porcelain", "-z").fields:
        if field.startswith("worktree "):
            is_main = not found
            path = repo.home if is_main else Path(field.removeprefix("worktree "))
            found.append(Checkout(path, None))
        elif field.startswith("branch refs/heads/"):
            found[-1] = found[-1]._replace(branch=field.removeprefix("branch refs/heads/"))
    return found


def is_being_rewritten(repo: Repo, branch: str) -> bool:
    """Whether a rebase or bisect has detached some HEAD, and will come back to the branch."""
    return any(
        files.read_line(f"{git_dir}/{name}") in (branch, f"refs/heads/{branch}")
        for git_dir in (repo.common, *listed(repo))
        for name in BRANCH_NOTES
    )


def registered_folder(admin: Path) -> Path | None:
    """The real path of the folder that the admin folder points at."""
    folder = _noted_folder(admin)
    return folder and Path(os.path.realpath(folder))


def _noted_folder(admin: Path) -> Path | None:
    line = files.read_line(f"{admin}/gitdir")
    return Path(os.path.normpath(os.path.join(admin, os.path.dirname(line)))) if line else None


def branch_at(repo: Repo, admin: Path) -> str | None:
    """The branch that a worktree is on, or that its paused rebase or bisect will come back to."""
    for name in BRANCH_NOTES:
        noted = (files.read_line(admin / name) or "").removeprefix("refs/heads/")
        if noted and noted != "detached HEAD" and not stored.are_ids(noted):
            return noted
    if not repo.reftable:
        return branch_of(admin)
    head = Git.at(repo.home, admin, repo.home)("symbolic-ref", "--quiet", "HEAD", ok=None).text
    return head.removeprefix("refs/heads/") or None
