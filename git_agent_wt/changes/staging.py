"""A checkout's files as a git tree: the one meaning of "its changes" for diffs and merges.

It goes through git's filters and leaves out ignored files, so it is never what the trash relies on.
The checkout's own index is left alone.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Container, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import spelling, trees
from git_agent_wt.git.calls import Git, nul_joined
from git_agent_wt.git.uncommitted import Reading, Status, copy_index, looking
from git_agent_wt.state import provided, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import some


class Staged(NamedTuple):
    """A checkout's files as `git add -A` would stage them."""

    head: str
    tree: str
    status: Status
    too_large: list[str]
    """The untracked files that were left out for their size."""
    nested: list[str]
    """The repositories inside, which were left out too."""


def take(worktree: Worktree, any_size: bool = False) -> Staged:
    """Stages a worktree's files in a private index. `any_size` lifts `agentwt.maxFileSize`."""
    registry.require_folder(worktree)
    return of_checkout(worktree.repo, worktree.folder, worktree.admin, any_size=any_size)


def of_checkout(
    repo: Repo,
    folder: Path,
    git_dir: Path,
    only: Container[str] | None = None,
    any_size: bool = False,
) -> Staged:
    """Stages any checkout's files in a private index. `only` limits the untracked ones."""
    repo.require_writable()
    status = _status_of(folder, git_dir)
    untracked = [path for path in status.untracked if only is None or path in only]
    git = Git.at(folder, git_dir, folder).with_env(**repo.git.env)
    return _staged(repo, git, _Source(folder, git_dir, status), untracked, any_size)


def in_scratch(git: Git, worktree: Worktree, status: Status | None = None) -> Staged:
    """Stages a worktree's files, with new objects going where those of `git` do. `status` spares a call."""
    if not status:
        registry.require_folder(worktree)
        status = _status_of(worktree.folder, worktree.admin)
    source = _Source(worktree.folder, worktree.admin, status)
    return _staged(worktree.repo, worktree.git.with_env(**git.env), source, status.untracked)


def _status_of(folder: Path, git_dir: Path) -> Status:
    """What is uncommitted in a checkout, without what the tool has provided."""
    return provided.without_provided(Reading(folder, git_dir).wait(), folder, git_dir)


def write_tree(git: Git, gone: Collection[str], present: Collection[str]) -> str:
    """The tree of the private index of `git`, less some paths and with others as they are on disk."""
    git = git.with_config("core.safecrlf=false")
    if gone:
        git("update-index", "--force-remove", "-z", "--stdin", input=nul_joined(gone))
    if present:
        flags = ("--add", "--remove", "--replace", "-z", "--stdin")
        git("update-index", *flags, input=nul_joined(present))
    return git("write-tree").text


def warn_of_omissions(repo: Repo, staged: Staged, where: str) -> None:
    """Names what the tree lacks. `where` is, for example, "of the diff"."""
    tell = repo.reporter.tell
    if staged.too_large:
        tell("warning", f"left out {where}, as over agentwt.maxFileSize: {some(staged.too_large)}")
    if inside := [change.path for change in staged.status.changes if change.inside_submodule]:
        tell("warning", f"left out {where}: uncommitted work inside submodule {some(inside)}")
    if staged.nested:
        tell("warning", f"left out {where}, as a nested repository: {some(staged.nested)}")


def dropped_since_carried(worktree: Worktree, folder: Path) -> list[str]:
    """The carried paths whose changes the checkout at `folder` no longer has in any form."""
    repo = worktree.repo
    before = f"{worktree.base}^"
    now = of_checkout(repo, folder, files.linked_git_dir(folder) or repo.common)
    still = {each.path for each in trees.differences(repo.git, before, now.tree)}
    return [
        each.path
        for each in trees.differences(repo.git, before, worktree.base)
        if each.path not in still
    ]


class _Source(NamedTuple):
    folder: Path
    git_dir: Path
    status: Status


def _staged(
    repo: Repo, git: Git, source: _Source, untracked: Sequence[str], any_size: bool = False
) -> Staged:
    folder, git_dir, status = source
    if status.unreadable:
        raise AgentwtError("io", f"cannot read {some(status.unreadable)} in {folder}")
    if not status.head:
        raise AgentwtError("no-commit", f"{folder} is on a branch with no commit")
    nested, too_large, new = [], [], []
    for path in untracked:
        if path.endswith("/"):
            nested.append(path.rstrip("/"))
        elif not any_size and _size(folder / path) > repo.config.max_file_size:
            too_large.append(path)
        else:
            new.append(path)
    changed = [change.path for change in status.changes if change.unstaged]
    # Git refuses to look at a file that a folder or a link has replaced, or at one behind a link.
    gone = {path for path in changed if _is_replaced(folder, path)}
    gone |= spelling.Disk(folder).aliases([*changed, *new], new).intersection(changed)
    present = [path for path in (*changed, *new) if path not in gone]
    with files.scratch_folder() as scratch:
        tree = write_tree(copy_index(looking(git), git_dir, scratch, status.flagged), gone, present)
    return Staged(status.head, tree, status, too_large, nested)


def _size(path: Path) -> int:
    with suppress(FileNotFoundError):
        return path.lstat().st_size
    return 0


def _is_replaced(folder: Path, path: str) -> bool:
    if files.is_folder(folder / path):
        return not os.path.lexists(folder / path / ".git")
    return bool(files.obstacle(folder, path))
