"""Carries plans out, as one operation: makes their commits, moves the target, removes the worktrees.

It is the last of a landing's three steps: plan, verify, publish.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.guard import findings, leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal, recording, writer
from git_agent_wt.history.branches import Branch
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing import build, committing, explain
from git_agent_wt.landing.plan import Plan, made_real
from git_agent_wt.state import git_hooks
from git_agent_wt.state.records import Delivery, Reason
from git_agent_wt.state.worktree import Worktree, our_branches
from git_agent_wt.status import describe
from git_agent_wt.verbs.landing import Merging
from git_agent_wt.worktrees import exits, locking, remove
from git_agent_wt.worktrees.exits import ExitResult, Policy

_MOST_NEW_FILES = 100

Verify = Callable[[Sequence[Plan]], None]
"""Raises unless the last plan's tree passes the test. Each plan builds on the one before."""


class Terms(NamedTuple):
    """How to land, and what then becomes of the worktrees."""

    policy: Policy
    message: str | None
    keep: bool
    discard_others: bool
    spared: Collection[str] = ()
    """The ids of worktrees that are never discarded."""
    spares_other_tasks: bool = True
    """Whether only rivals are discarded, and not the whole group."""
    verb: str = "landed"
    """Completes "worktree 'NAME' was not …"."""
    flaky: Collection[str] = ()
    """The names of those with whom the test has failed, and then passed."""
    test: str | None = None
    """The test that the caller has named."""
    is_unattended: bool = False

    @classmethod
    def of(cls, request: Merging, caller: Caller) -> Terms:
        """The terms that a caller has asked for."""
        caller = caller._replace(may_stand_in_it=request.shell_follows)
        policy = Policy(caller=caller, dry_run=request.dry_run)
        return cls(policy, request.message, request.keep, request.discard_others)


@dataclass(frozen=True)
class MergeResult:
    """What has landed, and what became of the worktree and of any discarded attempts."""

    commit: str | None
    """The target's new tip; None if nothing was committed."""
    files: int
    target: str | None
    conflicts: tuple[str, ...] = ()
    results: tuple[ExitResult, ...] = ()
    warnings: tuple[str, ...] = ()
    operation: str | None = None
    """What `undo` takes; None if nothing was changed."""
    name: str = ""
    """The worktree's."""


class _Built(NamedTuple):
    """A plan whose commits have been made. Its tree is what they have, after the hooks."""

    plan: Plan
    tip: str


def publish(plans: Sequence[Plan], terms: Terms, verify: Verify) -> list[MergeResult]:
    """Lands all the plans, or raises with nothing changed. The caller holds the queue and the worktrees."""
    target = plans[0].target
    target.require_unmoved()
    worktrees = [plan.work.worktree for plan in plans]
    entry = journal.new_entry("merge", worktrees, terms.policy.caller.owner)
    if terms.is_unattended:
        entry = entry._replace(asked=max(each.run.asked for each in worktrees))
    with recording.recorded(target.repo, entry) as operation:
        built = _build_each(operation, plans, terms.message)
        verify([each.plan for each in built])
        for each in built:
            _note_landing(operation, each)
            _note_delivery(operation, each, terms)
        if built[-1].tip != target.tip:
            with explain.refusals(plans[-1].work, target):
                _advance(operation, target, built)
        for planned, each in zip(plans, built, strict=True):
            explain.landing(each.plan, planned.work, terms.message)
        finished = [_finish_with(operation, each.plan, terms) for each in built]
    return [
        _result(each.plan, each.tip, results, operation.public_id)
        for each, results in zip(built, finished, strict=True)
    ]


def imagine(plan: Plan, terms: Terms) -> MergeResult:
    """What `publish` would say, for a dry run."""
    explain.shape(plan)
    return _result(plan, plan.target.tip, _discard_others(None, plan, terms), None)


def _build_each(operation: Operation, plans: Sequence[Plan], message: str | None) -> list[_Built]:
    built = []
    target = plans[0].target
    for plan in plans:
        try:
            with explain.refusals(plan.work, target):
                built.append(_build(operation, plan, target, message))
        except AgentwtError as error:
            error.culprit = plan.work.worktree.name
            raise
        target = target._replace(tip=built[-1].tip)
    return built


def _build(operation: Operation, plan: Plan, target: Branch, message: str | None) -> _Built:
    work = plan.work
    if _must_commit_first(plan):
        explain.open_folder(work.worktree)
        its_message = None if plan.style == "squash" else message
        work = work.committed_as(committing.commit(operation, work, its_message))
    plan = made_real(plan, work, target)
    tip = build.build(plan, message)
    return _Built(plan._replace(tree=trees.tree_of(target.git, tip)), tip)


def _must_commit_first(plan: Plan) -> bool:
    work = plan.work
    if plan.shape in ("nothing", "one-commit"):
        # A branch that stays gets no private commit.
        return work.needs_commit if work.worktree.record.branch_stays else bool(work.merging)
    return work.needs_commit


