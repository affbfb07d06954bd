"""`gc`: removes what is finished with, by rules that never need a force."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git.calls import line_joined
from git_agent_wt.git.config import DAY
from git_agent_wt.guard import findings
from git_agent_wt.guard.activity import is_idle
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal
from git_agent_wt.landing import hook_checkout
from git_agent_wt.state import forgetting, notes, others, registry, tables, verdicts
from git_agent_wt.state.records import Reason
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, reasons
from git_agent_wt.status.describe import Describer
from git_agent_wt.system import files, locks
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.trash import tidy
from git_agent_wt.workspace import kept
from git_agent_wt.worktrees import planned, recover, remove, renaming
from git_agent_wt.worktrees.exits import ExitResult, Policy

_ABANDONED_AFTER_SECONDS = 3600


def gc(repo: Repo, dry_run: bool = False, wait: bool = True) -> list[ExitResult]:
    """Sweeps the worktrees, then the trash. Without `wait`, it gives way to other commands."""
    if not repo.state.is_dir():
        return []
    if dry_run:
        return _sweep_worktrees(repo, dry_run)
    repo.require_writable()
    recover.relink_all(repo)
    _forget_those_of_the_original(repo)
    results = _sweep_worktrees(repo, dry_run)
    tidy.tidy(repo, expire=True, wait=wait)
    repo.background_tasks.discard("shrink")
    forgetting.forget(repo, time.time() - repo.config.trash_days * DAY, spares_waiting=False)
    journal.expire(repo)
    _forget_vanished_others(repo)
    with suppress(AgentwtError):  # in doubt, the notes stay
        _forget_vanished_commits(repo)
    hook_checkout.sweep(repo)
    verdicts.expire(repo)
    notes.delete(repo, notes.OF_A_CALL, older_than=DAY)
    planned.drop_unused_pins(repo)
    if repo.config.deps or (repo.state / "deps").exists():
        kept.trim(repo)
    _sweep_leftovers(repo)
    repo.database.save_copy()
    return results


def _forget_those_of_the_original(repo: Repo) -> None:
    """A copy of a repository lists the original's worktrees, until their admin folders are deleted."""
    for worktree in Worktree.load_all(repo):
        is_unregistered = not worktree.record.intent and not worktree.admin.exists()
        if is_unregistered and registry.link_state(worktree) == "foreign":
            worktree.delete()


def _sweep_worktrees(repo: Repo, dry_run: bool) -> list[ExitResult]:
    policy = Policy(caller=Caller(may_stand_in_it=False), dry_run=dry_run)
    idle_seconds = repo.config.idle_days * DAY
    worktrees = Worktree.load_all(repo)
    for worktree in worktrees:
        renaming.follow_branch(worktree)
    describer = Describer(repo, worktrees)
    results = []
    for worktree in worktrees:
        try:
            if reason := _reason_to_go(worktree, describer, idle_seconds):
                results += _remove_if_undisturbed(worktree, policy, reason)
        except (AgentwtError, OSError) as error:
            warning = f"worktree '{worktree.name}' was left alone: {explain(error)}"
            repo.reporter.tell("warning", warning)
    return results


def _reason_to_go(worktree: Worktree, describer: Describer, idle_seconds: float) -> Reason | None:
    state = describe.state_of(worktree)
    if state == "running" or _must_stay(worktree):
        return None
    if state == "crashed" and worktree.record.scratch:
        return "failed"
    if state == "preserved" and describer.describe(worktree).attention == "landed":
        return "landed"
    if worktree.record.pause:
        return None
    if state == "crashed" and reasons.has_nothing(describer.describe(worktree)):
        return "unchanged"
    return "idle" if is_idle(worktree, idle_seconds) else None


def _must_stay(worktree: Worktree) -> bool:
    if worktree.record.intent or worktree.record.keep:
        return True
    # A missing folder may be on a disk that is away, with work that the guard cannot see.
    return not os.path.lexists(worktree.folder) and not worktree.record.scratch


def _remove_if_undisturbed(worktree: Worktree, policy: Policy, reason: Reason) -> list[ExitResult]:
    """Does nothing if another command has the worktree, or has had it since it was judged."""
    if not (lock := worktree.repo.try_lock_name(worktree.name)):
        return []
    if reason == "failed":  # all that a merge's test has made is output, and the trash keeps that
        policy = policy._replace(allow=findings.WORK)
    with lock:
        return [remove.remove(worktree, policy, reason)] if worktree.is_current() else []


def _forget_vanished_others(repo: Repo) -> None:
    """Drops what we noted of a worktree that plain git has removed, once its timeline is old."""
    cutoff = time.time() - repo.config.trash_days * DAY
    for record in others.vanished(repo):
        timeline = Timeline(repo, record.id)
        if timeline.folder.exists() and timeline.folder.stat().st_mtime > cutoff:
            continue
        with repo.lock_name(record.key):
            if record in others.vanished(repo):
                timeline.delete()
                repo.git.update_refs("forget", f"delete {record.base_ref}")
                Worktree(repo, record).delete()


def _forget_vanished_commits(repo: Repo) -> None:
    """Drops each note of discarded commits that neither git nor a timeline has any more."""
    removals = {each.id: each.removal for each in tables.with_discarded_commits(repo.database)}
    discarded = {key: removal.discarded for key, removal in removals.items() if removal}
    if not discarded:
        return
    noted = line_joined(commit for commits in discarded.values() for commit in commits)
    # With --missing, a partial clone does not ask its remote for them.
    flags = ("--no-walk", "--ignore-missing", "--missing=allow-any", "--stdin")
    existing = set(repo.git("rev-list", *flags, input=noted).lines)
    unused = [key for key, commits in discarded.items() if existing.isdisjoint(commits)]
    if not unused:
        return
    packed = {oid for timeline in Timeline.all(repo) for oid in timeline.packed_objects()}
    for worktree_id in unused:
        if packed.isdisjoint(discarded[worktree_id]):
            tables.change_removal(repo.database, worktree_id, discarded=[])


def _sweep_leftovers(repo: Repo) -> None:
    """Deletes the lock files and half-written files that killed commands left."""
    for name in files.names_in(repo.state / locks.FOLDER):
        if lock := repo.try_lock(name):
            lock.release()
    for path in repo.state.glob(".*.tmp"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
