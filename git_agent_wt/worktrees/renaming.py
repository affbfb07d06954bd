"""Gives a worktree's folder, branch and record new names, or follows a branch that was renamed.

A rename goes in steps that can be repeated. The folder's is the point of no return: before it an
interrupted rename is undone, after it finished.
"""

from __future__ import annotations

import os
from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state import admins, registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import our_command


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
    """Renames the branch. If git refuses, the worktree keeps the one that it has."""
    git = worktree.repo.git
    if branch == worktree.branch:
        return
    if git.ids(worktree.ref):
        moving = git("branch", "-m", "--", worktree.branch, branch, ok=None, uninterruptible=True)
        if moving.status:
            warning = f"its branch is still {worktree.branch}: {moving.stderr.strip()}"
            worktree.repo.reporter.tell("warning", warning)
            return
    _note_branch(worktree, branch)


def follow_branch(worktree: Worktree) -> bool:
    """Notes it if the agent has given its branch another name, and says whether it has."""
    if not worktree.is_ours or worktree.record.intent:
        return False
    with suppress(AgentwtError, OSError):  # as in a sandbox; a later command will do it
        branch = admins.branch_at(worktree.repo, worktree.admin)
        if branch and branch != worktree.branch and _was_renamed_to(worktree, branch):
            _note_branch(worktree, branch, by_hand=True)
            return True
    return False


def _was_renamed_to(worktree: Worktree, branch: str) -> bool:
    """Whether the branch was renamed. Only the reflog can tell that from a switch to another."""
    git = worktree.repo.git
    if git.ids(worktree.ref):
        return False
    flags = ("--walk-reflogs", "--no-show-signature", "--format=%gs")
    actions = git("log", *flags, f"refs/heads/{branch}", "--").lines
    return any(action.startswith(f"Branch: renamed {worktree.ref} to ") for action in actions)


def _note_branch(worktree: Worktree, branch: str, by_hand: bool = False) -> None:
    """Stores the new name: first in those stacked on it, so that a kill leaves none behind."""
    from git_agent_wt.state import lineage  # which `path` is spared

    for child in lineage.children(worktree):
        child.follow_target(branch)
    worktree.follow_branch(branch, by_hand)


def warn_of_virtualenvs(worktree: Worktree) -> None:
    """Names those in a folder that has moved: their scripts have its old path."""
    tell = worktree.repo.reporter.tell
    for name in files.names_in(worktree.folder):
        if (worktree.folder / name / "pyvenv.cfg").is_file():
            tell("warning", f"the virtualenv {name} names the old folder, and no longer works")
            if worktree.record.installed:
                deleting = our_command("exec", worktree.name, "--", "rm", "-r", f"./{name}")
                resuming = our_command("enter", worktree.name, "--resume")
                tell("hint", f"make it again: {deleting} && {resuming}")
