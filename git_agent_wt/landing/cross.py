"""`compare --cross`: runs the attempts' tests on one another, in `land`'s scratch worktree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.changes.test_files import TestFiles
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.landing import choice, holds, queue, scratch
from git_agent_wt.landing.choice import BASE, Entrant, Winner
from git_agent_wt.landing.verdicts import Trial, Verdicts
from git_agent_wt.runs import testing
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.wording import Hint, count, some
from git_agent_wt.worktrees import versions

_MOST_ATTEMPTS = 8

Result = Literal["passed", "failed"]
Table = dict[str, dict[str, Result]]


@dataclass(frozen=True)
class CrossResult:
    cross: Table
    """By whose tests, and then by whose code. A run that could not change the answer is absent."""
    recommended: str | None
    why: str
    remarks: tuple[str, ...] = ()
    test_runs: int = 0

    def own(self, name: str) -> Result | None:
        """How an attempt did as it is. One with no tests of its own has those of the base."""
        return self.cross.get(name, self.cross.get(BASE, {})).get(name)


class _Field(NamedTuple):
    """The commit that the attempts are tried on, and the tree of each and of the base."""

    base: str
    trees: dict[str, str]


def cross_test(repo: Repo, among: Sequence[Worktree], test: str | None) -> CrossResult:
    """Tries the attempts that are live, at rest and have changes. It changes none of them."""
    command = testing.required(repo, test, "--cross needs a test: give --test CMD")
    repo.require_writable()
    attempts = _read(repo, among)
    if not attempts:
        return CrossResult({}, None, "no finished attempt has changes")
    field = _field(repo.git, attempts)
    with queue.turn_to_test(repo), scratch.opened(repo, command) as place:
        verdicts = Verdicts(repo, command, place, is_dry_run=True)
        runs = _Runs(repo.git, field, TestFiles(repo.config, command), verdicts)
        entrants = [runs.entrant(name) for name in attempts]
        most = len({runs.trial(*pair) for pair in choice.possible_runs(entrants)})
        repo.reporter.tell(
            "note", f"this takes at most {count(most, 'test run')}, and more to confirm a failure"
        )
        chosen = choice.choose(entrants, runs.passes)
        if not runs.are_trusted():
            _require_a_test_that_ran(verdicts)
            chosen = Winner(None, "nothing passes the test now, so no attempt is blamed", ())
    flakes = ("the test is flaky: it failed, and then passed twice",) if verdicts.flaky else ()
    return CrossResult(runs.table, chosen.name, chosen.why, chosen.remarks + flakes, verdicts.runs)


def _read(repo: Repo, among: Sequence[Worktree]) -> dict[str, OwnChanges]:
    attempts = {}
    for worktree in among:
        name = worktree.name
        if worktree.removal:
            continue
        if (state := describe.state_of(worktree)) in ("running", "missing"):
            repo.reporter.tell("warning", f"'{name}' is {state}, so it is left out of the runs")
            continue
        changes = versions.read(worktree, where=f"of the runs of '{name}'")
        if changes.tree != trees.tree_of(repo.git, changes.start):
            scratch.supply_submodules(worktree, changes.tree)
            attempts[name] = changes
    if len(attempts) > _MOST_ATTEMPTS:
        message = f"--cross takes at most {_MOST_ATTEMPTS} attempts, not {len(attempts)}"
        raise AgentwtError("usage", message, "name those that are worth the test runs")
    if BASE in attempts:
        hint = Hint("rename it", "rename", [BASE, "NAME"])
        raise AgentwtError("usage", f"--cross keeps the name '{BASE}' for the base", hint)
    return attempts


def _field(git: Git, attempts: dict[str, OwnChanges]) -> _Field:
    """On their target, as `land` would test them; or else on the start that they share.

    Carried work never lands, yet the attempts may need it. So with that, the start comes first.
    """
    has_carried = any(each.worktree.record.carried for each in attempts.values())
    ways = (_on_start, _on_target) if has_carried else (_on_target, _on_start)
    for way in ways:
        if field := way(git, attempts):
            return field
    message = f"{some(list(attempts))} have no start in common, and no target that all merge into"
    raise AgentwtError("usage", message, "sync those that conflict, or name fewer")


def _on_target(git: Git, attempts: dict[str, OwnChanges]) -> _Field | None:
    target, *others = {each.target for each in attempts.values()}
    if others or not target:
        return None
    merged = {name: each.onto(target) for name, each in attempts.items()}
    if any(each.conflicts for each in merged.values()):
        return None
    theirs = {name: each.tree for name, each in merged.items()}
    return _Field(target, {BASE: trees.tree_of(git, target), **theirs})


def _on_start(git: Git, attempts: dict[str, OwnChanges]) -> _Field | None:
    starts = {trees.tree_of(git, each.start): each.start for each in attempts.values()}
    if len(starts) > 1:
        return None
    tree, start = starts.popitem()
    return _Field(start, {BASE: tree, **{name: each.tree for name, each in attempts.items()}})


class _Runs:
    """Puts one's test files on another's code, and notes how each run went."""

    def __init__(self, git: Git, field: _Field, tests: TestFiles, verdicts: Verdicts) -> None:
        self._git = git
        self._field = field
        self._tests = tests
        self._verdicts = verdicts
        self._trials: dict[tuple[str, str], Trial] = {}
        self.table: Table = {}

    def entrant(self, name: str) -> Entrant:
        git, base, own = self._git, self._field.trees[BASE], self._field.trees[name]
        has_tests = bool(self._tests.changed(git, base, own))
        edits_tests = self._tests.judging(git, base, own) != own
        held = holds.against_tests(git, base, own, self._verdicts.command)
        return Entrant(name, has_tests, edits_tests, held)

    def trial(self, tests_of: str, code_of: str) -> Trial:
        """One's code with another's test files, and none of its own, which could bend the run."""
        if (tests_of, code_of) not in self._trials:
            code = self._field.trees[code_of]
            mixed = self._tests.of_another(self._git, self._field.trees[tests_of], code)
            self._trials[tests_of, code_of] = Trial(mixed, has_others_tests=mixed != code)
        return self._trials[tests_of, code_of]

    def passes(self, tests_of: str, code_of: str) -> bool:
        """New tests are expected to fail on the base, so only a failure on an attempt is confirmed."""
        trial, label = self.trial(tests_of, code_of), _label(tests_of, code_of)
        passed = self._verdicts.passes(trial, self._field.base, label, confirmed=code_of != BASE)
        self.table.setdefault(tests_of, {})[code_of] = "passed" if passed else "failed"
        return passed

    def are_trusted(self) -> bool:
        """Whether something has passed since each attempt's failure, if need be in one more run."""
        runs = {
            (tests, code): each for tests, row in self.table.items() for code, each in row.items()
        }
        failed = [pair for pair in runs if runs[pair] == "failed" and pair[1] != BASE]
        if all(self._verdicts.has_passed_since(self.trial(*pair)) for pair in failed):
            return True
        witness = next((pair for pair in runs if runs[pair] == "passed"), (BASE, BASE))
        return self._verdicts.passes_again(self.trial(*witness), self._field.base, _label(*witness))


def _label(tests_of: str, code_of: str) -> str:
    return f"the tests of {tests_of} on {code_of}"


def _require_a_test_that_ran(verdicts: Verdicts) -> None:
    """Raises if no run got as far as testing, since the attempts are then not to blame."""
    runs = list(verdicts.failed.values())
    if runs and all(run.could_not_start or run.status is None for run in runs):
        raise verdicts.cannot_start(runs[0])
