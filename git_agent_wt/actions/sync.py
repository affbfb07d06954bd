"""`sync`: brings the target into a worktree, leaving any conflict there for an agent to resolve."""

from __future__ import annotations

from git_agent_wt.changes import foreign_commits
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.landing import syncing
from git_agent_wt.landing import work as works
from git_agent_wt.landing.syncing import Source, Synced
from git_agent_wt.runs import mending
from git_agent_wt.state import lineage
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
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
            source = _target_or_its_upstream(worktree, source)
        pushed = pushed_by_others.find(worktree)
        return syncing.bring_in(worktree, source, request, request.owner, pushed)


def _target_or_its_upstream(worktree: Worktree, target: Source) -> Source:
    """Pushed work will meet the remote's target, and other work the user's, which no fetch moves."""
    if not (upstream := _upstream_with_news(worktree, target)):
        return target
    if describe.is_on_a_remote(worktree):
        return upstream
    ahead = f"{upstream.name} has more than {target.name}"
    hint = Hint(ahead, "sync", [worktree.name, "--from", upstream.name])
    worktree.repo.reporter.tell("hint", hint)
    return target


def _upstream_with_news(worktree: Worktree, target: Source) -> Source | None:
    """The target's upstream, if it has commits that the target has never had."""
    from git_agent_wt.forge import remotes

    git = worktree.repo.git
    upstream = remotes.on_remote(worktree.repo, target.name, "origin")
    if not (tip := git.ids(upstream.tracking_ref).get(upstream.tracking_ref)):
        return None
    once_had = foreign_commits.former_tips(git, worktree, target.ref)
    if git.merge_base(tip, target.tip, *once_had) == tip:
        return None
    return Source(upstream.name, tip, upstream.tracking_ref)


def conflict_error(repo: Repo, synced: Synced) -> ConflictError:
    """The error for a sync that has left conflicts."""
    worktree = select.one(repo, synced.name)
    return ConflictError(
        f"{synced.source} conflicts with '{synced.name}'; the conflict is now in the worktree",
        synced.conflicts,
        f"resolve it in {worktree.folder}",
        _way_on(worktree),
        Hint("or go back", "undo", [str(synced.operation)]),
    )


def _way_on(worktree: Worktree) -> Hint:
    if describe.is_on_a_remote(worktree):
        return Hint("then push it", "push", [worktree.name])
    purpose = "or have its agent resolve it, and land it"
    fixing = worktree.target and mending.hint(purpose, worktree, worktree.target)
    return fixing or Hint("then land it", worktree.repo.landing_verb, [worktree.name])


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
