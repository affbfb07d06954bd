"""`merge`: lands all of a worktree's own changes on its target, then removes it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import explain, publish, queue
from git_agent_wt.landing import plan as planning
from git_agent_wt.landing import work as works
from git_agent_wt.landing.plan import Plan
from git_agent_wt.landing.publish import MergeResult, Terms
from git_agent_wt.landing.queue import Hold
from git_agent_wt.runs import testing
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import MergeRequest
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.exits import Policy


class Skipped(NamedTuple):
    """A worktree that conflicts or fails the test, among several."""

    name: str
    error: AgentwtError


def merge(repo: Repo, request: MergeRequest, own_run: str | None = None) -> MergeResult:
    """Lands one worktree. Raises ConflictError, with nothing changed, if it cannot."""
    merger = _Merger(repo, request, Caller(request.owner, own_run), named=())
    return merger.merge(select.one(repo, request.names[0] if request.names else None))


def merge_each(repo: Repo, request: MergeRequest) -> Iterator[MergeResult | Skipped]:
    """Lands the worktrees in order, each on the result of the last and as an operation of its own."""
    worktrees = [found.worktree for found in select.several(repo, select.Selection(request.names))]
    merger = _Merger(
        repo, request, Caller(request.owner), named={worktree.id for worktree in worktrees}
    )
    for worktree in worktrees:
        try:
            yield merger.merge(worktree)
        except AgentwtError as error:
            if not isinstance(error, ConflictError) and error.code != "test-failed":
                raise
            yield Skipped(worktree.name, error)


class _Merger:
    def __init__(
        self, repo: Repo, options: MergeRequest, caller: Caller, named: Collection[str]
    ) -> None:
        works.check_message(options.message)
        testing.check_command(options.test)
        self._repo = repo
        self._options = options
        self._style = planning.style_for(repo, options.squash, options.rebase, options.no_rebase)
        self._caller = caller
        policy = Policy(
            caller=caller._replace(may_stand_in_it=options.shell_follows), dry_run=options.dry_run
        )
        self._terms = Terms(policy, options.message, options.keep, options.discard_others, named)
        self._passed: set[str] = set()
        """The trees on which the test has passed."""
        self._imagined_tips: dict[str, str] = {}
        """In a dry run, where each target would be after the earlier worktrees."""
        self._imagined_heirs: dict[str, str] = {}
        """In a dry run, the target that would replace the branch of each earlier worktree."""

    def merge(self, selected: Worktree) -> MergeResult:
        warnings = self._repo.reporter.warnings
        warned_so_far = len(warnings) if self._terms.spared else 0
        with queue.turn_to_test(self._repo) if self._options.test else nullcontext():
            result = queue.until_undisturbed(lambda: self._attempt(selected), f"'{selected.name}'")
        return replace(result, warnings=tuple(warnings[warned_so_far:]))

    def _attempt(self, selected: Worktree) -> MergeResult:
        with Hold(self._repo, [selected]) as hold:
            if not hold.worktrees:
                raise select.not_found(self._repo, selected.name)
            plan = self._plan(hold.worktrees[0])
            verify = partial(self._verify, hold)
            verify([plan])
            if self._options.dry_run:
                return self._imagine(plan)
            return publish.publish([plan], self._terms, verify)[0]

    def _plan(self, worktree: Worktree) -> Plan:
        into = self._options.into
        if into is None:
            into = self._imagined_heirs.get(worktree.target or "", worktree.target)
        target = planning.target_for(worktree, into)
        work = works.take(worktree, "merged", self._caller)
        if not self._options.test:
            explain.failed_test(work)
        tip = self._imagined_tips.get(target.name, target.tip)
        with explain.refusals(work, target):
            plan = planning.make(work, target._replace(tip=tip), self._style)
            target.require_room(target.changes_to(plan.tree))
        return plan

    def _verify(self, hold: Hold, plans: Sequence[Plan]) -> None:
        plan = plans[-1]
        if not self._options.test or plan.tree in self._passed:
            return
        from git_agent_wt.landing import merge_test

        with hold.released():
            merge_test.require_passing(plan, self._options.test, self._options.quiet)
            self._passed.add(plan.tree)

    def _imagine(self, plan: Plan) -> MergeResult:
        if self._terms.spared:
            self._imagined_tips[plan.target.name] = plan.imagined_tip()
        if not self._options.keep:
            self._imagined_heirs[plan.work.worktree.branch] = plan.target.name
        return publish.imagine(plan, self._terms)
