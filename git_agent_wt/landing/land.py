"""Lands one worktree on a branch: plan, build, advance, and all again if the branch has moved."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.trees import Difference
from git_agent_wt.history import branches, recording, writer
from git_agent_wt.history.branches import Branch
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing import build, checks, committing, explain
from git_agent_wt.landing import plan as planning
from git_agent_wt.landing.plan import Plan, Style
from git_agent_wt.landing.work import Work
from git_agent_wt.state import git_hooks
from git_agent_wt.state.worktree import our_branches

_MOST_TRIES = 20


class Order(NamedTuple):
    """Where and how to land."""

    into: str
    style: Style
    message: str | None = None
    test: str | None = None
    quiet: bool = False
    """The test's output is for the error's message, since no one sees stderr."""


class Landed(NamedTuple):
    """What has landed, or would."""

    plan: Plan
    changes: list[Difference]
    commit: str | None = None


class Landing:
    """One worktree's work on its way to a branch."""

    def __init__(self, work: Work, order: Order) -> None:
        self._work = work
        self._found = work
        self._worktree = work.worktree
        self._order = order
        self._tested: str | None = None

    def rehearse(self, on_top_of: str | None = None) -> Landed:
        """All checks and the test, and no change. `on_top_of` stands in for the target's tip."""
        target = self._target()
        with explain.refusals(self._work, target):
            plan = self._plan(target._replace(tip=on_top_of or target.tip))
            self._check(plan._replace(target=target), plan.tree)
        explain.shape(plan)
        return Landed(plan, trees.differences(target.git, plan.target.tip, plan.tree))

    def land(self, operation: Operation) -> Landed:
        """Moves the target and its checkout. If it raises, the operation is rolled back."""
        for _ in range(_MOST_TRIES):
            target = self._target()
            with explain.refusals(self._work, target):
                if landed := self._try(operation, target):
                    explain.landing(landed.plan, self._found, landed.changes, self._order.message)
                    return landed
        message = f"{self._order.into} kept moving while '{self._worktree.name}' was being merged"
        raise AgentwtError("lock-timeout", message)

    def _try(self, operation: Operation, target: Branch) -> Landed | None:
        """None if the target, its checkout or a file there has changed meanwhile."""
        plan = self._plan(target)
        changes = self._check(plan, plan.tree)
        if self._must_commit_first(plan):
            explain.open_folder(self._worktree)
            message = None if plan.style == "squash" else self._order.message
            self._work = self._work.committed_as(committing.commit(operation, self._work, message))
            plan = planning.make(self._work, target, self._order.style)
        edits_so_far = len(operation.edits)
        try:
            tip = build.build(plan, self._order.message)
            if (built := trees.tree_of(target.git, tip)) != self._tested:  # as by a hook
                changes = self._check(plan, built)
            self._note_landing(operation, plan, tip)
            edits_so_far = len(operation.edits)
            if tip != target.tip:
                self._advance(operation, plan, tip)
        except writer.ChangedMeanwhile:
            if len(operation.edits) > edits_so_far:
                recording.roll_back_last_edit(operation)
            return None
        return Landed(plan, changes, None if tip == target.tip else tip)

    def _target(self) -> Branch:
        worktree = self._worktree
        target = branches.look(worktree.repo, self._order.into)
        if target.name == worktree.branch or (
            target.place and target.place.folder == worktree.folder
        ):
            message = f"'{target.name}' is the branch of worktree '{worktree.name}' itself"
            raise AgentwtError("no-target", message)
        return target

    def _plan(self, target: Branch) -> Plan:
        plan = planning.make(self._work, target, self._order.style)
        checks.require_no_bare_links(self._worktree, self._work.staged, plan.span.start, "merged")
        return plan

    def _check(self, plan: Plan, tree: str) -> list[Difference]:
        """Raises unless the target's checkout has room for that tree, and the test passes on it."""
        changes = trees.differences(plan.target.git, plan.target.tip, tree)
        plan.target.require_room(changes)
        if self._order.test and tree != self._tested:
            from git_agent_wt.landing import merge_test

            merge_test.require_passing(plan, tree, self._order.test, self._order.quiet)
        self._tested = tree
        return changes

    def _must_commit_first(self, plan: Plan) -> bool:
        if plan.shape in ("nothing", "one-commit"):
            # A branch that stays gets no private commit.
            stays = self._worktree.record.branch_stays
            return self._work.needs_commit if stays else bool(self._work.merging)
        return self._work.needs_commit

    def _note_landing(self, operation: Operation, plan: Plan, tip: str) -> None:
        """Notes that the work lands under other ids, so that the guard lets it go.

        This comes before the advance, so that a kill between the two leaves nothing that looks
        unmerged. The note counts only while a branch has `tip`.
        """
        if self._work.uncommitted:
            explain.open_folder(self._worktree)
            self._work = self._work.committed_as(committing.absorb(operation, self._work))
        keeps_its_ids = plan.shape in ("fast-forward", "merge-commit") or tip == plan.head
        is_stacked = plan.target.name in our_branches(self._worktree.repo)
        has_landed = plan.shape != "nothing" or plan.has_changes
        if has_landed and (is_stacked or not keeps_its_ids):
            self._worktree.note_landing(self._work.staged.head, tip)

    def _advance(self, operation: Operation, plan: Plan, tip: str) -> None:
        target = plan.target
        edit = target.edit_to(operation, tip)
        operation.will_publish(tip)
        as_git_does = [f"update ORIG_HEAD {target.tip}"] if target.place else []
        writer.write(operation, edit, decisive=True, also=as_git_does)
        if not target.place:
            return
        git_hooks.notify(self._worktree, target.git, "post-merge", "0")
        if plan.shape == "one-commit":
            git_hooks.notify(self._worktree, target.git, "post-commit")
