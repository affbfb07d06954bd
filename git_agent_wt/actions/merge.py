"""`merge`: lands all of a worktree's own changes on its target, then removes it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import explain, publish, queue
from git_agent_wt.landing import plan as planning
from git_agent_wt.landing import work as works
from git_agent_wt.landing.plan import Plan
from git_agent_wt.landing.publish import MergeResult, Terms
from git_agent_wt.landing.queue import Hold
from git_agent_wt.runs import mending, testing
from git_agent_wt.state import lineage
from git_agent_wt.state.records import LandingFailure
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import MergeRequest
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.exits import ExitResult, Policy

if TYPE_CHECKING:
    from git_agent_wt.landing.scratch import TestRun

_OUTPUT_CHARACTERS = 4000
_FAULTS_OF_ONE = ("conflict", "test-failed", "setup-failed", "commit-failed")
"""The errors after which the other worktrees still get their turn."""


class Skipped(NamedTuple):
    """A worktree that did not land, among several."""

    name: str
    error: AgentwtError


def merge(repo: Repo, request: MergeRequest, own_run: str | None = None) -> MergeResult:
    """Lands one worktree. Raises ConflictError, with nothing changed, if it cannot."""
    merger = _Merger(repo, request, Caller(request.owner, own_run), named=())
    return merger.merge(select.one(repo, request.names[0] if request.names else None))


def merge_each(repo: Repo, request: MergeRequest) -> Iterator[MergeResult | Skipped]:
    """Lands the worktrees in order, each on the result of the last and as an operation of its own."""
    worktrees = select.several(repo, select.Selection(request.names))
    merger = _Merger(
        repo, request, Caller(request.owner), named={worktree.id for worktree in worktrees}
    )
    stayed: list[Worktree] = []
    for worktree in worktrees:
        try:
            _require_landed_parent(worktree, stayed)
            yield merger.merge(worktree)
        except AgentwtError as error:
            if error.code not in _FAULTS_OF_ONE:
                raise
            stayed.append(worktree)
            yield Skipped(worktree.name, error)


def _require_landed_parent(worktree: Worktree, stayed: Sequence[Worktree]) -> None:
    if parent := lineage.parent_among(worktree, stayed):
        why = f"it is stacked on '{parent.name}', which did not land"
        raise ConflictError(f"worktree '{worktree.name}' was not merged: {why}", [])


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
        takes_a_turn = self._options.test and not self._options.dry_run
        with queue.turn_to_test(self._repo) if takes_a_turn else nullcontext():
            result = queue.until_undisturbed(lambda: self._attempt(selected), f"'{selected.name}'")
        return replace(result, warnings=tuple(warnings[warned_so_far:]))

    def _attempt(self, selected: Worktree) -> MergeResult:
        with Hold(self._repo, [selected]) as hold:
            if not hold.worktrees:
                raise select.not_found(self._repo, selected.name)
            plan = self._plan(hold)
            verify = partial(self._verify, hold)
            verify([plan])
            if self._options.dry_run:
                return self._imagine(plan)
            return publish.publish([plan], self._terms, verify)[0]

    def _plan(self, hold: Hold) -> Plan:
        worktree = hold.worktrees[0]
        into = self._options.into
        if into is None:
            into = self._imagined_heirs.get(worktree.target or "", worktree.target)
        target = planning.target_for([worktree], into)
        work = works.take(worktree, "merged", self._caller)
        if work.wants_message and not (self._options.message or self._options.dry_run):
            with hold.released():
                work = work.described()
            target = planning.target_for([worktree], into)  # it may have moved meanwhile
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
        with hold.released():
            run, left = self._test(plan, self._options.test)
        if run.passed:
            self._passed.add(plan.tree)
            return
        raise _test_failure(plan, self._options.test, run, left)

    def _test(self, plan: Plan, test: str) -> tuple[TestRun, ExitResult | None]:
        """How it went, and the trash entry with whatever a failed test wrote."""
        from git_agent_wt.landing import scratch

        self._repo.reporter.tell("note", f"testing the merged result: {test}")
        with scratch.opened(self._repo, test, shows_output=not self._options.quiet) as place:
            run = place.run(plan.tree, plan.target.tip)
            return run, place.remove(keep_output=not run.passed)

    def _imagine(self, plan: Plan) -> MergeResult:
        if self._terms.spared:
            self._imagined_tips[plan.target.name] = plan.imagined_tip()
        if not self._options.keep:
            self._imagined_heirs[plan.work.worktree.branch] = plan.target.name
        return publish.imagine(plan, self._terms)


def _test_failure(plan: Plan, test: str, run: TestRun, left: ExitResult | None) -> AgentwtError:
    """The error, once the failure has been noted for `list`."""
    worktree = plan.work.worktree
    why = f"with {plan.target.name}, {run.failure}"
    worktree.note_landing_failure(
        LandingFailure("failed", why, [], plan.work.staged.tree, "", test)
    )
    said = run.output[-_OUTPUT_CHARACTERS:]
    if run.status is None:
        message = f"worktree '{worktree.name}' was not merged: {run.failure}\n{said}"
        return AgentwtError("setup-failed", message.rstrip())
    hints = [f"to work on it there: {explain.sync_command(worktree, plan.target.name)}"]
    if fixing := mending.command(worktree, plan.target.name, test):
        hints.append(f"or have its agent mend it: {fixing}")
    if left:
        hints.append(f"to see what the test wrote: {our_command('restore', left.name)}")
    failure = f"the test failed on the merged result (exit status {run.status})\n{said}".rstrip()
    message = f"worktree '{worktree.name}' was not merged: {failure}"
    return AgentwtError("test-failed", message, *hints)
