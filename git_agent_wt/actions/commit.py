"""`commit`: records a worktree's pending work on its branch, as its user."""

from __future__ import annotations

import os
from dataclasses import dataclass

from git_agent_wt.actions import pending, session
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import git_hooks, staging, trees
from git_agent_wt.repo.git import Git, nul_joined
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.staging import Staged
from git_agent_wt.wording import some


@dataclass(frozen=True)
class Committed:
    commit: str | None
    """None if there was nothing to commit."""
    files: int


def commit(repo: Repo, found: Record, message: str) -> Committed:
    if not message.strip():
        raise AgentwtError("usage", "the commit message is empty")
    with session.holding(repo, found) as record:
        made = record_pending(repo, record, message, "committed")
    session.update(repo, record)
    if record.carried and record.git(repo).is_ancestor(record.base, "HEAD"):
        paths = some(
            [each.path for each in trees.differences(repo.git, f"{record.base}^", record.base)]
        )
        repo.reporter.tell(
            "warning",
            f"the branch also holds what was carried, and a push would publish it: {paths}",
        )
    return made


def default_message(record: Record) -> str:
    return f"Work from worktree {record.name}"


def record_pending(
    repo: Repo, record: Record, message: str | None, verb: str, run: str | None = None
) -> Committed:
    """A real `git commit`, with hooks and signing, but from a private index: if a hook says no, nothing
    has changed. The caller holds the worktree's lock."""
    staging.require_folder(repo, record)
    concludes_merge = pending.require_at_rest(repo, record, verb, run)
    with staging.staged(repo, record.folder(repo), record.admin(repo)) as (taken, git):
        pending.require_whole(repo, record, taken, verb)
        if not concludes_merge and not trees.differences(git, taken.head, taken.tree):
            catch_up_index(repo, record, taken)
            return Committed(None, 0)
        made = git_commit(
            repo, record, git, message or (None if concludes_merge else default_message(record))
        )
    catch_up_index(repo, record, taken)
    return Committed(made, len(trees.differences(repo.git, taken.head, made)))


def git_commit(repo: Repo, record: Record, git: Git, message: str | None) -> str:
    """With no message, the one that a paused merge has prepared."""
    git = git_hooks.with_users_hooks(repo, record, git).with_config("maintenance.auto=false")
    flags = ("--file=-",) if message else ("--no-edit", "--cleanup=strip")
    result = git("commit", "--quiet", *flags, input=os.fsencode(message or ""), ok=None)
    said = (result.text + result.stderr).strip()
    if result.status:
        reason = f":\n{said}" if said else ": a commit hook said no"
        raise AgentwtError(
            "commit-failed", f"git could not commit the work of '{record.name}'{reason}"
        )
    repo.reporter.tell("output", said)
    return git("rev-parse", "HEAD").text


def catch_up_index(repo: Repo, record: Record, taken: Staged) -> None:
    """Brings the real index to the new HEAD. Content that was staged and then reverted on disk is in no
    commit, so it stays staged, where the guard sees it."""
    git = record.git(repo)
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
    repo.git.update_refs("commit", f"delete {record.checkpoint_ref}")
