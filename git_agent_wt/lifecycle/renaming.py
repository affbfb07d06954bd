"""Gives a worktree's folder, branch and record new names, in steps that can be repeated.

The folder's rename is the point of no return: before it an interrupted rename is undone, after it
finished.
"""

from __future__ import annotations

import os

from git_agent_wt.lifecycle import renamed_branch
from git_agent_wt.repo import files, registry
from git_agent_wt.repo.worktree import Worktree


def rename(worktree: Worktree, name: str, branch: str) -> Worktree:
    """Carries a checked rename out. The caller holds the locks of both names."""
    worktree.begin_rename(name, branch)
    try:
        worktree.folder.rename(worktree.renamed(name).folder)
    except BaseException:
        finish_or_undo(worktree)
        raise
    return _finish(worktree, name, branch)


def finish_or_undo(worktree: Worktree) -> None:
    """Settles an interrupted rename."""
    assert worktree.record.becoming
    name, branch = worktree.record.becoming
    has_moved = files.linked_git_dir(worktree.renamed(name).folder) == worktree.admin
    if has_moved and not os.path.lexists(worktree.folder):
        _finish(worktree, name, branch)
    else:
        worktree.cancel_rename()


def _finish(worktree: Worktree, name: str, branch: str) -> Worktree:
    moved = worktree.renamed(name)
    with worktree.repo.lock_registry():
        registry.link(moved)
        registry.relock(moved)
        _rename_branch(worktree, branch)
    registry.link_submodules(moved)
    return worktree.finish_rename(name)


def _rename_branch(worktree: Worktree, branch: str) -> None:
    """If git refuses, the worktree keeps the branch that it has."""
    git = worktree.repo.git
    if branch == worktree.branch:
        return
    if git.ids(worktree.ref):
        moving = git("branch", "-m", "--", worktree.branch, branch, ok=None, uninterruptible=True)
        if moving.status:
            warning = f"its branch is still {worktree.branch}: {moving.stderr.strip()}"
            worktree.repo.reporter.tell("warning", warning)
            return
    renamed_branch.note(worktree, branch)
