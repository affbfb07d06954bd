"""`sync`: brings the target into a worktree, leaving any conflict there for an agent to resolve."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.changes import own_changes, trials
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal, recording
from git_agent_wt.history.edits import DETACHED, Place, head_ref
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing import committing, syncing
from git_agent_wt.landing import work as works
from git_agent_wt.landing.rehearsal import Onto
from git_agent_wt.landing.syncing import Source, Sync
from git_agent_wt.landing.work import Work
from git_agent_wt.runs import mending
from git_agent_wt.state import git_hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import SyncRequest
from git_agent_wt.wording import our_command
from git_agent_wt.workspace import checkout
from git_agent_wt.worktrees import locking, select, starting


@dataclass(frozen=True)
class Synced:
    """What a sync did. With conflicts, a merge is now paused in the worktree."""

    commit: str | None
    """The worktree's new HEAD; None if nothing was brought in."""
    files: int | None
    conflicts: tuple[str, ...]
    name: str
    source: str
    operation: str | None


def sync(repo: Repo, request: SyncRequest) -> Synced:
    """Commits the worktree's work, and merges or rebases."""
    works.check_message(request.message)
    with locking.held(select.one(repo, request.name)) as worktree:
        source = _source(worktree, request.source)
        work = works.take(worktree, "synced", Caller(request.owner))
        worktree.touch()
        with recording.recorded(
            repo, journal.new_entry("sync", [worktree], request.owner)
        ) as operation:
            synced = _sync(operation, work, source, request)
            checkout.follow_submodules(worktree, work.staged.head)
        if work.uncommitted:
            repo.reporter.tell("note", f"committed {committing.describe(work)}")
        if synced.commit and not request.rebase:
            git_hooks.notify(worktree, worktree.git, "post-merge", "0")
        return synced


def conflict_error(repo: Repo, synced: Synced) -> ConflictError:
    """The error for a sync that has left conflicts."""
    worktree = select.one(repo, synced.name)
    resolving = f"resolve it in {worktree.folder}"
    if asking := mending.conflict(worktree):
        resolving = f"have its agent resolve it: {asking}"
    return ConflictError(
        f"{synced.source} conflicts with '{synced.name}'; the conflict is now in the worktree",
        synced.conflicts,
        resolving,
        f"then land it: {our_command(repo.landing_verb, synced.name)}",
        f"or go back: {our_command('undo', synced.operation)}",
    )


def _sync(operation: Operation, work: Work, source: Source, request: SyncRequest) -> Synced:
    worktree = work.worktree
    head = work.staged.head
    message = f"Merge branch '{source.name}' into {worktree.branch or 'HEAD'}"
    if work.needs_commit:
        head = committing.commit(operation, work, request.message)
    elif request.message:
        message = request.message
    onto = Onto(head_ref(work.staged.status.branch), head, Place.of(worktree))
    with trials.with_attributes_at(worktree.repo, source.ref, source.tip) as git:
        plan = syncing.plan_incoming(
            git, worktree, head, head if onto.ref == DETACHED else onto.ref, source
        )
        sync = Sync(operation, worktree, onto, source, plan)
        new_head = sync.rebased(git) if request.rebase else None
    if not new_head and plan.is_up_to_date:
        new_head = head
    if not new_head:
        worktree.note_sync(head, source.tip, plan.replaced)
    if not new_head and plan.merged.conflicts:
        sync.leave_conflict(message)
        conflicts = tuple(plan.merged.conflicts)
        return Synced(None, None, conflicts, worktree.name, source.name, operation.id)
    new_head = new_head or sync.merged(message)
    if new_head == head:
        return Synced(None, 0, (), worktree.name, source.name, operation.public_id)
    if new_head != source.tip:
        operation.will_publish(new_head)
    return Synced(
        new_head, len(sync.move_to(new_head)), (), worktree.name, source.name, operation.id
    )


def _source(worktree: Worktree, revision: str | None) -> Source:
    repo = worktree.repo
    if revision is not None:
        tip = starting.commit_of(repo, revision, "--from")
        named = repo.caller_git(
            "rev-parse", "--verify", "--symbolic-full-name", "--end-of-request", revision
        )
        return Source(revision, tip, named.text or None)
    if tip_of_target := own_changes.target_tip(repo.git, worktree):
        return Source(str(worktree.target), tip_of_target, worktree.target_ref)
    why = f"its target, {worktree.target}, is gone" if worktree.target else worktree.why_no_target
    hint = f"name one: {our_command('sync', worktree.name, '--from')} REV"
    raise AgentwtError(
        "no-target", f"worktree '{worktree.name}' has no branch to sync with: {why}", hint
    )
