"""The test's verdicts on trees, each run in a scratch worktree, and remembered for a day.

A verdict holds for one tree, command, time limit and set-up. A pass is always remembered. A failure
may be the machine's, so only that of a dry run is, and only for the `land` that follows.
"""

from __future__ import annotations

import hashlib
from contextlib import nullcontext

from git_agent_wt.errors import AgentwtError
from git_agent_wt.landing.scratch import Scratch, TestRun
from git_agent_wt.landing.search import Tally
from git_agent_wt.state import verdicts
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.verdicts import Verdict


class Verdicts:
    """What one call knows of the test."""

    def __init__(self, repo: Repo, command: str, scratch: Scratch, is_dry_run: bool) -> None:
        self.command = command
        self.runs = 0
        self.one_run_decides = False
        """As for `merge --test`: no failure is doubted, and no other call's verdict counts."""
        self.latest: dict[str, TestRun] = {}
        """By tree."""
        self._repo = repo
        self._scratch = scratch
        self._is_dry_run = is_dry_run
        self._tally = Tally(self._run)
        self._parent = ""
        self._label = ""

    @property
    def is_flaky(self) -> bool:
        """Whether two runs of one tree have disagreed."""
        return self._tally.is_flaky

    def passes(self, tree: str, parent: str, label: str, confirmed: bool = False) -> bool:
        """Tests the tree if need be, as a commit on `parent`. `label` tells people what it is."""
        if not self.one_run_decides:
            self._recall(tree)
        self._parent = parent
        self._label = label
        return self._tally.passes(tree, confirmed and not self.one_run_decides)

    def cannot_start(self, run: TestRun) -> AgentwtError:
        """The error for a test command that no worktree is to blame for."""
        said = run.output.strip().rpartition("\n")[2] or run.failure
        message = f"the test cannot start: {self.command}\n{said}"
        return AgentwtError("cannot-start", message, "check --test, or agentwt.test")

    def _run(self, tree: str) -> bool:
        self.runs += 1
        reporter = self._repo.reporter
        step = reporter.progress(f"test run {self.runs}: {self._label}")
        if self.one_run_decides:  # its output is shown, which a ticking line would garble
            reporter.tell("note", f"testing the merged result: {self.command}")
        with nullcontext() if self.one_run_decides else step:
            run = self._scratch.run(tree, self._parent)
        self.latest[tree] = run
        if run.passed:
            verdicts.remember(self._repo, self._key(tree), Verdict(0, 0, "", ""))
        elif self._is_dry_run:
            failures = self._tally.failures[tree] + 1
            failed = Verdict(failures, run.status, run.failure, run.output)
            verdicts.remember(self._repo, self._key(tree), failed)
        return run.passed

    def _recall(self, tree: str) -> None:
        if tree in self.latest or not (verdict := verdicts.read(self._repo, self._key(tree))):
            return
        if verdict.failures and self._is_dry_run:
            return
        self.latest[tree] = TestRun(verdict.status, verdict.failure, verdict.output)
        if verdict.failures:
            self._tally.failures[tree] = verdict.failures
            verdicts.forget(self._repo, self._key(tree))
        else:
            self._tally.passed.add(tree)

    def _key(self, tree: str) -> str:
        config = self._repo.config
        set_up = (config.deps, config.setup, config.include, config.link, config.sparse)
        facts = ascii((tree, self.command, self._scratch.timeout, set_up, config.submodules))
        return hashlib.sha256(facts.encode()).hexdigest()[:32]
