"""The test's verdicts on trees, each run in a scratch worktree, and remembered for a day.

A verdict holds for one tree, command, time limit and set-up. A pass spares the next call its run.
A failure may have been the machine's, so it only makes the next call ask for two passes. That of
a dry run counts in full, for the `land` that follows.
"""

from __future__ import annotations

import hashlib
from contextlib import nullcontext
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.gate import test_output
from git_agent_wt.landing.scratch import Scratch, TestRun
from git_agent_wt.landing.tally import Tally
from git_agent_wt.state import verdicts
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.verdicts import Verdict


class Trial(NamedTuple):
    """A tree to test."""

    tree: str
    has_others_tests: bool = False
    """Its test files were not written for its code, so they need not cover enough of it."""


class Verdicts:
    """What one call knows of the test."""

    def __init__(self, repo: Repo, command: str, scratch: Scratch, is_dry_run: bool) -> None:
        self.command = command
        self.runs = 0
        self.one_run_decides = False
        """As for `merge --test`: no failure is doubted, and no other call's verdict counts."""
        self.failed: dict[Trial, TestRun] = {}
        """The latest run of each that has failed."""
        self._repo = repo
        self._scratch = scratch
        self._is_dry_run = is_dry_run
        self._tally = Tally(self._run)
        self._recalled: set[Trial] = set()
        self._unsaved: set[Trial] = set()
        self._parent = ""
        self._label = ""

    @property
    def flaky(self) -> list[Trial]:
        """The trials that have failed, and then passed."""
        return self._tally.flaky

    def passes(self, trial: Trial, parent: str, label: str, confirmed: bool = False) -> bool:
        """Tests the tree if need be, as a commit on `parent`. `label` tells people what it is."""
        self._prepare(trial, parent, label)
        return self._noted(trial, self._tally.passes(trial, confirmed and not self.one_run_decides))

    def passes_again(self, trial: Trial, parent: str, label: str) -> bool:
        """Like `passes`, but an earlier pass does not spare the run."""
        self._prepare(trial, parent, label)
        return self._noted(trial, self._tally.passes_again(trial))

    def has_passed_since(self, trial: Trial) -> bool:
        """Whether any run has passed since this one first failed, or that is not asked for."""
        return self.one_run_decides or self._tally.has_passed_since(trial)

    def remember_failures(self) -> None:
        """Stores the failures that were not the machine's, for the next call."""
        for trial, run in self.failed.items():
            failures = self._tally.failures(trial)
            if failures and not self._tally.verdict(trial) and self.has_passed_since(trial):
                failed = Verdict(failures, run.status, run.failure, run.output, self._is_dry_run)
                verdicts.remember(self._repo, self._key(trial), failed)

    def cannot_start(self, run: TestRun) -> AgentwtError:
        """The error for a test command that no worktree is to blame for."""
        said = run.output.strip().rpartition("\n")[2] or run.failure
        message = f"the test cannot start: {self.command}\n{said}"
        return AgentwtError("cannot-start", message, "check --test, or agentwt.test")

    def _prepare(self, trial: Trial, parent: str, label: str) -> None:
        self._parent = parent
        self._label = label
        if not self.one_run_decides and trial not in self._recalled:
            self._recalled.add(trial)
            self._recall(trial)

    def _noted(self, trial: Trial, passes: bool) -> bool:
        if passes and trial in self._unsaved:
            self._unsaved.remove(trial)
            verdicts.remember(self._repo, self._key(trial), Verdict(0, 0, "", ""))
        return passes

    def _run(self, trial: Trial) -> bool:
        self.runs += 1
        reporter = self._repo.reporter
        step = reporter.progress(f"test run {self.runs}: {self._label}")
        if self.one_run_decides:  # its output is shown, which a ticking line would garble
            reporter.tell("note", f"testing the merged result: {self.command}")
        with nullcontext() if self.one_run_decides else step:
            run = self._scratch.run(trial.tree, self._parent)
        is_excused = trial.has_others_tests and test_output.fails_only_for_coverage(run.output)
        if run.passed or (is_excused and not run.timed_out):
            self._unsaved.add(trial)
            return True
        self.failed[trial] = run
        verdicts.forget(self._repo, self._key(trial))
        return False

    def _recall(self, trial: Trial) -> None:
        if not (verdict := verdicts.read(self._repo, self._key(trial))):
            return
        if not verdict.failures:
            self._tally.recall(trial, [True])
            return
        self.failed[trial] = TestRun(verdict.status, verdict.failure, verdict.output)
        if verdict.is_of_a_dry_run and not self._is_dry_run:
            self._tally.recall(trial, [False] * verdict.failures)
        else:
            self._tally.doubt(trial)

    def _key(self, trial: Trial) -> str:
        config = self._repo.config
        set_up = (config.deps, config.setup, config.include, config.link, config.sparse, config.env)
        facts = ascii((*trial, self.command, self._scratch.timeout, set_up, config.submodules))
        return hashlib.sha256(facts.encode()).hexdigest()[:32]
