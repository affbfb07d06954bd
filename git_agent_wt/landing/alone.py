"""Tests a worktree's own files as `land` tests a merge, but with nothing merged."""

from __future__ import annotations

import os
from collections.abc import Callable

from git_agent_wt.changes import staging
from git_agent_wt.gate import ignored_sources
from git_agent_wt.git import trees
from git_agent_wt.landing import queue, scratch
from git_agent_wt.landing.outcomes import end_of
from git_agent_wt.landing.verdicts import Trial, Verdicts
from git_agent_wt.runs import log_file
from git_agent_wt.state.runs import TestResult
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import Landing


def test(
    worktree: Worktree,
    command: str,
    timeout: float | None = None,
    meanwhile: Callable[[], None] | None = None,
    may_mend_its_base: bool = True,
) -> Landing:
    """The outcome is `landed` for a pass, and `blocked` if its base fails too and is not its to mend."""
    repo, name = worktree.repo, worktree.name
    repo.reporter.tell("note", f"testing: {command}")
    with queue.turn_to_test(repo), scratch.opened(repo, command, timeout) as place:
        place.meanwhile = meanwhile
        verdicts = Verdicts(repo, command, place, is_dry_run=False)
        staged = staging.take(worktree)
        scratch.supply_submodules(worktree, staged.tree)
        trial, base = Trial(staged.tree), Trial(trees.tree_of(repo.git, worktree.base))
        passed = verdicts.passes(trial, staged.head, name, confirmed=True)
        is_to_blame = (
            passed or may_mend_its_base or verdicts.passes_again(base, worktree.base, "its base")
        )
    run = verdicts.failed.get(trial)
    timed_out = bool(run and run.timed_out and not passed)
    worktree.note_test(TestResult(command, passed, [staged.tree], timed_out))
    if not run:
        return Landing(name, "landed")
    with log_file.appending(worktree) as log:
        os.write(log, f"[{run.failure}]\n{run.output}".encode(errors="replace"))
    if passed:
        repo.reporter.tell("warning", "the test is flaky: it failed, and then passed twice")
        return Landing(name, "landed", flaky=True)
    if not is_to_blame:
        return Landing(name, "blocked", why="its base fails the test too")
    hidden = ignored_sources.remark(ignored_sources.find(worktree, staged.status))
    why = "; ".join(filter(None, (run.failure, hidden)))
    return Landing(name, "failed", why=why, output=end_of(run.output))
