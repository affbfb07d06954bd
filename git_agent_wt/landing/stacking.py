"""Stacks worktrees' work on a target in memory, and has the results tested: the search's judge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_agent_wt.changes import test_files
from git_agent_wt.changes.test_files import TestFiles
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.history.branches import Branch
from git_agent_wt.landing import plan as planning
from git_agent_wt.landing.plan import Plan, Style
from git_agent_wt.landing.scratch import TestRun
from git_agent_wt.landing.search import Stack, Verdict
from git_agent_wt.landing.verdicts import Verdicts
from git_agent_wt.landing.work import Work
from git_agent_wt.state.records import LandingFailure
from git_agent_wt.wording import count


class Rules(NamedTuple):
    """How work is stacked and judged."""

    style: Style
    has_message: bool
    verdicts: Verdicts | None
    """None if there is no test."""
    tests: TestFiles | None
    """None if changes to existing tests are accepted."""
    imagined_tips: Mapping[str, str] = {}
    """In a dry run, where each target would be after the earlier landings of the call."""


class Stacks:
    """Plans and judges stacks, for one tip of the target and one state of each worktree."""

    def __init__(self, target: Branch, works: Mapping[str, Work], rules: Rules) -> None:
        self.target = target
        self.works = works
        self.verdicts = rules.verdicts
        self.command = rules.verdicts.command if rules.verdicts else ""
        self._rules = rules
        self._plans: dict[Stack, Plan] = {}
        self._tips: dict[Stack, str] = {(): rules.imagined_tips.get(target.name, target.tip)}
        self.errors: dict[Stack, AgentwtError] = {}
        """Why the last member of a stack does not fit."""

    def fits(self, stack: Stack) -> bool:
        """Whether the last member merges on top of the others, which do."""
        if stack not in self._plans and stack not in self.errors:
            try:
                self._plans[stack] = self._plan(stack)
            except AgentwtError as error:
                self.errors[stack] = error
        return stack in self._plans

    def plans(self, stack: Stack) -> list[Plan]:
        """The plan of each member of a stack that fits."""
        return [self._plans[stack[: end + 1]] for end in range(len(stack))]

    def tree(self, stack: Stack) -> str:
        """What the target would have."""
        return self._plans[stack].tree if stack else trees.tree_of(self.target.git, self.target.tip)

    def adds_nothing(self, stack: Stack) -> bool:
        """Whether the target would stay where it is."""
        return all(plan.shape == "nothing" for plan in self.plans(stack))

    def verdict(self, stack: Stack, confirmed: bool) -> Verdict:
        """How a stack's test goes: `held` if it passes only with its last member's changes to tests."""
        if not stack and self.verdicts and self.verdicts.one_run_decides:
            return "passed"
        tree = self.tree(stack)
        label = self._label(stack)
        if not self._passes(tree, label, confirmed):
            return "failed"
        if self._passes_old_tests(tree, label, confirmed):
            return "passed"
        return "held" if self.bent_by(stack) else "failed"

    def accepts(self, tree: str, label: str) -> bool:
        """Whether a tree passes, with its own tests and with the target's."""
        return self._passes(tree, label, True) and self._passes_old_tests(tree, label, True)

    def standing_failures(self) -> dict[str, LandingFailure]:
        """Each worktree's last failure, if neither it, the target nor the test has changed since."""
        found = {}
        for name, work in self.works.items():
            failure = work.worktree.landing_failure
            if not failure or (failure.outcome == "held" and not self._rules.tests):
                continue
            then = (failure.tree, failure.target_tip, failure.command)
            if then == (work.staged.tree, self.target.tip, self.command):
                found[name] = failure
        return found

    def failure(self, tree: str) -> TestRun:
        """The run that has failed, for a tree that is not accepted."""
        assert self.verdicts
        latest = self.verdicts.latest
        return latest[self._with_old_tests(tree)] if latest[tree].passed else latest[tree]

    def bent_by(self, stack: Stack) -> list[str]:
        """The existing test files in which its last member does more than add lines."""
        if not self._rules.tests:
            return []
        bent = self._rules.tests.bent(self.target.git, self.tree(stack[:-1]), self.tree(stack))
        return [change.path for change in bent]

    def touching(self, stack: Stack, paths: Sequence[str]) -> list[Plan]:
        """The plans of the members that change any of these paths."""
        return [
            plan
            for plan in self.plans(stack)
            if any(change.path in paths for change in plan.target.changes_to(plan.tree))
        ]

    def in_conflict_with(self, stack: Stack) -> list[str]:
        """The members with which the last one has a conflict that the target alone does not give."""
        name = stack[-1]
        paths = self._conflicts(stack) - self._conflicts((name,))
        touching = [plan.work.worktree.name for plan in self.touching(stack[:-1], list(paths))]
        if len(touching) < 2:
            return touching
        return [
            other
            for other in touching
            if not self.fits((other,)) or paths & self._conflicts((other, name))
        ]

    def _conflicts(self, stack: Stack) -> set[str]:
        return set() if self.fits(stack) else set(getattr(self.errors[stack], "paths", ()))

    def _plan(self, stack: Stack) -> Plan:
        below = stack[:-1]
        if below not in self._tips:
            self._tips[below] = self._plans[below].imagined_tip()
        onto = self.target._replace(tip=self._tips[below])
        return planning.make(
            self.works[stack[-1]], onto, self._rules.style, self._rules.has_message
        )

    def _passes(self, tree: str, label: str, confirmed: bool) -> bool:
        if not (verdicts := self.verdicts):
            return True
        self.target.require_unmoved()  # or the run would be in vain
        passes = verdicts.passes(tree, self.target.tip, label, confirmed)
        is_first = verdicts.runs == 1 and not verdicts.one_run_decides
        if not passes and is_first and verdicts.latest[tree].could_not_start:
            self._require_a_test_that_starts(verdicts)
        return passes

    def _require_a_test_that_starts(self, verdicts: Verdicts) -> None:
        """Raises unless the test starts on the target, in which case a worktree has broken it."""
        verdicts.passes(self.tree(()), self.target.tip, self._label(()))
        if (run := verdicts.latest[self.tree(())]).could_not_start:
            raise verdicts.cannot_start(run)

    def _passes_old_tests(self, tree: str, label: str, confirmed: bool) -> bool:
        old = self._with_old_tests(tree)
        return old == tree or self._passes(old, f"{label}, with the old tests", confirmed)

    def _with_old_tests(self, tree: str) -> str:
        git = self.target.git
        bent = self._rules.tests.bent(git, self.target.tip, tree) if self._rules.tests else []
        return test_files.with_old_versions(git, tree, bent) if bent else tree

    def _label(self, stack: Stack) -> str:
        if not stack:
            return f"{self.target.name} alone"
        if len(stack) > 2:
            return f"{self.target.name} + {count(len(stack), 'worktree')}, up to {stack[-1]}"
        return " + ".join([self.target.name, *stack])
