"""`compare`: attempts side by side. Apart from a test that is asked for, it leaves them alone."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal, NamedTuple

from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.changes.test_files import TestFiles
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git import trees
from git_agent_wt.landing.cross import CrossResult
from git_agent_wt.runs import log_file, testing
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import TestResult
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, report
from git_agent_wt.verbs.running import CompareRequest
from git_agent_wt.workspace.supervisor import Launch
from git_agent_wt.worktrees import select, versions
from git_agent_wt.worktrees.select import Selection

_MOST_AT_ONCE = 8


@dataclass(frozen=True)
class Attempt:
    name: str
    outcome: Literal["preserved", "auto-cleaned", "running"]
    state: report.State
    exit_code: int | None
    seconds: float | None
    files: int | None = None
    insertions: int | None = None
    deletions: int | None = None
    test: Literal["passed", "failed"] | None = None
    conflicts: tuple[str, ...] | None = None
    """Paths that conflict with the target."""
    overlaps: tuple[str, ...] = ()
    """The other attempts that touch any of the same files."""
    trash_id: str | None = None
    error: str | None = None
    """Why its changes could not be determined."""
    agent: report.Agent | None = None
    tests: report.TestLines = report.TestLines()
    attention: report.Attention | None = None
    """None once it has been removed, unless its agent waits for an answer."""
    why: str | None = None
    fix_rounds: int = 0


class _WantedTest(NamedTuple):
    """The test to compare by. The command is empty if there is none."""

    command: str
    was_given: bool
    """Whether the caller named the test, which then runs even where it has a valid result."""


class _Measured(NamedTuple):
    attempt: Attempt
    paths: frozenset[str] = frozenset()


def choose(repo: Repo, request: CompareRequest) -> list[Worktree]:
    """The attempts to compare. With no names or group: the caller's latest group, else all."""
    selection = Selection(request.names, request.group, request.everything)
    if not request.names and request.group is None and not request.everything:
        group = _latest_group(repo)
        selection = Selection(group=group, everything=group is None)
    return select.several(repo, selection, with_removed=True)


def compare(
    repo: Repo, among: Sequence[Worktree], test: str | None = None, default_test: bool = True
) -> list[Attempt]:
    """Measures each attempt. `test` always runs; `agentwt.test` only where it has no valid result."""
    testing.check_command(test)
    if among:
        repo.require_writable()
    default = repo.config.test if default_test else ""
    wanted = _WantedTest(test or default, was_given=bool(test))
    with (
        repo.reporter.progress("testing" if wanted.command else "comparing"),
        ThreadPoolExecutor(_MOST_AT_ONCE) as threads,
    ):
        measured = list(threads.map(lambda each: _measure(each, wanted), among))
    return [replace(each.attempt, overlaps=_overlaps(each, measured)) for each in measured]


def with_own_results(attempts: Sequence[Attempt], result: CrossResult) -> list[Attempt]:
    """The attempts, each with how its own tests went in the cross runs, if it was in them."""
    return [replace(each, test=result.own(each.name) or each.test) for each in attempts]


def require_measured(attempts: Sequence[Attempt]) -> None:
    """Raises if the changes of any attempt could not be determined."""
    if failed := [attempt for attempt in attempts if attempt.error]:
        reasons = "; ".join(f"'{attempt.name}': {attempt.error}" for attempt in failed)
        raise AgentwtError("git-failed", f"cannot tell the changes of {reasons}")


def group_of_rivals(repo: Repo, among: Sequence[Worktree]) -> str | None:
    """The worktrees' one group, if all its members are attempts at one task, so that only one is wanted."""
    groups = {each.record.group for each in among}
    if len(groups) != 1 or not (group := groups.pop()):
        return None
    members = [each for each in Worktree.load_all(repo) if each.record.group == group]
    are_rivals = all(one.is_rival_of(other) for one, other in combinations(members, 2))
    return group if are_rivals else None


def _latest_group(repo: Repo) -> str | None:
    """The group of the worktree that the caller is in, or else the newest that targets its branch."""
    worktrees = [each for each in Worktree.load_all(repo) if not each.record.intent]
    for worktree in worktrees:
        if worktree.folder == repo.caller:
            return worktree.record.group
    for worktree in reversed(worktrees):
        if worktree.record.group and worktree.target == repo.branch:
            return worktree.record.group
    return None


