"""Decides who lands, and who is to blame. It knows only names and verdicts, and nothing of git.

The whole stack is tested first, so a green batch costs one run. If it is red, it is tried without
the one whose files the failure names; or else the first red prefix is searched for. That one stays
behind, and the rest go on. Those who stayed are tried again on the result, until nobody more can
land. What would land then faces the target's tests, in a second search of the same kind.

A blame stands only if something has passed since that failure, as the machine may be at fault.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple, Protocol

Stack = tuple[str, ...]
"""Worktrees on top of the target, in order. The empty one is the target itself."""
Tests = Literal["own", "target"]
"""Whose test files run on a stack's code."""

_ONE_BY_ONE_FROM = 1 / 4
"""The share of culprits from which testing each is cheaper than searching."""


class Judge(Protocol):
    """What the search can ask."""

    def fits(self, stack: Stack) -> bool:
        """Whether the last member merges on top of the others, which do."""

    def passes(self, stack: Stack, tests: Tests, confirmed: bool) -> bool:
        """Whether the stack passes. A `confirmed` answer never rests on a single failure."""

    def passes_again(self, stack: Stack) -> bool:
        """Whether the stack passes its own tests now, whatever it did before."""

    def suspect(self, stack: Stack, tests: Tests, among: Stack) -> str | None:
        """The one of these members whose files the stack's failure names."""

    def has_passed_since(self, stack: Stack, tests: Tests) -> bool:
        """Whether any run has passed since the stack first failed."""


class Stayed(NamedTuple):
    """Why a worktree does not land."""

    outcome: Literal["conflicts", "failed", "held", "blocked"]
    stack: Stack
    """Where that was found. The worktree is its last member."""
    partner: str | None = None
    """The one that it is stacked on, or with which it fails though it passes alone."""

    @property
    def tests(self) -> Tests:
        """The tests that it has failed."""
        return "target" if self.outcome == "held" else "own"


class Decision(NamedTuple):
    """Which worktrees land and which stay. One not judged, being doubted or on a failing target, is in neither."""

    landed: Stack
    stayed: dict[str, Stayed]
    target_fails: bool


class Batch(NamedTuple):
    """What there is to decide on."""

    names: Sequence[str]
    """Parents come before their children."""
    parents: Mapping[str, str]
    each: bool = False
    """Every prefix of what lands must pass."""
    doubted: Container[str] = ()
    """Those that have failed on this target before. They are tried only once others have landed."""


def decide(batch: Batch, judge: Judge) -> Decision:
    """Decides which worktrees land."""
    while True:
        decision, witness = _with_both_tests(batch, judge)
        unearned = [
            name
            for name, why in decision.stayed.items()
            if why.outcome in ("failed", "held")
            and not judge.has_passed_since(why.stack, why.tests)
        ]
        if not decision.target_fails and (not unearned or judge.passes_again(witness)):
            return decision
        if decision.target_fails or not witness or not judge.passes_again(()):
            earned = {name: why for name, why in decision.stayed.items() if name not in unearned}
            return Decision((), earned, target_fails=True)
        # The witness itself is unreliable, and now counts as red.


def _with_both_tests(batch: Batch, judge: Judge) -> tuple[Decision, Stack]:
    """The decision, and a stack that has passed its own tests, or else the target."""
    held: dict[str, Stayed] = {}
    failed: dict[str, Stayed] = {}
    witness: Stack = ()
    while True:
        names = [name for name in batch.names if name not in held]
        doubted = {name for name in names if name in batch.doubted or name in failed}
        own = _Search(batch._replace(names=names, doubted=doubted), judge, "own").decision()
        witness = own.landed or witness
        stayed = {
            name: why for name, why in (own.stayed | failed).items() if name not in own.landed
        }
        second = _Search(Batch(own.landed, batch.parents, batch.each), judge, "target").decision()
        if not (
            more := {name: why for name, why in second.stayed.items() if why.outcome == "held"}
        ):
            return own._replace(stayed=stayed | held), witness
        held |= more
        failed = {
            name: why
            for name, why in stayed.items()
            if why.outcome == "failed" and why.partner not in held
        }


def stackable(
    names: Sequence[str],
    parents: Mapping[str, str],
    judge: Judge,
    stack: Stack = (),
    unfit: dict[str, Stayed] | None = None,
) -> Iterator[str]:
    """The worktrees that fit on `stack` and on one another. Why the others do not goes into `unfit`."""
    unfit = {} if unfit is None else unfit
    for name in names:
        parent = parents.get(name)
        if parent and parent not in stack:
            unfit[name] = Stayed("blocked", (*stack, name), parent)
        elif not judge.fits((*stack, name)):
            unfit[name] = Stayed("conflicts", (*stack, name))
        else:
            stack += (name,)
            yield name


