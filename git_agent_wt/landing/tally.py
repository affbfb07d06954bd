"""What a test's runs add up to. Two failures fail, and one is outweighed by two passes in a row."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

Tree = TypeVar("Tree", bound=Hashable)


class Tally(Generic[Tree]):
    """Runs the test on a tree no more often than it must."""

    def __init__(self, run: Callable[[Tree], bool]) -> None:
        self._run = run
        self._results: dict[Tree, list[bool]] = {}
        self._doubted: set[Tree] = set()
        self._unanswered: set[Tree] = set()
        """The trees since whose first failure nothing has passed."""

    def recall(self, tree: Tree, results: list[bool]) -> None:
        """Counts the runs of an earlier call."""
        self._results[tree] = results

    def doubt(self, tree: Tree) -> None:
        """Asks two passes of a tree that has failed in an earlier call."""
        self._doubted.add(tree)

    def passes(self, tree: Tree, confirmed: bool) -> bool:
        """Whether the tree passes its test. Unless `confirmed`, one failure is enough to say no."""
        results = self._results.setdefault(tree, [])
        while self.verdict(tree) is None and (confirmed or results[-1:] != [False]):
            self._add(tree)
        return bool(self.verdict(tree))

    def passes_again(self, tree: Tree) -> bool:
        """Whether the tree passes now. An earlier pass does not spare the run."""
        if self.verdict(tree):
            self._add(tree)
        return self.passes(tree, confirmed=True)

    def verdict(self, tree: Tree) -> bool | None:
        """What the runs so far say. None if it takes another."""
        results = self._results.get(tree, [])
        if self.failures(tree) >= 2:
            return False
        needed = 2 if self.has_failed(tree) else 1
        return True if results[-needed:] == [True] * needed else None

    def failures(self, tree: Tree) -> int:
        """How many runs of the tree have failed."""
        return self._results.get(tree, []).count(False)

    def has_failed(self, tree: Tree) -> bool:
        """Whether any run of the tree has failed, here or in an earlier call."""
        return bool(self.failures(tree)) or tree in self._doubted

    def has_passed_since(self, tree: Tree) -> bool:
        """Whether any run has passed since the tree first failed."""
        return tree not in self._unanswered

    @property
    def flaky(self) -> list[Tree]:
        """The trees that have failed, and then passed."""
        return [tree for tree in self._results if self.has_failed(tree) and self.verdict(tree)]

    def _add(self, tree: Tree) -> None:
        passed = self._run(tree)
        if passed:
            self._unanswered.clear()
        elif not self.failures(tree):
            self._unanswered.add(tree)
        self._results.setdefault(tree, []).append(passed)
