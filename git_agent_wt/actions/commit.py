"""`commit`: records a worktree's uncommitted work on its branch, as its user."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal, recording
from git_agent_wt.landing import committing
from git_agent_wt.landing import work as works
from git_agent_wt.lifecycle import locking, select
from git_agent_wt.repo import trees
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some


@dataclass(frozen=True)
class Committed:
    """What was committed."""

    commit: str | None
    """None if there was nothing to commit."""
    files: int
    name: str
    operation: str | None = None


def commit(repo: Repo, name: str | None, message: str, caller: Caller) -> Committed:
    """Commits everything that is uncommitted in the worktree."""
    works.check_message(message)
    with locking.held(select.one(repo, name)) as worktree:
        work = works.take(worktree, "committed", caller)
        worktree.touch()
        result = Committed(None, 0, worktree.name)
        if work.needs_commit:
            entry = journal.new_entry("commit", [worktree], caller.owner)
            with recording.recorded(repo, entry) as operation:
                made = committing.commit(operation, work, message, decisive=True)
            files = len(trees.differences(repo.git, work.staged.head, made))
            result = Committed(made, files, worktree.name, operation.id)
    _warn_of_carried_work(worktree)
    return result


def _warn_of_carried_work(worktree: Worktree) -> None:
    if not worktree.record.carried or not worktree.git.is_ancestor(worktree.base, "HEAD"):
        return
    carried = trees.differences(worktree.repo.git, f"{worktree.base}^", worktree.base)
    paths = some([change.path for change in carried])
    warning = f"the branch also holds what was carried, and a push would publish it: {paths}"
    worktree.repo.reporter.tell("warning", warning)
