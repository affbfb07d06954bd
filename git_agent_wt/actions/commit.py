"""`commit`: records a worktree's pending work on its branch, as its user."""

from __future__ import annotations

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing.committing import Committed, record_pending
from git_agent_wt.lifecycle import locking, select
from git_agent_wt.repo import trees
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some


def commit(repo: Repo, name: str | None, message: str, caller: Caller) -> Committed:
    """Commits everything that is uncommitted in the worktree."""
    if not message.strip():
        raise AgentwtError("usage", "the commit message is empty")
    with locking.held(select.one(repo, name)) as worktree:
        made = record_pending(worktree, message, "committed", caller)
    worktree.touch()
    _warn_of_carried_work(worktree)
    return made


def _warn_of_carried_work(worktree: Worktree) -> None:
    if not worktree.record.carried or not worktree.git.is_ancestor(worktree.base, "HEAD"):
        return
    carried = trees.differences(worktree.repo.git, f"{worktree.base}^", worktree.base)
    paths = some([change.path for change in carried])
    warning = f"the branch also holds what was carried, and a push would publish it: {paths}"
    worktree.repo.reporter.tell("warning", warning)
