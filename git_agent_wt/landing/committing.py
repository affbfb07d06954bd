"""Commits a worktree's uncommitted work on its branch, as its user."""

from __future__ import annotations

import os
from dataclasses import dataclass

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks
from git_agent_wt.repo import git_hooks, registry, staging, trees
from git_agent_wt.repo.git import Git, nul_joined
from git_agent_wt.repo.staging import Staged
from git_agent_wt.repo.worktree import Worktree


@dataclass(frozen=True)
class Committed:
    commit: str | None
    """None if there was nothing to commit."""
    files: int


def default_message(worktree: Worktree) -> str:
    return f"Work from worktree {worktree.name}"


def record_pending(worktree: Worktree, message: str | None, verb: str, caller: Caller) -> Committed:
    """A real `git commit`, with hooks and signing, but from a private index: if a hook says no, nothing
    has changed. The caller holds the worktree's lock."""
    repo = worktree.repo
    registry.require_folder(worktree)
    concludes_merge = checks.require_at_rest(worktree, verb, caller)
    with staging.staged(repo, worktree.folder, worktree.admin) as (taken, git):
        checks.require_whole(worktree, taken, verb)
        if not concludes_merge and not trees.differences(git, taken.head, taken.tree):
            catch_up_index(worktree, taken)
            return Committed(None, 0)
        made = git_commit(
            worktree, git, message or (None if concludes_merge else default_message(worktree))
        )
    catch_up_index(worktree, taken)
    return Committed(made, len(trees.differences(repo.git, taken.head, made)))


def git_commit(worktree: Worktree, git: Git, message: str | None) -> str:
    """With no message, the one that a paused merge has prepared."""
    repo = worktree.repo
    git = git_hooks.with_users_hooks(worktree, git).with_config("maintenance.auto=false")
    flags = ("--file=-",) if message else ("--no-edit", "--cleanup=strip")
    result = git("commit", "--quiet", *flags, input=os.fsencode(message or ""), ok=None)
    said = (result.text + result.stderr).strip()
    if result.status:
        reason = f":\n{said}" if said else ": a commit hook said no"
        raise AgentwtError(
            "commit-failed", f"git could not commit the work of '{worktree.name}'{reason}"
        )
    repo.reporter.tell("output", said)
    return git("rev-parse", "HEAD").text


def catch_up_index(worktree: Worktree, taken: Staged) -> None:
    """Brings the real index to the new HEAD. Content that was staged and then reverted on disk is in no
    commit, so it stays staged, where the guard sees it."""
    repo = worktree.repo
    git = worktree.git
    if not taken.status.paths:
        return
    committed = {each.path for each in trees.differences(git, taken.head, taken.tree)}
    only_staged = {
        each.path for each in taken.status.changes if each.staged and not each.conflicted
    } - committed
    rows = git("ls-files", "--stage", "-z").fields if only_staged else []
    git("reset", "--quiet", "--no-recurse-submodules", uninterruptible=True)
    if kept := [row for row in rows if row.partition("\t")[2] in only_staged]:
        git("update-index", "-z", "--index-info", input=nul_joined(kept), uninterruptible=True)
    repo.git.update_refs("commit", f"delete {worktree.checkpoint_ref}")
