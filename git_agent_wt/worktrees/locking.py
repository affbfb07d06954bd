"""Holding a worktree so that no other command changes it, and who may change it."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.git.uncommitted import paused_operation
from git_agent_wt.guard import inspection, processes
from git_agent_wt.guard.findings import Finding, RefusedError, summary
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import recover, renaming, select


@contextmanager
def name(repo: Repo, name: str) -> Iterator[Worktree | None]:
    """Holds a name's lock, and gives the worktree that now has that name, if one does."""
    with repo.lock_name(name):
        worktree = recover.heal(repo, name)
        if worktree:
            renaming.follow_branch(worktree)
        yield worktree


@contextmanager
def if_present(worktree: Worktree) -> Iterator[Worktree | None]:
    """Holds a worktree, and gives it as it now is, or None if it has been removed."""
    with name(worktree.repo, worktree.key) as current:
        yield current if current and current.id == worktree.id else None


@contextmanager
def held(worktree: Worktree) -> Iterator[Worktree]:
    """Holds a worktree, and gives it as it now is. Raises if it has been removed."""
    with if_present(worktree) as current:
        if not current:
            raise select.not_found(worktree.repo, worktree.name)
        yield current


def require_owner(worktree: Worktree, verb: str, caller: Caller) -> None:
    """Refuses a worktree that has another owner.

    A caller that names no owner is the person at the keyboard, and may act on anyone's.
    """
    if caller.owner and (owned := _claims(worktree, caller, "owned")):
        raise RefusedError(f"worktree '{worktree.name}' was not {verb}: {summary(owned)}", owned)


def require_permitted(worktree: Worktree, verb: str, caller: Caller) -> None:
    """Like `require_owner`, and also refuses while someone else's run is alive there."""
    require_owner(worktree, verb, caller)
    caller = caller._replace(run=caller.run or os.environ.get(processes.RUN_MARK))
    if running := _claims(worktree, caller, "running"):
        raise RefusedError(
            f"worktree '{worktree.name}' was not {verb}: it is still running",
            running,
            f"wait for it: {our_command('wait', worktree.name)}",
            f"or stop it:  {our_command('stop', worktree.name)}",
        )


def _claims(worktree: Worktree, caller: Caller, kind: str) -> list[Finding]:
    return [claim for claim in inspection.claims(worktree, caller) if claim.kind == kind]


def require_at_rest(worktree: Worktree, verb: str) -> bool:
    """Refuses while git has an operation paused there, except a merge. Says whether there is one."""
    operation = paused_operation(worktree.admin_git, worktree.admin)
    if operation not in (None, "merge"):
        looking = our_command("exec", worktree.name, "--", "git", "status")
        raise RefusedError(
            f"worktree '{worktree.name}' was not {verb}: git is in the middle of something there",
            [Finding("in-progress", f"a paused {operation}")],
            f"see how to finish or abort it: {looking}",
        )
    return operation == "merge"
