"""`--resume`: gets an earlier worktree ready to work in. The caller holds the name's lock."""

from __future__ import annotations

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import inspection
from git_agent_wt.guard.findings import RefusedError, summary
from git_agent_wt.lifecycle import bring_back
from git_agent_wt.repo import registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.trash import store
from git_agent_wt.wording import our_command
from git_agent_wt.workspace import setup


def existing(worktree: Worktree, owner: str | None) -> Worktree:
    """Readies a worktree that nobody else has, and rebuilds its folder if that is missing."""
    _require_unclaimed(worktree, owner)
    if registry.link_state(worktree) == "missing":
        return _brought_back(worktree)
    registry.require_folder(worktree)
    setup.catch_up_on_files(worktree)
    if not worktree.record.owes_setup:
        setup.catch_up_on_dependencies(worktree)
    return _unless_failed(worktree, setup.run_if_owed(worktree))


def trashed(repo: Repo, name: str, owner: str | None) -> Worktree | None:
    """Restores the latest worktree of that name, if the trash has one."""
    if not (entry := store.resumable(repo, name)):
        return None
    if worktree := bring_back.from_trash(repo, entry.id, name, owner):
        return _brought_back(worktree)
    return None


def _brought_back(worktree: Worktree) -> Worktree:
    failure = bring_back.make_ready(worktree)
    if registry.link_state(worktree) == "sound":
        setup.catch_up_on_files(worktree)
    return _unless_failed(worktree, failure)


def _require_unclaimed(worktree: Worktree, owner: str | None) -> None:
    claims = inspection.claims(worktree, inspection.Caller(owner))
    claims = [claim for claim in claims if claim.kind != "locked"]
    if not claims:
        return
    hints = []
    if claims[0].kind == "running":
        hints.append(f"wait for it: {our_command('wait', worktree.name)}")
    message = f"worktree '{worktree.name}' was not resumed: {summary(claims)}"
    raise RefusedError(message, claims, *hints)


def _unless_failed(worktree: Worktree, setup_failure: str | None) -> Worktree:
    if setup_failure:
        hint = f"the worktree stays, at {worktree.folder}"
        raise AgentwtError("setup-failed", setup_failure, hint)
    return worktree
