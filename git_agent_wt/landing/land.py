"""`land`: stacks worktrees on their target, tests the result, and lands all that it can.

`Lander` drives `merge` too: it reads the work, plans, has the search test the plans, and publishes.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from git_agent_wt.changes.test_files import TestFiles
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard import leases
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history.branches import NoRoom
from git_agent_wt.history.writer import ChangedMeanwhile
from git_agent_wt.landing import candidates, explain, publish, queue, repair, scratch, search
from git_agent_wt.landing import plan as planning
from git_agent_wt.landing import work as works
from git_agent_wt.landing.candidates import Candidates
from git_agent_wt.landing.holds import Holds
from git_agent_wt.landing.outcomes import LandResult, Outcomes
from git_agent_wt.landing.plan import Manner, Plan
from git_agent_wt.landing.publish import MergeResult, Terms
from git_agent_wt.landing.queue import Hold
from git_agent_wt.landing.search import Batch, Decision, Stack
from git_agent_wt.landing.stacking import Rules, Stacks
from git_agent_wt.landing.verdicts import Verdicts
from git_agent_wt.landing.work import Work
from git_agent_wt.runs import mending, testing
from git_agent_wt.state import others, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing
from git_agent_wt.verbs.landing import LandRequest
from git_agent_wt.wording import some
from git_agent_wt.worktrees import permission, select
from git_agent_wt.worktrees.select import Selection

T = TypeVar("T")
_MOST_TRIES = 20


class _StartAgain(Exception):
    """A worktree has dropped out, so the decision does not hold."""


def land(repo: Repo, request: LandRequest, own_run: str | None = None) -> LandResult:
    """Lands what passes, and then what was repaired. It raises only for what is wrong with the whole call."""
    caller = Caller(request.owner, own_run)
    test = _test_command(repo, request)
    if request.fix:
        mending.require_possible(repo, takes_back=True)
    works.check_message(request.message)
    planning.style_for(repo, request.squash, request.rebase, request.no_rebase)
    candidates.require_few(len(request.names))
    selection = Selection(request.names, request.group, request.everything)
    selected = select.several(repo, selection)
    if _is_by_name(request):
        _require_landable(candidates.named(repo, selected, request.into), caller)

    def once(worktrees: Sequence[Worktree]) -> LandResult:
        with nullcontext() if request.dry_run and not test else queue.turn_to_test(repo):
            return in_turn(repo, request, caller, worktrees)

    result = once(selected)
    if request.everything:
        _name_the_external(repo)
    if request.fix and not request.dry_run:
        result = _with_repairs(result, selected, once, repair.Terms(request.owner, test or None))
    return replace(result, warnings=tuple(repo.reporter.warnings))


def in_turn(
    repo: Repo,
    request: LandRequest,
    caller: Caller,
    selected: Sequence[Worktree],
    is_wanted: Callable[[Worktree], object] = lambda worktree: True,
    meanwhile: Callable[[], None] | None = None,
) -> LandResult:
    """One operation, for a caller that has the turn. One that is no longer wanted drops out.

    `meanwhile` is called during the tests, and may raise to call it all off.
    """
    command = _test_command(repo, request)
    flags = (request.squash, request.rebase, request.no_rebase)
    style = planning.style_for(repo, *flags, request.is_unattended)
    manner = Manner(style, bool(request.message), joins_changelogs=request.fix)
    guarded = "" if request.accept or request.accept_tests else command
    holds = Holds(secrets=not request.accept, strays=not request.accept, test=guarded)
    with scratch.opened(repo, command, request.timeout) as place:
        place.meanwhile = meanwhile
        verdicts = Verdicts(repo, command, place, request.dry_run) if command else None
        rules = Rules(manner, holds, verdicts, TestFiles(repo.config, command) if guarded else None)
        terms = Terms.of(request, caller)._replace(
            test=request.test, is_unattended=request.is_unattended
        )
        return Lander(repo, request, selected, rules, terms, is_wanted).land()


def _name_the_external(repo: Repo) -> None:
    """`--all` leaves out the worktrees of other tools, since nobody has said that those are finished."""
    if names := some([each.name for each in others.find(repo)], 3):
        repo.reporter.tell("note", f"worktrees that other tools made land only by name: {names}")


def _with_repairs(
    result: LandResult,
    selected: Sequence[Worktree],
    land_again: repair.LandAgain,
    terms: repair.Terms,
) -> LandResult:
    """Repairs the worktrees that stayed, but for those that another command is landing."""
    stayed = {each.name for each in result.stayed}
    with ExitStack() as held:
        ours = []
        for worktree in filter(None, (each.reloaded() for each in selected)):
            if worktree.name not in stayed:
                continue
            if not worktree.is_ours:
                note = f"--fix starts no agent in {worktree.name}, which another tool made"
                worktree.repo.reporter.tell("note", note)
            elif lease := leases.take_landing_lease(worktree):
                held.enter_context(lease)
                ours.append(worktree)
        return repair.until_landed(result, ours, land_again, terms)


def _is_by_name(request: LandRequest) -> bool:
    return not request.everything and request.group is None


def _ids(worktrees: Sequence[Worktree]) -> set[str]:
    return {each.id for each in worktrees}


def _targets(worktrees: Sequence[Worktree]) -> dict[str, str | None]:
    return {each.id: each.target for each in worktrees}


def _test_command(repo: Repo, request: LandRequest) -> str:
    """The test to run, which is empty with --no-test."""
    if request.no_test:
        if request.test is not None:
            raise AgentwtError("usage", "give --test or --no-test, but not both")
        return ""
    return testing.required(repo, request.test, "land needs a test: give --test CMD, or --no-test")


def _require_landable(chosen: Candidates, caller: Caller) -> None:
    for worktree in chosen.worktrees:
        registry.require_folder(worktree)
        permission.require_permitted(worktree, "landed", caller)


def _of_absent(worktree: Worktree) -> Landing:
    """The outcome of a worktree that has gone, or has no unlanded work any more."""
    if worktree.reloaded():
        return Landing(worktree.name, "skipped", why="it has nothing left to land")
    removal = worktree.again().removal
    if removal and removal.is_a_landing:
        return Landing(worktree.name, "landed", why="another command has landed it meanwhile")
    return Landing(worktree.name, "skipped", why="it was removed meanwhile")


class Lander:
    """Drives one operation. It starts again, from the choice of worktrees, when something changes under it."""

    def __init__(
        self,
        repo: Repo,
        request: LandRequest,
        selected: Sequence[Worktree],
        rules: Rules,
        terms: Terms,
        is_wanted: Callable[[Worktree], object] = lambda worktree: True,
    ) -> None:
        self._is_wanted = is_wanted
        self._repo = repo
        self._request = request
        self._terms = terms
        self._selected = selected
        self._rules = rules
        self._chosen = Candidates([], None, {}, {})
        self._into: str | None = None
        """The target, once work has been read for it."""
        self._expected = _ids(selected) if _is_by_name(request) else set()
        """The ids of the worktrees that were named or ever chosen. The result accounts for each."""
        self._rejected: dict[str, AgentwtError] = {}
        """The worktrees whose commits could not be made, or have no room. They get no second try."""

    def land(self) -> LandResult:
        """Lands the worktrees that can land, and gives an outcome for each worktree."""
        result = self.run(Outcomes.conclude) or LandResult((), self._chosen.into)
        verdicts = self._rules.verdicts
        return replace(
            result,
            landings=(*result.landings, *self._left_out()),
            test_runs=verdicts.runs if verdicts else 0,
            flaky=bool(verdicts and verdicts.flaky),
        )

    def run(self, conclude: Callable[[Outcomes], T]) -> T | None:
        """Lands the worktrees that can land, and calls `conclude` while they are held. None if none is chosen."""
        for _ in range(_MOST_TRIES):
            with suppress(ChangedMeanwhile):
                while self._choose():
                    with suppress(_StartAgain), Hold(self._repo, self._chosen.worktrees) as hold:
                        return conclude(self._attempt(hold))
                return None
        names = some([each.name for each in self._selected], 3)
        raise AgentwtError("lock-timeout", f"the target kept moving while {names} was being merged")

    def _choose(self) -> list[Worktree]:
        """The worktrees to take. Another command may have landed, removed or entered some by now."""
        choose = candidates.named if _is_by_name(self._request) else candidates.finished
        wanted = filter(self._is_wanted, self._selected)
        present = list(filter(None, (each.reloaded() for each in wanted)))
        chosen = choose(self._repo, present, self._request.into)
        if self._into and chosen.worktrees and chosen.into != self._into:
            message = f"the target has changed meanwhile, from {self._into} to {chosen.into}"
            raise AgentwtError("no-target", message, "if that is right, land again")
        self._chosen = chosen
        self._expected |= _ids(chosen.worktrees)
        self._terms = self._terms._replace(spared={*self._terms.spared, *self._expected})
        return chosen.worktrees

    def _left_out(self) -> Iterator[Landing]:
        absent = self._expected - _ids(self._chosen.worktrees)
        for worktree in self._selected:
            if why := self._chosen.skipped.get(worktree.name):
                yield Landing(worktree.name, "skipped", why=why)
            elif worktree.id in absent:
                yield _of_absent(worktree)

    def _attempt(self, hold: Hold) -> Outcomes:
        if _targets(hold.worktrees) != _targets(self._chosen.worktrees):
            raise ChangedMeanwhile("a worktree has gone, or has another target", [])
        self._into = str(self._chosen.into)
        target = planning.target_for(hold.worktrees, self._into)
        taken, unfit = self._take_work(hold.worktrees)
        names = [name for name in taken if name not in self._rejected]
        needs_messages = not (self._terms.message or self._terms.policy.dry_run)
        if needs_messages and any(taken[name].wants_message for name in names):
            with hold.released():  # `agentwt.messageCommand` is slow
                taken |= {name: taken[name].described() for name in names}
            target = planning.target_for(hold.worktrees, self._into)
        for work in taken.values():
            if self._rules.verdicts:
                scratch.supply_submodules(work.worktree, work.staged.tree)
            else:
                explain.failed_test(work)
        stacks = Stacks(target, taken, self._rules)
        tries_anew = _is_by_name(self._request) or self._request.fix  # a repair needs the output
        doubted = {} if tries_anew else stacks.standing_failures()
        decision = self._decide(hold, stacks, names, doubted)
        if not all(map(self._is_wanted, hold.worktrees)):
            raise _StartAgain
        merges = self._publish(hold, stacks, decision)
        errors, options = unfit | self._rejected, self._request.to_repeat()
        return Outcomes(hold.worktrees, stacks, doubted, decision, merges, errors, options)

    def _decide(
        self, hold: Hold, stacks: Stacks, names: Sequence[str], doubted: Container[str]
    ) -> Decision:
        whole = self._mergeable(stacks, names)
        if len(whole) == len(names) and stacks.adds_nothing(whole):
            return Decision(whole, {}, target_fails=False)
        self._require_room(stacks, whole)
        batch = Batch(names, self._chosen.parents, self._request.each, doubted)
        with self._released_for_tests(hold):
            decision = search.decide(batch, stacks)
        if stacks.verdicts and not stacks.verdicts.one_run_decides and not decision.target_fails:
            stacks.verdicts.remember_failures()
        return decision

    def _released_for_tests(self, hold: Hold) -> AbstractContextManager[None]:
        return hold.released() if self._rules.verdicts else nullcontext()

    def _require_room(self, stacks: Stacks, stack: Stack) -> None:
        """Drops, before any test, a worktree that the target's checkout could not take."""
        if not stack:
            return
        target = stacks.target
        try:
            target.require_room(target.changes_to(stacks.tree(stack)))
        except ConflictError as error:
            touching = stacks.touching(stack, error.paths)
            if touching and isinstance(error, NoRoom):
                self._rejected[touching[0].work.worktree.name] = error
                raise _StartAgain from None
            with explain.refusals(stacks.plans(stack)[0].work, target):
                raise

    def _take_work(
        self, worktrees: Sequence[Worktree]
    ) -> tuple[dict[str, Work], dict[str, AgentwtError]]:
        """Each worktree's work, or why it cannot be had."""
        terms = self._terms
        taken = {}
        unfit = {}
        for worktree in worktrees:
            try:
                taken[worktree.name] = works.take(
                    worktree, terms.verb, terms.policy.caller, self._request.accept
                )
            except AgentwtError as error:
                unfit[worktree.name] = error
        return taken, unfit

    def _mergeable(self, stacks: Stacks, names: Sequence[str]) -> Stack:
        return tuple(search.stackable(names, self._chosen.parents, stacks))

    def _publish(self, hold: Hold, stacks: Stacks, decision: Decision) -> list[MergeResult]:
        """Lands the decided stack. A worktree that a hook rejects drops out, and the rest start again."""
        stack = decision.landed
        while stack:
            plans = stacks.plans(stack)
            if self._terms.policy.dry_run:
                return [publish.imagine(plan, self._terms) for plan in plans]
            try:
                verify = partial(self._verify, hold, stacks, plans, stack == decision.landed)
                return publish.publish(plans, self._terms._replace(flaky=stacks.flakes()), verify)
            except AgentwtError as error:
                if not error.culprit or isinstance(error, ChangedMeanwhile):
                    raise
                self._rejected[error.culprit] = error
            stack = self._mergeable(stacks, [each for each in stack if each not in self._rejected])
        if decision.landed:
            raise _StartAgain
        return []

    def _verify(
        self,
        hold: Hold,
        stacks: Stacks,
        planned: Sequence[Plan],
        is_as_decided: bool,
        built: Sequence[Plan],
    ) -> None:
        """Tests what hooks have rewritten, and rejects the first whose rewritten files fail."""
        if not is_as_decided:
            raise _StartAgain
        rewritten = [one for one, plan in zip(built, planned, strict=True) if one.tree != plan.tree]
        if not rewritten:
            return
        checked = built if self._request.each else built[-1:]
        label = "what the hooks have rewritten"
        with self._released_for_tests(hold):
            if all(stacks.accepts(each.tree, label) for each in checked):
                return
            culprit = next(each for each in rewritten if not stacks.accepts(each.tree, label))
        run = stacks.failure(culprit.tree)
        why = f"once the hooks have rewritten its files, {run.failure}\n{run.output}"
        self._rejected[culprit.work.worktree.name] = AgentwtError("test-failed", why)
        raise _StartAgain
