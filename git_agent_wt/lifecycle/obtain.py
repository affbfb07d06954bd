"""Gives a caller the worktree that it asked for: a resumed one, or a new one."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.guard import leases
from git_agent_wt.lifecycle import create, locking, spawn
from git_agent_wt.lifecycle.request import Request
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Claim, Worktree
from git_agent_wt.workspace import advice


class Obtained(NamedTuple):
    """A worktree that is now the caller's."""

    worktree: Worktree
    resumed: bool = False
    was_entered: bool = False
    """Its owner already had it, before it was resumed."""


def obtain(repo: Repo, request: Request, claim: Claim, defer_setup: bool = False) -> Obtained:
    """Resumes or creates the worktree. It bears the claim from the moment that others can see it.

    With `defer_setup`, a new worktree still owes its set-up.
    """
    with locking.name(repo, request.name) as existing:
        spawn.schedule_gc(repo)
        if request.start.resume:
            if resumed := _resume(repo, request, claim, existing):
                return resumed
            note = f"there is no '{request.name}' to resume, so it is made anew"
            repo.reporter.tell("note", note)
        return Obtained(create.create(repo, request, claim, defer_setup))


def _resume(
    repo: Repo, request: Request, claim: Claim, existing: Worktree | None
) -> Obtained | None:
    from git_agent_wt.lifecycle import resume

    if existing:
        worktree = resume.existing(existing, claim.owner)
    elif trashed := resume.trashed(repo, request.name, claim.owner):
        worktree = trashed
    else:
        return None
    advice.advise(worktree)
    if request.start.shapes_a_new_worktree:
        note = f"'{request.name}' is reused as it is: the options for a new worktree do not apply"
        repo.reporter.tell("note", note)
    was_entered = worktree.record.state == "active" and bool(leases.owner_of(worktree))
    worktree.resume(claim)
    return Obtained(worktree, resumed=True, was_entered=was_entered)
