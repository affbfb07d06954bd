"""Brings a trash entry back, in steps that can be repeated after a kill.

Once the record is written, an interrupted restore is finished, never undone.
The caller holds the locks of the entry and of the name.
"""

from __future__ import annotations

import os

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git
from git_agent_wt.state import admins, registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash import move_in, pins
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import Hint

_REFLOG_MESSAGE = "agentwt: restore"


def move_back(worktree: Worktree, entry: Entry) -> None:
    """Moves the entry back. The worktree is stored already, with the intent `restoring`."""
    repo = worktree.repo
    pins.put_lfs_objects_back(repo, entry)
    with repo.lock_registry():
        _bring_back_refs(worktree, entry)
        _move_files_back(worktree, entry)
        _move_admin_back(worktree, entry)
    if worktree.admin.is_dir():
        _mend_head(worktree, entry)
        registry.link_submodules(worktree)


def _bring_back_refs(worktree: Worktree, entry: Entry) -> None:
    git = worktree.repo.git
    ids = git.ids(worktree.ref, worktree.base)
    if base := ids.get(worktree.base):
        git.update_refs("restore", f"update {worktree.base_ref} {base}")
    _bring_back_branch(worktree, entry, current=ids.get(worktree.ref, ""))


def _bring_back_branch(worktree: Worktree, entry: Entry, current: str) -> None:
    """Makes the branch again by replaying its reflog. `current` is its tip, if it exists."""
    if not entry.tip or current == entry.tip:
        return
    logged = [commit for commit, _, _ in entry.reflog]
    # A branch that is there was kept and has moved on, unless a killed restore half replayed it.
    if current and (entry.keeps_branch or current not in logged):
        return
    for commit, date, message in _steps_to(entry.tip, entry.reflog, worktree.repo.git):
        git = worktree.repo.git
        if date:
            git = git.with_env(GIT_COMMITTER_DATE=date)
        flags = ("--create-reflog", "-m", message or _REFLOG_MESSAGE)
        git("update-ref", *flags, worktree.ref, commit, current, uninterruptible=True)
        current = commit


def _steps_to(tip: str, reflog: list[list[str]], git: Git) -> list[list[str]]:
    """The lines of the reflog whose commits git still has, with a last one at the tip."""
    present = git.ids(*(commit for commit, _, _ in reflog))
    steps = [line for line in reflog if line[0] in present]
    if not steps or steps[-1][0] != tip:
        steps.append([tip, "", _REFLOG_MESSAGE])
    return steps


def _move_files_back(worktree: Worktree, entry: Entry) -> None:
    tree = entry.tree(worktree.repo)
    folder = worktree.folder
    if not os.path.lexists(tree):
        return
    if os.path.lexists(folder):
        message = f"cannot finish restoring '{worktree.name}': {folder} is in the way"
        raise AgentwtError("name-taken", message, Hint("move it aside, then run", "gc"))
    folder.parent.mkdir(parents=True, exist_ok=True)
    try:
        move_in.move_folder(tree, folder)
    except OSError:
        registry.drop_empty_root(worktree)
        raise


def _move_admin_back(worktree: Worktree, entry: Entry) -> None:
    saved = entry.admin(worktree.repo)
    if not worktree.is_ours and worktree.admin.exists() and not registry.has_its_admin(worktree):
        worktree.take_own_admin()
    if saved.is_dir():
        # Locked first, or a `git worktree prune` could take it before it is linked.
        registry.lock(worktree, saved)
        worktree.admin.parent.mkdir(exist_ok=True)
        saved.rename(worktree.admin)
    if worktree.admin.is_dir():
        registry.link(worktree)
    if not worktree.is_ours:
        registry.unlock(worktree.admin)


def _mend_head(worktree: Worktree, entry: Entry) -> None:
    """Makes HEAD name the commit that it did, even if its branch has moved or has a new name."""
    git = worktree.admin_git
    before = Worktree(worktree.repo, entry.record)
    head_ref = git("symbolic-ref", "--quiet", "HEAD", ok=None).text
    if before.branch != worktree.branch:
        _rename_branch_in_state_files(worktree, before)
        if head_ref == before.ref:
            head_ref = worktree.ref
            git("symbolic-ref", "HEAD", head_ref)
    if head_ref and entry.head:
        _detach_if_moved_or_taken(worktree, head_ref, entry.head)


def _rename_branch_in_state_files(worktree: Worktree, before: Worktree) -> None:
    """A paused rebase or bisect has noted the branch to which it will return."""
    new_names = {before.ref: worktree.ref, before.branch: worktree.branch}
    for name in admins.BRANCH_NOTES:
        path = worktree.admin / name
        if new_name := new_names.get(files.read_line(path) or ""):
            files.write_atomically(path, f"{new_name}\n")


def _detach_if_moved_or_taken(worktree: Worktree, ref: str, commit: str) -> None:
    git = worktree.admin_git
    branch = ref.removeprefix("refs/heads/")
    on_the_branch = admins.holders(worktree.repo, branch)
    if len(on_the_branch) <= 1 and git.ids(ref).get(ref) == commit:
        return
    git("update-ref", "--no-deref", "-m", _REFLOG_MESSAGE, "HEAD", commit, uninterruptible=True)
    warning = f"HEAD is detached: branch {branch} has moved, or is checked out elsewhere"
    worktree.repo.reporter.tell("warning", warning)
