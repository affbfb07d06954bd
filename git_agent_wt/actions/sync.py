"""`sync`: brings the target into a worktree, leaving any conflict there for an agent to resolve."""

from __future__ import annotations

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.landing import syncing
from git_agent_wt.landing import work as works
from git_agent_wt.landing.syncing import Source, Synced
from git_agent_wt.runs import mending
from git_agent_wt.state import lineage
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import SyncRequest
from git_agent_wt.wording import Hint
from git_agent_wt.worktrees import locking, select, starting


def sync(repo: Repo, request: SyncRequest) -> Synced:
    """Commits the worktree's work, and merges or rebases."""
    works.check_message(request.message)
    chosen = select.one(repo, request.name)
    if request.fetch:
        return _with_fetch(chosen, request)
    with locking.held(chosen) as worktree:
        source = _source(worktree, request.source)
        return syncing.bring_in(worktree, source, request, request.owner)


def _with_fetch(chosen: Worktree, request: SyncRequest) -> Synced:
    """No lock is held while the remote is asked."""
    from git_agent_wt.forge import asking
    from git_agent_wt.landing import pushed_by_others

    asking.fetch(chosen.repo, [chosen], with_requests=False)
    with locking.held(chosen) as worktree:
        has_source = worktree.target or request.source is not None
        source = _source(worktree, request.source) if has_source else None
        if source and request.source is None:
            _say_if_behind(worktree, source)
        pushed = pushed_by_others.find(worktree)
        return syncing.bring_in(worktree, source, request, request.owner, pushed)


def _say_if_behind(worktree: Worktree, target: Source) -> None:
    """The target is the user's, so a fetch does not move it."""
    from git_agent_wt.forge import remotes

    repo = worktree.repo
    if not (upstream := remotes.upstream_of(repo, target.name)):
        return
    tip = repo.git.ids(upstream.tracking_ref).get(upstream.tracking_ref)
    if tip and not repo.git.is_ancestor(tip, target.tip):
        ahead = f"{upstream.name} has more than {target.name}"
        repo.reporter.tell("hint", Hint(ahead, "sync", [worktree.name, "--from", upstream.name]))


def conflict_error(repo: Repo, synced: Synced) -> ConflictError:
    """The error for a sync that has left conflicts."""
    worktree = select.one(repo, synced.name)
    purpose = "or have its agent resolve it, and land it"
    fixing = worktree.target and mending.hint(purpose, worktree, worktree.target)
    return ConflictError(
        f"{synced.source} conflicts with '{synced.name}'; the conflict is now in the worktree",
        synced.conflicts,
        f"resolve it in {worktree.folder}",
        fixing or Hint("then land it", repo.landing_verb, [synced.name]),
        Hint("or go back", "undo", [str(synced.operation)]),
    )


def _source(worktree: Worktree, revision: str | None) -> Source:
    repo = worktree.repo
    if revision is not None:
        tip = starting.commit_of(repo, revision, "--from")
        return Source(revision, tip, starting.ref_of(repo, revision))
    if tip_of_target := lineage.target_tip(repo.git, worktree):
        return Source(str(worktree.target), tip_of_target, worktree.target_ref)
    why = f"its target, {worktree.target}, is gone" if worktree.target else worktree.why_no_target
    hint = Hint("name one", "sync", [worktree.name, "--from", "REV"])
    raise AgentwtError(
        "no-target", f"worktree '{worktree.name}' has no branch to sync with: {why}", hint
    )
