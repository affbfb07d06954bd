"""`commit`: records a worktree's uncommitted work on its branch, as its user."""

from __future__ import annotations

from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import committing
from git_agent_wt.landing import work as works
from git_agent_wt.landing.committing import Committed
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import some
from git_agent_wt.worktrees import locking, select


def commit(repo: Repo, name: str | None, message: str, caller: Caller) -> Committed:
    """Commits everything that is uncommitted in the worktree."""
    works.check_message(message)
    with locking.held(select.one(repo, name)) as worktree:
        work = works.take(worktree, "committed", caller)
        result = committing.commit_all(work, message, caller.owner)
    if carried := committing.carried_on_branch(worktree):
        warning = "the branch also holds what was carried, and a push would publish it"
        repo.reporter.tell("warning", f"{warning}: {some(carried)}")
    return result