def _note_landing(operation: Operation, built: _Built) -> None:
    """Notes that the work lands under other ids, so that the guard lets it go.

    This comes before the advance, so that a kill between the two leaves nothing that looks
    unmerged. The note counts only while a branch has the tip.
    """
    plan, tip = built
    work = plan.work
    if work.uncommitted:
        explain.open_folder(work.worktree)
        work = work.committed_as(committing.absorb(operation, work))
    keeps_its_ids = plan.keeps_its_ids or tip == plan.head
    is_stacked = plan.target.name in our_branches(plan.target.repo)
    has_landed = plan.shape != "nothing" or plan.has_changes
    if has_landed and (is_stacked or not keeps_its_ids):
        work.worktree.note_landing(work.staged.head, tip)


def _note_delivery(operation: Operation, built: _Built, terms: Terms) -> None:
    plan, tip = built
    work, target = plan.work, plan.target
    if tip == target.tip:
        return
    changes = target.changes_to(plan.tree)
    new = [each.path for each in changes if each.old_mode == trees.ABSENT][:_MOST_NEW_FILES]
    is_flaky = work.worktree.name in terms.flaky
    said = explain.remarks(work, is_flaky)
    delivery = Delivery(
        target.name, target.tip, tip, time.time(), len(changes), new, said, is_flaky
    )
    work.worktree.note_delivery(delivery._replace(operation=operation.id, test=terms.test))


def _advance(operation: Operation, target: Branch, built: Sequence[_Built]) -> None:
    last, tip = built[-1]
    edit = target.edit_to(operation, tip)
    landed = [each.plan.work.worktree.id for each in built if each.tip != each.plan.target.tip]
    operation.will_publish(tip, landed)
    as_git_does = [f"update ORIG_HEAD {target.tip}"] if target.place else []
    writer.write(operation, edit, decisive=True, also=as_git_does)
    if not target.place:
        return
    git_hooks.notify(last.work.worktree, target.git, "post-merge", "0")
    if last.shape == "one-commit":
        git_hooks.notify(last.work.worktree, target.git, "post-commit")


def _finish_with(operation: Operation, plan: Plan, terms: Terms) -> list[ExitResult]:
    return [_remove_or_keep(operation, plan, terms), *_discard_others(operation, plan, terms)]


def _remove_or_keep(operation: Operation, plan: Plan, terms: Terms) -> ExitResult:
    landed = plan.work.worktree
    worktree = landed.reloaded() or landed  # the removal of one below it has changed its target
    if terms.keep:
        worktree.keep()
        worktree.note_pause(None)
        # An active worktree stays its owner's, and a run goes on.
        if not worktree.record.owner and not leases.is_running(worktree):
            worktree.preserve()
        return exits.result(worktree, "kept")
    if explain.lacks_the_base(plan) and not plan.has_changes:
        return exits.result(worktree, "kept")  # all that it has is that base
    return _remove(operation, worktree, terms.policy, "merged")


def _discard_others(operation: Operation | None, plan: Plan, terms: Terms) -> list[ExitResult]:
    winner = plan.work.worktree
    if not terms.discard_others:
        return []
    if not winner.record.group or not plan.has_changes:
        why = "had no changes" if winner.record.group else "is in no group"
        winner.repo.reporter.tell("warning", f"nothing was discarded: '{winner.name}' {why}")
        return []
    results = []
    for other in Worktree.load_all(winner.repo):
        is_spared = other.id == winner.id or other.id in terms.spared
        if terms.spares_other_tasks and not winner.is_rival_of(other):
            continue
        if other.record.group == winner.record.group and not is_spared:
            results += _discard(operation, other, terms.policy)
    return results


def _discard(operation: Operation | None, selected: Worktree, policy: Policy) -> list[ExitResult]:
    with locking.if_present(selected) as worktree:
        if not worktree:
            return []
        if describe.state_of(worktree) not in ("preserved", "crashed"):
            return [exits.result(worktree, "kept")]
        return [_remove(operation, worktree, policy._replace(allow=findings.CHANGES), "discarded")]


def _remove(
    operation: Operation | None, worktree: Worktree, policy: Policy, reason: Reason
) -> ExitResult:
    """Removes a landed worktree. An error goes into the result, since the merge itself has succeeded."""
    try:
        return remove.remove_in(operation, worktree, policy, reason)
    except (AgentwtError, OSError) as error:
        return exits.failure(worktree, error)


def _result(
    plan: Plan, tip: str, results: Sequence[ExitResult], operation: str | None
) -> MergeResult:
    return MergeResult(
        commit=None if tip == plan.target.tip else tip,
        files=len(plan.target.changes_to(plan.tree)),
        target=plan.target.name,
        results=tuple(results),
        operation=operation,
        name=plan.work.worktree.name,
    )
