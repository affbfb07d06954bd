"""What `land` says of each worktree, and what it notes for `list` and `logs`."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from git_agent_wt.changes import staging
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.gate import bent_tests, ignored_sources
from git_agent_wt.guard import servers
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.history.branches import NoRoom
from git_agent_wt.history.twins import Clash
from git_agent_wt.landing import checks, explain
from git_agent_wt.landing.holds import Held
from git_agent_wt.landing.plan import CommitsConflict
from git_agent_wt.landing.publish import MergeResult
from git_agent_wt.landing.search import Decision, Stack, Stayed
from git_agent_wt.landing.stacking import Stacks
from git_agent_wt.runs import log_file
from git_agent_wt.state import admins
from git_agent_wt.state.records import LandingFailure
from git_agent_wt.state.runs import TestResult
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing
from git_agent_wt.wording import our_command, some
from git_agent_wt.worktrees.exits import ExitResult

_CLAIMS = {"running", "owned"}
_SHOWN_LINES = 20
_SHOWN_CHARACTERS = 4000


@dataclass(frozen=True)
class LandResult:
    """What one `land` did."""

    landings: tuple[Landing, ...]
    target: str | None
    commit: str | None = None
    """The target's new tip; None if it has not moved."""
    operation: str | None = None
    """What `undo` takes; None if nothing was changed."""
    test_runs: int = 0
    flaky: bool = False
    """Two runs of one tree have disagreed."""
    target_fails: bool = False
    """The test fails on the target itself, so nobody was judged."""
    results: tuple[ExitResult, ...] = ()
    """What became of the folders of those that landed, and of any discarded attempts."""
    warnings: tuple[str, ...] = ()
    operations: tuple[str, ...] = ()
    """With repairs there may be several, the earliest first. `operation` is the last."""

    @property
    def stayed(self) -> list[Landing]:
        """The worktrees that were to land, and did not."""
        return [each for each in self.landings if each.outcome not in ("landed", "skipped")]


