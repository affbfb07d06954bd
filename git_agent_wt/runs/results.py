"""The result of a run that someone else supervises."""

from __future__ import annotations

from dataclasses import replace

from git_agent_wt.guard import leases
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.status.report import Changes
from git_agent_wt.trash import store
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Found


def result_of(worktree: Worktree) -> RunResult:
    """How the worktree's latest run stands now."""
    is_busy = leases.is_busy(worktree)
    found = select.again(worktree)
    record = found.worktree.record
    warnings = tuple(record.warnings or ())
    is_leaving = found.removed or record.intent == "removing"
    if found.entry or (is_leaving and not is_busy):
        return _of_removed(found, warnings)
    described = describe.describe(found.worktree)
    if is_busy:
        return RunResult(described, "running", None, None, warnings)
    return RunResult(described, "preserved", record.exit_code, None, warnings, record.ending)


def _of_removed(found: Found, warnings: tuple[str, ...]) -> RunResult:
    record = found.worktree.record
    described = describe.removed(found.worktree)
    result = RunResult(described, "auto-cleaned", record.exit_code, None, warnings, record.ending)
    if found.left_nothing:
        return replace(result, worktree=replace(described, changes=Changes(0, 0)))
    if found.entry and not store.is_empty(found.entry):
        result = replace(result, trash_id=found.entry.id)
    if found.entry and found.entry.reason not in store.VERDICTS:
        # The run preserved it, and someone has removed it since.
        result = replace(result, outcome="preserved")
    return result