class _Search:
    """The search for all that pass one kind of tests."""

    def __init__(self, batch: Batch, judge: Judge, tests: Tests) -> None:
        self._names, self._parents, self._each, self._doubted = batch
        self._judge = judge
        self._tests = tests
        self._landed: Stack = ()
        self._blamed: dict[str, Stayed] = {}
        self._unfit: dict[str, Stayed] = {}
        self._target_fails = False

    def decision(self) -> Decision:
        is_first = True
        while self._round(is_first):
            is_first = False
        reasons = self._unfit | self._blamed
        stayed = {name: reasons[name] for name in self._waiting() if name in reasons}
        if self._target_fails and not self._landed:
            return Decision((), {}, target_fails=True)
        return Decision(self._landed, stayed, target_fails=False)

    def _waiting(self) -> list[str]:
        return [name for name in self._names if name not in self._landed]

    def _round(self, is_first: bool) -> bool:
        """Gives each who waits a try, and says whether anyone has landed."""
        before = self._landed
        waiting = [name for name in self._waiting() if not (is_first and name in self._doubted)]
        while waiting and (self._each or not self._target_fails):
            one_by_one = self._each or not is_first or self._are_many_bad()
            fitting = stackable(waiting, self._parents, self._judge, self._landed, self._unfit)
            batch = tuple(islice(fitting, 1 if one_by_one else None))
            if not batch:
                break
            green, culprit = self._split(batch)
            self._landed += green
            if culprit:
                self._accuse(culprit)
            waiting = [name for name in waiting if name not in (*green, culprit)]
        return self._landed != before

    def _are_many_bad(self) -> bool:
        bad = len(self._blamed)
        return bad > 1 and bad >= _ONE_BY_ONE_FROM * (bad + len(self._landed))

    def _split(self, batch: Stack) -> tuple[Stack, str | None]:
        """Some of the batch that pass on top of the landed ones, and one more with which they fail."""
        if not self._is_red(batch):
            is_trusted = not self._has_failed_before(batch[0]) or self._passes_twice(batch)
            return (batch, None) if is_trusted else ((), batch[0])
        suspect = self._judge.suspect(self._landed + batch, self._tests, batch)
        if suspect and (others := self._without(suspect, batch)):
            if not self._is_red(others):
                return others, suspect
            batch = others
        green = bisect_left(range(1, len(batch)), True, key=lambda end: self._is_red(batch[:end]))
        return batch[:green], batch[green]

    def _is_red(self, more: Stack) -> bool:
        return not self._judge.passes(self._landed + more, self._tests, confirmed=False)

    def _has_failed_before(self, name: str) -> bool:
        return name in self._blamed or name in self._doubted

    def _passes_twice(self, more: Stack) -> bool:
        return self._tests == "target" or self._judge.passes_again(self._landed + more)

    def _without(self, suspect: str, batch: Stack) -> Stack:
        """The rest of the batch, if the suspect still fits on top of that."""
        names = [name for name in batch if name != suspect]
        others = tuple(stackable(names, self._parents, self._judge, self._landed))
        has_its_parent = self._parents.get(suspect) in (None, *self._landed, *others)
        return (
            others if has_its_parent and self._judge.fits((*self._landed, *others, suspect)) else ()
        )

    def _accuse(self, name: str) -> None:
        """Blames the one with whom the test has failed, unless the test or the target is at fault."""
        if self._has_failed_before(name):
            return
        stack = (*self._landed, name)
        if self._judge.passes(stack, self._tests, confirmed=True):
            self._landed = stack
        elif self._tests == "target":
            self._blamed[name] = Stayed("held", stack)
        elif self._landed or self._blamed or self._target_passes(stack):
            self._blamed[name] = Stayed("failed", stack, self._partner_of(name))
        else:
            self._target_fails = True

    def _target_passes(self, failed: Stack) -> bool:
        return self._judge.has_passed_since(failed, "own") or self._judge.passes_again(())

    def _partner_of(self, name: str) -> str | None:
        """The first of the landed ones with whom it fails, if it passes without them."""
        below = self._below(name)
        others = [each for each in self._landed if each not in below]

        def with_first(count: int) -> Stack:
            present = {*below, *others[:count]}
            return (*(each for each in self._landed if each in present), name)

        def is_red(count: int) -> bool:
            return not self._passes(with_first(count), confirmed=True)

        if not others or not self._passes(with_first(0), confirmed=False):
            return None
        return others[bisect_left(range(1, len(others)), True, key=is_red)]

    def _passes(self, stack: Stack, confirmed: bool) -> bool:
        fits = all(self._judge.fits(stack[: end + 1]) for end in range(len(stack)))
        return fits and self._judge.passes(stack, "own", confirmed)

    def _below(self, name: str) -> set[str]:
        parent = self._parents.get(name)
        return {parent, *self._below(parent)} if parent else set()
