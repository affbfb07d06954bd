"""Decides who lands, and who is to blame. It knows only names and verdicts, and nothing of git.

The whole stack is tested first, so a green batch costs one run. If it is red, the first red prefix
is searched for, its last member stays behind, and the rest go on. Those who stayed are tried again
on the result, until nobody more can land.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

Stack = tuple[str, ...]
"""Worktrees on top of the target, in order. The empty one is the target itself."""
Verdict = Literal["passed", "failed", "held"]
Tree = TypeVar("Tree", bound=Hashable)

_ONE_BY_ONE_FROM = 1 / 4
"""The share of culprits from which testing each is cheaper than searching."""


class Judge(Protocol):
    """What the search can ask."""

    def fits(self, stack: Stack) -> bool:
        """Whether the last member merges on top of the others, which do."""

    def verdict(self, stack: Stack, confirmed: bool) -> Verdict:
        """How the stack's test goes. A `confirmed` verdict never rests on a single failure."""


class Tally(Generic[Tree]):
    """Runs the test on a tree no more often than it must. One pass outweighs any failure."""

    def __init__(self, run: Callable[[Tree], bool]) -> None:
        self._run = run
        self.passed: set[Tree] = set()
        self.failures: Counter[Tree] = Counter()

    def passes(self, tree: Tree, confirmed: bool) -> bool:
        """Whether the tree passes its test. With `confirmed`, it takes two failures to say no."""
        enough = 2 if confirmed else 1
        while tree not in self.passed and self.failures[tree] < enough:
            if self._run(tree):
                self.passed.add(tree)
            else:
                self.failures[tree] += 1
        return tree in self.passed

    @property
    def is_flaky(self) -> bool:
        """Whether two runs of one tree have disagreed."""
        return any(self.failures[tree] for tree in self.passed)


class Stayed(NamedTuple):
    """Why a worktree does not land."""

    outcome: Literal["conflicts", "failed", "held", "blocked"]
    stack: Stack
    """Where that was found. The worktree is its last member."""
    partner: str | None = None
    """The one that it is stacked on, or with which it fails though it passes alone."""


class Decision(NamedTuple):
    """Which worktrees land and which stay. One not judged, being doubted or on a failing target, is in neither."""

    landed: Stack
    stayed: dict[str, Stayed]
    target_fails: bool


def decide(
    names: Sequence[str],
    parents: Mapping[str, str],
    judge: Judge,
    each: bool = False,
    doubted: Container[str] = (),
) -> Decision:
    """Decides which worktrees land. `names` has parents before children. With `each`, every landed prefix passes.

    The `doubted` have failed on this target before. They are tried only once others have landed.
    """
    return _Search(names, parents, judge, each, doubted).decision()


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
    def __init__(
        self,
        names: Sequence[str],
        parents: Mapping[str, str],
        judge: Judge,
        each: bool,
        doubted: Container[str],
    ) -> None:
        self._names = list(names)
        self._parents = parents
        self._judge = judge
        self._each = each
        self._doubted = doubted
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
            green = self._green_prefix(batch)
            self._landed += batch[:green]
            if green == len(batch):
                last = batch[-1]
            else:
                last = batch[green]
                self._accuse(last)
            waiting = waiting[waiting.index(last) + 1 :]
        return self._landed != before

    def _are_many_bad(self) -> bool:
        bad = len(self._blamed)
        return bad > 1 and bad >= _ONE_BY_ONE_FROM * (bad + len(self._landed))

    def _green_prefix(self, batch: Stack) -> int:
        """How many of the batch pass on top of the landed ones, where one more does not."""

        def is_red(length: int) -> bool:
            return self._judge.verdict(self._landed + batch[:length], confirmed=False) != "passed"

        if not is_red(len(batch)):
            return len(batch)
        return bisect_left(range(1, len(batch)), True, key=is_red)

    def _accuse(self, name: str) -> None:
        """Blames the one with whom the test has failed, unless the test or the target is at fault."""
        if name in self._blamed or name in self._doubted:
            return
        stack = (*self._landed, name)
        verdict = self._judge.verdict(stack, confirmed=True)
        if verdict == "passed":
            self._landed = stack
        elif verdict == "held":
            self._blamed[name] = Stayed("held", stack)
        elif self._landed or self._judge.verdict((), confirmed=True) == "passed":
            self._blamed[name] = Stayed("failed", stack, self._partner_of(name))
        else:
            self._target_fails = True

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
        return fits and self._judge.verdict(stack, confirmed) == "passed"

    def _below(self, name: str) -> set[str]:
        parent = self._parents.get(name)
        return {parent, *self._below(parent)} if parent else set()
