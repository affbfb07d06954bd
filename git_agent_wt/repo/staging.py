"""A checkout's files as a git tree: the one meaning of "its changes" for diffs and merges.

It goes through git's filters and leaves out ignored files, so it is never what the trash relies on.
The checkout's own index is left alone.
"""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, provided, registry, trees
from git_agent_wt.repo.git import Git, nul_joined
from git_agent_wt.repo.repository import Repo, linked_git_dir
from git_agent_wt.repo.uncommitted import Reading, Status, copy_index, looking
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some


class Staged(NamedTuple):
    head: str
    tree: str
    status: Status
    too_large: list[str]
    nested: list[str]
    """Like the files that are too large, these repositories were left out."""


@contextmanager
def staged(
    repo: Repo,
    folder: Path,
    git_dir: Path,
    status: Status | None = None,
    only: Container[str] | None = None,
) -> Iterator[tuple[Staged, Git]]:
    """The snapshot, and git on a private index that holds it. `only` limits the untracked files."""
    repo.require_writable()
    status = status or provided.without_provided(Reading(folder, git_dir).wait(), folder, git_dir)
    if status.unreadable:
        raise AgentwtError("io", f"cannot read {some(status.unreadable)} in {folder}")
    if not status.head:
        raise AgentwtError("no-commit", f"{folder} is on a branch with no commit")
    untracked = [path for path in status.untracked if only is None or path in only]
    nested = [path.rstrip("/") for path in untracked if path.endswith("/")]
    limit = repo.config.max_file_size
    too_large = [path for path in untracked if _size(folder / path) > limit]
    changed = [change.path for change in status.changes if change.unstaged]
    # Git refuses to look at a file that a folder or a link has replaced, or at one behind a link.
    gone = {path for path in changed if _is_replaced(folder, path)}
    present = [
        path for path in (*changed, *untracked) if not path.endswith("/") and path not in gone
    ]
    with files.scratch_folder() as scratch:
        git = copy_index(looking(Git.at(folder, git_dir, folder)), git_dir, scratch, status.flagged)
        if gone:
            git("update-index", "--force-remove", "-z", "--stdin", input=nul_joined(gone))
        if present:
            paths = nul_joined(path for path in present if path not in too_large)
            adding = git.with_config("core.safecrlf=false")
            adding("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=paths)
        yield Staged(status.head, git("write-tree").text, status, too_large, nested), git


def take(worktree: Worktree, status: Status | None = None) -> Staged:
    registry.require_folder(worktree)
    with staged(worktree.repo, worktree.folder, worktree.admin, status) as (snapshot, _):
        return snapshot


def warn_of_omissions(repo: Repo, snapshot: Staged, where: str) -> None:
    if snapshot.too_large:
        repo.reporter.tell(
            "warning", f"left out {where}, as over agentwt.maxFileSize: {some(snapshot.too_large)}"
        )
    if inside := [change.path for change in snapshot.status.changes if change.inside_submodule]:
        repo.reporter.tell(
            "warning", f"left out {where}: uncommitted work inside submodule {some(inside)}"
        )
    if snapshot.nested:
        repo.reporter.tell(
            "warning", f"left out {where}, as a nested repository: {some(snapshot.nested)}"
        )


def dropped_since_carried(worktree: Worktree, folder: Path) -> list[str]:
    """The carried paths whose changes the checkout at `folder` no longer has in any form."""
    repo = worktree.repo
    before = f"{worktree.base}^"
    with staged(repo, folder, linked_git_dir(folder) or repo.common) as (now, _):
        still = {each.path for each in trees.differences(repo.git, before, now.tree)}
    return [
        each.path
        for each in trees.differences(repo.git, before, worktree.base)
        if each.path not in still
    ]


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.lstat().st_size
    return 0


def _is_replaced(folder: Path, path: str) -> bool:
    if files.is_folder(folder / path):
        return not os.path.lexists(folder / path / ".git")
    return bool(files.obstacle(folder, path))
