"""`merge`: lands all of a worktree's own changes on its target, then removes it.

It has `land`'s driver take one worktree at a time, and raises whatever kept that from landing.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from typing import NoReturn

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history.branches import NoRoom
from git_agent_wt.landing import candidates, explain, queue, scratch
from git_agent_wt.landing import plan as planning
from git_agent_wt.landing import work as works
from git_agent_wt.landing.holds import Held, Holds
from git_agent_wt.landing.land import Lander
from git_agent_wt.landing.outcomes import Outcomes
from git_agent_wt.landing.plan import Manner
from git_agent_wt.landing.publish import MergeResult, Terms
from git_agent_wt.landing.stacking import Rules, Stacks
from git_agent_wt.landing.verdicts import Verdicts
from git_agent_wt.runs import mending, testing
from git_agent_wt.state import lineage
from git_agent_wt.state.records import LandingFailure
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.landing import LandRequest, MergeRequest
from git_agent_wt.wording import Hint
from git_agent_wt.worktrees import select

_OUTPUT_CHARACTERS = 4000
_FAULTS_OF_ONE = ("conflict", "held", "test-failed", "setup-failed", "commit-failed")
"""The errors after which the other worktrees still get their turn."""


def merge(repo: Repo, request: MergeRequest, own_run: str | None = None) -> MergeResult:
    """Lands one worktree. Raises ConflictError, with nothing changed, if it cannot."""
    merger = _Merger(repo, request, Caller(request.owner, own_run), named=())
    return merger.merge(select.one(repo, request.names[0] if request.names else None))


def merge_each(repo: Repo, request: MergeRequest) -> Iterator[MergeResult | AgentwtError]:
    """Lands the worktrees in order, as an operation each. An error's `culprit` did not land."""
    worktrees = select.several(repo, select.Selection(request.names))
    merger = _Merger(repo, request, Caller(request.owner), {each.id for each in worktrees})
    stayed: list[Worktree] = []
    for worktree in worktrees:
        try:
            _require_landed_parent(worktree, stayed)
            yield merger.merge(worktree)
        except AgentwtError as error:
            if error.code not in _FAULTS_OF_ONE:
                raise
            stayed.append(worktree)
            error.culprit = worktree.name
            yield error


def _require_landed_parent(worktree: Worktree, stayed: Sequence[Worktree]) -> None:
    if parent := lineage.parent_among(worktree, stayed):
        why = f"it is stacked on '{parent.name}', which did not land"
        raise ConflictError(f"worktree '{worktree.name}' was not merged: {why}", [])


class _Merger:
    def __init__(
        self, repo: Repo, request: MergeRequest, caller: Caller, named: Collection[str]
    ) -> None:
        works.check_message(request.message)
        testing.check_command(request.test)
        self._repo = repo
        self._request = request
        self._style = planning.style_for(repo, request.squash, request.rebase, request.no_rebase)
        terms = Terms.of(request, caller)
        self._terms = terms._replace(spared=named, spares_other_tasks=False, verb="merged")
        self._imagined_tips: dict[str, str] = {}
        self._imagined_heirs: dict[str | None, str] = {}
        """In a dry run, the target that would replace the branch of each earlier worktree."""

    def merge(self, worktree: Worktree) -> MergeResult:
        repo, into, test = self._repo, self._request.into, self._request.test
        warned_so_far = len(repo.reporter.warnings) if self._terms.spared else 0
        if into is None:
            candidates.require_target(worktree, "merge")
            into = self._imagined_heirs.get(worktree.target)
        with self._verdicts(test) if test else nullcontext() as verdicts:
            manner = Manner(self._style, bool(self._terms.message))
            accept = self._request.accept
            rules = Rules(manner, Holds(secrets=not accept), verdicts, None, self._imagined_tips)
            lander = Lander(
                repo, LandRequest(into=into, accept=accept), [worktree], rules, self._terms
            )
            if not (result := lander.run(self._conclude)):
                raise select.not_found(repo, worktree.name)
        return replace(result, warnings=tuple(repo.reporter.warnings[warned_so_far:]))

    @contextmanager
    def _verdicts(self, test: str) -> Iterator[Verdicts]:
        """Gives the block the turn and a scratch worktree. What a failed test wrote goes to the trash."""
        repo, request = self._repo, self._request
        turn = nullcontext() if request.dry_run else queue.turn_to_test(repo)
        with turn, scratch.opened(repo, test, shows_output=not request.quiet) as place:
            verdicts = Verdicts(repo, test, place, is_dry_run=False)
            verdicts.one_run_decides = True
            try:
                yield verdicts
            except AgentwtError as error:
                if error.code == "test-failed" and (left := place.remove(keep_output=True)):
                    error.advice += (Hint("to see what the test wrote", "restore", [left.name]),)
                raise

    def _conclude(self, outcomes: Outcomes) -> MergeResult:
        (worktree,), stacks = outcomes.worktrees, outcomes.stacks
        if not outcomes.merges:
            _raise_why_it_stayed(outcomes, worktree.name)
        if self._request.dry_run:
            (plan,) = stacks.plans((worktree.name,))
            self._imagined_tips[stacks.target.name] = plan.imagined_tip()
            if not self._request.keep:
                self._imagined_heirs[worktree.branch] = stacks.target.name
        return outcomes.merges[0]


def _raise_why_it_stayed(outcomes: Outcomes, name: str) -> NoReturn:
    stacks = outcomes.stacks
    if name not in stacks.works:
        raise outcomes.errors[name]
    misfit = stacks.errors.get((name,))
    error = outcomes.errors.get(name, misfit)
    if not error or error.code == "test-failed":
        raise _test_failure(stacks, name)
    if isinstance(error, Held):
        hint = Hint("take that out; or if it is meant", "merge", [name, "--accept"])
        raise AgentwtError("held", f"worktree '{name}' was not merged: {error.message}", hint)
    if error is misfit or isinstance(error, NoRoom):
        with explain.refusals(stacks.works[name], stacks.target):
            raise error
    raise error


def _test_failure(stacks: Stacks, name: str) -> AgentwtError:
    """The error for the latest run that failed, once that has been noted for `list`."""
    assert stacks.verdicts
    run = list(stacks.verdicts.failed.values())[-1]
    work, target, test = stacks.works[name], stacks.target.name, stacks.command
    worktree = work.worktree
    why = f"with {target}, {run.failure}"
    worktree.note_landing_failure(LandingFailure("failed", why, [], work.staged.tree, "", test))
    failure = f"the test failed on the merged result (exit status {run.status})"
    if run.status is None or run.timed_out:
        failure = run.failure
    said = run.output[-_OUTPUT_CHARACTERS:]
    message = f"worktree '{name}' was not merged: {failure}\n{said}".rstrip()
    if run.status is None:
        return AgentwtError("setup-failed", message)
    hints = [explain.sync_hint("to work on it there", worktree, target)]
    if fixing := mending.hint("or have its agent mend it", worktree, target, test):
        hints.append(fixing)
    return AgentwtError("test-failed", message, *hints)