def _overlaps(one: _Measured, among: Sequence[_Measured]) -> tuple[str, ...]:
    others = (other for other in among if other is not one)
    return tuple(other.attempt.name for other in others if other.paths & one.paths)


def _measure(worktree: Worktree, test: _WantedTest) -> _Measured:
    attempt = _from_record(worktree)
    if worktree.is_planned:
        listed = describe.describe(worktree)
        return _Measured(replace(attempt, files=0, attention=listed.attention, why=listed.why))
    try:
        with worktree.repo.only_looking() as view:
            seen = Worktree(view, worktree.record)
            if attempt.state == "removed":
                return _Measured(_measure_removed(seen, attempt, test))
            return _measure_live(worktree, seen, attempt, test)
    except (AgentwtError, OSError) as error:
        return _Measured(replace(attempt, error=explain(error).message))


def _from_record(worktree: Worktree) -> Attempt:
    run = worktree.run
    attempt = Attempt(worktree.name, "auto-cleaned", "removed", run.exit_code, run.seconds)
    rounds = worktree.last_turn.fix_rounds
    attempt = replace(attempt, agent=describe.agent_of(worktree), fix_rounds=rounds)
    if why := worktree.record.waits_because:
        return replace(attempt, attention="waiting", why=why)
    if worktree.removal or worktree.record.intent == "removing":
        return replace(attempt, trash_id=worktree.restorable_as)
    state = describe.state_of(worktree)
    return replace(attempt, state=state, outcome="running" if state == "running" else "preserved")


def _measure_live(
    worktree: Worktree, seen: Worktree, attempt: Attempt, test: _WantedTest
) -> _Measured:
    changes = versions.read(seen, where=f"of '{worktree.name}'")
    size = trees.size(changes.git, changes.start, changes.tree)
    attempt = _with_test_lines(attempt, changes, test)
    result = _stored_result(worktree, test)
    if result and changes.tree not in result.trees:
        result = None
    if attempt.state != "running" and _must_run(test, result):
        result = _run_test(worktree, test.command)
    listed = describe.describe(worktree)
    attempt = replace(attempt, attention=listed.attention, why=listed.why)
    attempt = replace(attempt, conflicts=listed.target_conflicts)
    return _Measured(_sized(attempt, size, result), frozenset(size.paths))


def _measure_removed(worktree: Worktree, attempt: Attempt, test: _WantedTest) -> Attempt:
    result = _stored_result(worktree, test)
    was_cleaned_up = not worktree.removal or worktree.removal.is_a_verdict
    if was_cleaned_up and describe.removed(worktree).changes == report.Changes(0, 0):
        return _sized(attempt, trees.Size([], 0, 0), result)
    if worktree.restorable_as:
        changes = versions.read(worktree)
        attempt = _with_test_lines(attempt, changes, test)
        return _sized(attempt, trees.size(changes.git, changes.start, changes.tree), result)
    return attempt


def _with_test_lines(attempt: Attempt, changes: OwnChanges, test: _WantedTest) -> Attempt:
    test_files = TestFiles(changes.worktree.repo.config, test.command or None)
    lines = test_files.lines(changes.git, changes.start, changes.tree)
    return replace(attempt, tests=report.TestLines(*lines))


def _stored_result(worktree: Worktree, test: _WantedTest) -> TestResult | None:
    """The worktree's latest test result, unless the caller asks about another test."""
    result = worktree.test
    if result and test.was_given and result.command != test.command:
        return None
    return result


def _must_run(test: _WantedTest, stored: TestResult | None) -> bool:
    if not test.command:
        return False
    return test.was_given or not stored or stored.command != test.command


def _sized(attempt: Attempt, size: trees.Size, test: TestResult | None) -> Attempt:
    attempt = replace(
        attempt, files=len(size.paths), insertions=size.insertions, deletions=size.deletions
    )
    if test:
        attempt = replace(attempt, test="passed" if test.passed else "failed")
    return attempt


def _run_test(worktree: Worktree, command: str) -> TestResult | None:
    """Runs the test into the log, and stores its result. None if it was interrupted."""
    with log_file.appending(worktree) as log:
        os.write(log, os.fsencode(f"testing: {command}\n"))
        ended, result = testing.run_test(worktree, command, Launch((), stdout=log, stderr=log))
    if ended.interrupted:
        return None
    worktree.note_test(result)
    return result
