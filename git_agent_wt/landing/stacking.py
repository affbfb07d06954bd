"""Stacks worktrees' work on a target in memory, and has the results tested: the search's judge."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from git_agent_wt.changes.test_files import TestFiles
from git_agent_wt.errors import AgentwtError
from git_agent_wt.gate import test_output
from git_agent_wt.git import trees
from git_agent_wt.git.trees import Difference
from git_agent_wt.history.branches import Branch
from git_agent_wt.landing import plan as planning
from git_agent_wt.landing.holds import Holds
from git_agent_wt.landing.plan import Manner, Plan
from git_agent_wt.landing.scratch import TestRun
from git_agent_wt.landing.search import Stack, Tests
from git_agent_wt.landing.verdicts import Trial, Verdicts
from git_agent_wt.landing.work import Work
from git_agent_wt.state.records import LandingFailure
from git_agent_wt.wording import count


class Rules(NamedTuple):
    """How work is stacked and judged."""

    manner: Manner
    holds: Holds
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
        self._with_old_tests: dict[str, str] = {}
        self._tested: dict[Trial, Stack] = {}
        self.errors: dict[Stack, AgentwtError] = {}
        """Why the last member of a stack does not fit, or is held without a test."""

    def fits(self, stack: Stack) -> bool:
        """Whether the last member merges on top of the others, which do, and nothing holds it."""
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

    def passes(self, stack: Stack, tests: Tests, confirmed: bool) -> bool:
        """Whether a stack passes its own tests, or the target's."""
        trial = self._trial(self.tree(stack), tests)
        self._tested.setdefault(trial, stack)
        return self._passes(trial, self._label(stack), confirmed)

    def passes_again(self, stack: Stack) -> bool:
        """Whether a stack passes its own tests now."""
        assert self.verdicts
        self.target.require_unmoved()
        trial = Trial(self.tree(stack))
        return self.verdicts.passes_again(trial, self.target.tip, self._label(stack))

    def has_passed_since(self, stack: Stack, tests: Tests) -> bool:
        """Whether any run has passed since the stack first failed."""
        assert self.verdicts
        return self.verdicts.has_passed_since(self._trial(self.tree(stack), tests))

    def suspect(self, stack: Stack, tests: Tests, among: Stack) -> str | None:
        """The one of these members whose files the stack's failure names."""
        paths = {
            name: [change.path for change in plan.target.changes_to(plan.tree)]
            for name, plan in zip(stack, self.plans(stack), strict=True)
            if name in among
        }
        return test_output.most_named(self.failure(self.tree(stack), tests).output, paths)

    def accepts(self, tree: str, label: str) -> bool:
        """Whether a tree passes, with its own tests and with the target's."""
        trials = (self._trial(tree, "own"), self._trial(tree, "target"))
        return all(self._passes(trial, label, confirmed=True) for trial in trials)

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

    def failure(self, tree: str, tests: Tests | None = None) -> TestRun:
        """The run in which a tree has failed those tests; by default its own, or else the target's."""
        assert self.verdicts
        failed = self.verdicts.failed
        tests = tests or ("own" if Trial(tree) in failed else "target")
        return failed[self._trial(tree, tests)]

    def flakes(self) -> dict[str, TestRun]:
        """The run that has failed, for each member of a stack that then passed."""
        verdicts = self.verdicts
        flaky = verdicts.flaky if verdicts else []
        return {
            name: verdicts.failed[trial]
            for trial in flaky
            for name in self._tested.get(trial, ())
            if verdicts
        }

    def bent_by(self, stack: Stack) -> list[Difference]:
        """The changes of its last member that make the target's tests run too."""
        tests = self._rules.tests
        return tests.bent(self.target.git, self.tree(stack[:-1]), self.tree(stack)) if tests else []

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
        below, work = stack[:-1], self.works[stack[-1]]
        if below not in self._tips:
            self._tips[below] = self._plans[below].imagined_tip()
        self._rules.holds.check_work(work)
        plan = planning.make(work, self.target._replace(tip=self._tips[below]), self._rules.manner)
        self._rules.holds.check_plan(plan)
        return plan

    def _trial(self, tree: str, tests: Tests) -> Trial:
        if tests == "own" or not self._rules.tests:
            return Trial(tree)
        if tree not in self._with_old_tests:
            mixed = self._rules.tests.judging(self.target.git, self.target.tip, tree)
            self._with_old_tests[tree] = mixed
        return Trial(self._with_old_tests[tree], self._with_old_tests[tree] != tree)

    def _passes(self, trial: Trial, label: str, confirmed: bool) -> bool:
        if not (verdicts := self.verdicts):
            return True
        self.target.require_unmoved()  # or the run would be in vain
        if trial.has_others_tests:
            label = f"{label}, with the tests of {self.target.name}"
        passes = verdicts.passes(trial, self.target.tip, label, confirmed)
        is_first = verdicts.runs == 1 and not verdicts.one_run_decides
        if not passes and is_first and verdicts.failed[trial].could_not_start:
            self._require_a_test_that_starts(verdicts)
        return passes

    def _require_a_test_that_starts(self, verdicts: Verdicts) -> None:
        """Raises unless the test starts on the target, in which case a worktree has broken it."""
        alone = Trial(self.tree(()))
        passes = verdicts.passes(alone, self.target.tip, self._label(()))
        if not passes and verdicts.failed[alone].could_not_start:
            raise verdicts.cannot_start(verdicts.failed[alone])

    def _label(self, stack: Stack) -> str:
        if not stack:
            return f"{self.target.name} alone"
        if len(stack) > 2:
            return f"{self.target.name} + {count(len(stack), 'worktree')}, up to {stack[-1]}"
        return " + ".join([self.target.name, *stack])