@dataclass
class Outcomes:
    """What came of a pass of `Lander` that nothing disturbed, and how `land` words that."""

    worktrees: Sequence[Worktree]
    stacks: Stacks
    doubted: Mapping[str, LandingFailure]
    decision: Decision
    merges: list[MergeResult]
    errors: dict[str, AgentwtError]
    """Why a worktree's work could not be read or committed, or has no room."""
    options: Sequence[str]
    """What a hint must repeat of the call."""
    _logs: dict[str, tuple[Worktree, str]] = field(default_factory=dict)
    """What was found against each worktree in this call."""

    def conclude(self) -> LandResult:
        """Notes the outcomes, and gives the result of the call, but for what only the caller knows."""
        landings = {each.name: self._of(each) for each in self.worktrees}
        self._note(landings)
        operation = self.merges[0].operation if self.merges else None
        return LandResult(
            tuple(landings.values()),
            self.stacks.target.name,
            commit=_new_tip(self.merges),
            operation=operation,
            operations=(operation,) if operation else (),
            target_fails=self.decision.target_fails,
            results=tuple(result for merge in self.merges for result in merge.results),
        )

    def _of(self, worktree: Worktree) -> Landing:
        name, decision = worktree.name, self.decision
        if name in self.errors:
            return self._of_error(worktree, self.errors[name], ())
        if name in decision.landed:
            return self._of_landed(worktree, decision.landed)
        if earlier := self.doubted.get(name):
            hint = self._accepting(name) if earlier.outcome == "held" else self._hint(worktree)
            return Landing(name, earlier.outcome, tuple(earlier.partners), earlier.why, hint)
        if name in decision.stayed:
            return self._of_stayed(worktree, decision.stayed[name])
        why = "; ".join([f"{self.stacks.target.name} itself fails", *self._servers_in_the_way])
        output = self._target_output() if decision.target_fails else None
        return Landing(name, "blocked", why=why, output=output)

    @cached_property
    def _servers_in_the_way(self) -> list[str]:
        """A test that finds its port taken fails on any tree."""
        checkouts = [each.path for each in admins.checkouts(self.stacks.target.repo)]
        named = (
            set(re.findall(r"\d+", self._target_output() or ""))
            if self.decision.target_fails
            else set()
        )
        listening = [
            (
                str(port) not in named,
                f"a process in {folder} listens on port {port}: {each.row.command[:60]}",
            )
            for folder, inside in servers.residents(checkouts).items()
            for each in inside
            for port in each.ports
        ]
        return [words for _, words in sorted(listening)[:2]]

    def _note(self, landings: Mapping[str, Landing]) -> None:
        """Stores what is now known against each worktree, and forgets what no longer is."""
        decision, command = self.decision, self.stacks.command
        tip = _new_tip(self.merges) or self.stacks.target.tip
        for name, (worktree, text) in self._logs.items():
            _add_to_log(worktree, text)
            if name not in self.stacks.works:
                _note_unfit(worktree, landings[name], command)
        is_tested = command and not self.stacks.adds_nothing(decision.landed)
        for name, work in self.stacks.works.items():
            landing = landings[name]
            tree = work.staged.tree
            if landing.outcome in ("failed", "held"):
                why = str(landing.why)
                failure = LandingFailure(
                    landing.outcome, why, list(landing.with_), tree, tip, command
                )
                work.worktree.note_landing_failure(failure)
            elif name in decision.landed and is_tested and work.worktree.reloaded():
                work.worktree.note_pass_on_target(TestResult(command, passed=True, trees=[tree]))

    def _of_landed(self, worktree: Worktree, landed: Stack) -> Landing:
        name = worktree.name
        plan = self.stacks.plans(landed)[landed.index(name)]
        if plan.shape == "nothing":
            why = f"it has no changes that {self.stacks.target.name} lacks"
            return Landing(name, "landed", why=why)
        flake = self.stacks.flakes().get(name)
        why = "; ".join(explain.remarks(plan.work, bool(flake)))
        if flake:
            self._logs[name] = (worktree, f"[land: {why}]\n{flake.output}")
        return Landing(name, "landed", why=why or None, flaky=bool(flake))

    def _of_stayed(self, worktree: Worktree, stayed: Stayed) -> Landing:
        name = worktree.name
        partners = (stayed.partner,) if stayed.partner else ()
        if stayed.outcome == "blocked":
            hint = our_command("land", stayed.partner, name, *self.options)
            return Landing(name, "blocked", partners, f"it is stacked on {stayed.partner}", hint)
        if stayed.outcome == "conflicts":
            error = self.stacks.errors[stayed.stack]
            return self._of_error(worktree, error, self.stacks.in_conflict_with(stayed.stack))
        run = self.stacks.failure(self.stacks.tree(stayed.stack), stayed.tests)
        if stayed.outcome == "held" and (bent := self.stacks.bent_by(stayed.stack)):
            why = bent_tests.describe(self.stacks.target.git, bent, run.output)
            heading = f"[land: {why}. With the tests of {self.stacks.target.name}:]"
            self._logs[name] = (worktree, f"{heading}\n{run.output}")
            return Landing(name, "held", (), why, self._accepting(name, "--accept-tests"))
        hidden = ignored_sources.remark(self.stacks.works[name].ignored_sources)
        failure = f"with {stayed.partner or self.stacks.target.name}, {run.failure}"
        why = "; ".join(filter(None, (failure, hidden)))
        self._logs[name] = (worktree, f"[land: {why}]\n{run.output}")
        return Landing(
            name, "failed", partners, why, self._hint(worktree), output=end_of(run.output)
        )

    def _of_error(self, worktree: Worktree, error: AgentwtError, others: Sequence[str]) -> Landing:
        name = worktree.name
        first, _, rest = error.message.partition("\n")
        why = first.removeprefix(f"worktree '{name}' was not landed: ")
        why = why.removeprefix(f"worktree '{name}' was not merged: ").removesuffix(":")
        if isinstance(error, Held) or error.code == "large-file":
            self._logs[name] = (worktree, f"[land: {why}]\n")
            flag = (
                "--accept-tests" if isinstance(error, Held) and error.is_about_tests else "--accept"
            )
            return Landing(name, "held", (), why, self._accepting(name, flag))
        if isinstance(error, NoRoom):
            why = f"{why}: {some(error.paths, 3)}; commit or move them first"
            return self._left_to_the_user(name, why, error.paths)
        if isinstance(error, Clash):
            return self._left_to_the_user(name, f"{why}; rename one of them first", error.paths)
        if isinstance(error, ConflictError):
            return self._of_conflict(worktree, error, why, others)
        if isinstance(error, RefusedError) and {each.kind for each in error.findings} <= _CLAIMS:
            return Landing(name, "skipped", why=why)
        self._logs[name] = (worktree, "\n".join([f"[land: {why}]", rest, *error.hints, ""]))
        return Landing(name, "failed", (), why, our_command("logs", name), output=end_of(rest))

    def _of_conflict(
        self, worktree: Worktree, error: ConflictError, why: str, others: Sequence[str]
    ) -> Landing:
        name = worktree.name
        work = self.stacks.works.get(name)
        if work and (carried := explain.only_carried(work, self.stacks.target, error.paths)):
            why = f"it builds on your uncommitted work in {some(carried, 3)}; commit that first"
            return self._left_to_the_user(name, why, error.paths)
        hint = explain.sync_hint("", worktree, self.stacks.target.name).command
        if isinstance(error, CommitsConflict):
            hint = our_command("land", name, "--squash", *self.options)
        elif name not in self.stacks.works:  # the conflict is in its files already
            hint = our_command("switch", name)
        elif worktree.conversation:
            hint = our_command("land", name, "--fix", *self.options)
        if others and not isinstance(error, CommitsConflict):
            why = f"it conflicts with {some(others, 3)}"
        why = f"{why}, in {some(error.paths, 3)}"
        if isinstance(error, checks.MarkersLeft):
            why = f"{why}; {checks.MEANT_MARKERS}"
        return Landing(name, "conflicts", tuple(others), why, hint, conflicts=error.paths)

    def _left_to_the_user(self, name: str, why: str, paths: Sequence[str]) -> Landing:
        """Neither a sync nor its agent can help, so it gets no repair."""
        hint = our_command("land", name, *self.options)
        return Landing(name, "blocked", why=why, hint=hint, conflicts=tuple(paths))

    def _target_output(self) -> str | None:
        return end_of(self.stacks.failure(self.stacks.tree(())).output)

    def _accepting(self, name: str, flag: str = "--accept") -> str:
        return our_command("land", name, flag, *self.options)

    def _hint(self, worktree: Worktree) -> str:
        if worktree.conversation:
            return our_command("land", worktree.name, "--fix", *self.options)
        return our_command("logs", worktree.name)


def _note_unfit(worktree: Worktree, landing: Landing, command: str) -> None:
    """Notes why work could not be taken. Its tree may not show that, so every `land` tries again."""
    with suppress(AgentwtError, OSError), worktree.repo.git_with_scratch_objects() as git:
        tree = staging.in_scratch(git, worktree).tree
        outcome: Literal["failed", "held"] = "held" if landing.outcome == "held" else "failed"
        worktree.note_landing_failure(
            LandingFailure(outcome, str(landing.why), [], tree, "", command)
        )


def _new_tip(merges: Sequence[MergeResult]) -> str | None:
    return next((merge.commit for merge in reversed(merges) if merge.commit), None)


def end_of(output: str) -> str | None:
    """As much of a run's output as is shown unasked."""
    lines = output[-_SHOWN_CHARACTERS:].rstrip().split("\n")
    return "\n".join(lines[-_SHOWN_LINES:]) or None


def _add_to_log(worktree: Worktree, text: str) -> None:
    with log_file.appending(worktree) as log:
        os.write(log, text.encode(errors="replace"))
