"""`merge`: lands all of a worktree's own changes on its target, then removes it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard import findings, leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal, recording
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing import explain, queue
from git_agent_wt.landing import work as works
from git_agent_wt.landing.land import Landed, Landing, Order
from git_agent_wt.landing.plan import Style
from git_agent_wt.landing.result import MergeResult
from git_agent_wt.runs import testing
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.trash.store import Reason
from git_agent_wt.verbs.landing import MergeRequest
from git_agent_wt.wording import merge_command
from git_agent_wt.worktrees import exits, locking, remove, select
from git_agent_wt.worktrees.exits import ExitResult, Policy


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
        self._style = _style(repo, options)
        self._caller = caller
        self._policy = Policy(
            caller=caller._replace(may_stand_in_it=options.shell_follows), dry_run=options.dry_run
        )
        self._named = named
        self._imagined_tips: dict[str, str] = {}
        """In a dry run, where each target would be after the earlier worktrees."""
        self._imagined_heirs: dict[str, str] = {}
        """In a dry run, the target that would replace the branch of each earlier worktree."""

    def merge(self, selected: Worktree) -> MergeResult:
        warned_so_far = len(self._repo.reporter.warnings) if self._named else 0
        with queue.turn(self._repo), locking.held(selected) as worktree:
            order = self._order(worktree)
            work = works.take(worktree, "merged", self._caller)
            if not order.test:
                explain.failed_test(work)
            landing = Landing(work, order)
            result = (
                self._rehearse(landing, order)
                if self._options.dry_run
                else self._land(landing, worktree)
            )
        return replace(result, warnings=tuple(self._repo.reporter.warnings[warned_so_far:]))

    def _order(self, worktree: Worktree) -> Order:
        options = self._options
        target = self._imagined_heirs.get(worktree.target or "", worktree.target)
        if not (into := target if options.into is None else options.into):
            message = f"worktree '{worktree.name}' has no target: {worktree.why_no_target}"
            raise AgentwtError(
                "no-target", message, f"name one: {merge_command(worktree.name, None)}"
            )
        return Order(into, self._style, options.message, options.test, options.quiet)

    def _rehearse(self, landing: Landing, order: Order) -> MergeResult:
        landed = landing.rehearse(self._imagined_tips.get(order.into))
        plan = landed.plan
        if self._named:
            parents = [plan.target.tip, plan.head] if plan.span.is_natural else [plan.target.tip]
            self._imagined_tips[order.into] = self._repo.git.private_commit(
                plan.tree, parents, "agentwt: dry run"
            )
        if not self._options.keep:
            self._imagined_heirs[plan.work.worktree.branch] = order.into
        return _result(landed, self._discard_others(None, landed), None)

    def _land(self, landing: Landing, worktree: Worktree) -> MergeResult:
        entry = journal.new_entry("merge", [worktree], self._caller.owner)
        with recording.recorded(self._repo, entry) as operation:
            landed = landing.land(operation)
            results = [
                self._finish_with(operation, landed),
                *self._discard_others(operation, landed),
            ]
        return _result(landed, results, operation.public_id)

    def _finish_with(self, operation: Operation, landed: Landed) -> ExitResult:
        worktree = landed.plan.work.worktree
        if self._options.keep:
            worktree.keep()
            # An active worktree stays its owner's, and a run goes on.
            if not worktree.record.owner and not leases.is_running(worktree):
                worktree.preserve()
            return exits.result(worktree, "kept")
        if explain.lacks_the_base(landed.plan) and not landed.plan.has_changes:
            return exits.result(worktree, "kept")  # all that it has is that base
        return _remove(operation, worktree, self._policy, "merged")

    def _discard_others(self, operation: Operation | None, landed: Landed) -> list[ExitResult]:
        winner = landed.plan.work.worktree
        if not self._options.discard_others:
            return []
        if not winner.record.group or not landed.plan.has_changes:
            why = "had no changes" if winner.record.group else "is in no group"
            self._repo.reporter.tell("warning", f"nothing was discarded: '{winner.name}' {why}")
            return []
        results = []
        for other in Worktree.load_all(self._repo):
            if other.record.group == winner.record.group and other.id not in (
                winner.id,
                *self._named,
            ):
                results += self._discard(operation, other)
        return results

    def _discard(self, operation: Operation | None, selected: Worktree) -> list[ExitResult]:
        with locking.if_present(selected) as worktree:
            if not worktree:
                return []
            if describe.state_of(worktree) not in ("preserved", "crashed"):
                return [exits.result(worktree, "kept")]
            return [
                _remove(
                    operation, worktree, self._policy._replace(allow=findings.CHANGES), "discarded"
                )
            ]


def _style(repo: Repo, options: MergeRequest) -> Style:
    if options.squash + options.rebase + options.no_rebase > 1:
        raise AgentwtError("usage", "give only one of --squash, --rebase and --no-rebase")
    if options.squash:
        return "squash"
    if options.rebase or options.no_rebase:
        return "rebase" if options.rebase else "merge"
    if repo.config.merge_style:
        return cast(Style, repo.config.merge_style)
    return "rebase" if repo.config.get("merge.ff") == "only" else "merge"


def _remove(
    operation: Operation | None, worktree: Worktree, policy: Policy, reason: Reason
) -> ExitResult:
    """The merge has landed, so nothing that goes wrong here is its failure."""
    try:
        if not operation:
            return remove.remove(worktree, policy, reason)
        return remove.remove_in(operation, worktree, policy, reason)
    except (AgentwtError, OSError) as error:
        return exits.failure(worktree, error)


def _result(landed: Landed, results: Sequence[ExitResult], operation: str | None) -> MergeResult:
    return MergeResult(
        landed.commit,
        len(landed.changes),
        landed.plan.target.name,
        results=tuple(results),
        operation=operation,
        name=landed.plan.work.worktree.name,
    )
