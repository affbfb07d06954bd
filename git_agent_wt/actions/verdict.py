"""What becomes of a worktree when its run has ended."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Literal

from git_agent_wt.actions import exit, session, status
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard import findings, inspection
from git_agent_wt.guard.findings import Finding
from git_agent_wt.repo import records, registry, staging
from git_agent_wt.repo.records import Ending, Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import store


@dataclass(frozen=True)
class RunResult:
    worktree: status.Worktree
    outcome: Literal["preserved", "auto-cleaned", "running"]
    exit_code: int | None
    trash_id: str | None
    """The trash entry that holds its work; None if it made nothing."""
    warnings: tuple[str, ...]
    ending: Ending | None = None
    reason: str | None = None
    """Why it was preserved, where its changes are not the reason."""
    ignored: tuple[str, ...] = ()
    """Ignored files that went to the trash with it."""

    @property
    def marker(self) -> str:
        name, branch = self.worktree.name, self.worktree.branch
        if self.outcome == "auto-cleaned":
            return "[worktree auto-cleaned]"
        return f"[worktree {self.outcome}: {name} (branch {branch})]"


def conclude(
    repo: Repo, ended: Record, reused: bool, keep_failures: bool, stays_owned: bool
) -> RunResult:
    """`ended` is the record from the run's start, with how it ended filled in."""
    with session.locked(repo, ended.name) as current:
        if not current or current.id != ended.id:  # someone forced it away meanwhile
            entry = next(
                (each for each in store.load_all(repo) if each.worktree.id == ended.id), None
            )
            return _result(repo, ended, status.removed(repo, ended), entry and entry.id)
        caller = inspection.Caller(owner=current.owner, run=ended.run)
        seen = inspection.inspect(repo, current, caller)
        worktree = status.describe(repo, current, seen.status)
        counts = worktree.changes
        if seen.status and seen.status.branch != current.branch and "in-progress" not in seen.kinds:
            now = f"on branch {seen.status.branch}" if seen.status.branch else "detached"
            repo.reporter.tell(
                "warning", f"HEAD is {now}, not on {current.branch}; diff and merge follow HEAD"
            )
        record = current._replace(
            ending=ended.ending,
            exit_code=ended.exit_code,
            seconds=ended.seconds,
            test=ended.test or current.test,
            changes=None
            if counts.commits is None or counts.files is None
            else [counts.commits, counts.files],
            warnings=list(repo.reporter.warnings),
            used=time.time(),
        )
        changed = bool(counts.commits or counts.files or seen.kinds & findings.CHANGES)
        failed = record.ending in ("failed", "timed-out", "test-failed", "setup-failed")
        would_go = not changed or (failed and not keep_failures)
        reason = _reason_to_stay(record, reused, seen.findings, would_go)
        if (changed or reason) and registry.link_state(repo, record) == "sound":
            staging.checkpoint(repo, record, seen.status)
        if would_go and not reason:
            try:
                policy = exit.Policy(findings.CHANGES, caller)
                gone = exit.remove(repo, record, policy, "failed" if changed else "unchanged", seen)
            except (AgentwtError, OSError) as error:
                if not (left := records.load(repo, record.name)) or left.intent:
                    raise
                reason = f"it could not be removed: {explain(error)}"
            else:
                if gone.outcome == "removed":
                    trash_id = None if gone.untouched else gone.trash_id
                    return replace(
                        _result(repo, record, status.removed(repo, record), trash_id),
                        ignored=gone.ignored,
                    )
                reason = _listed(gone.findings)
        if stays_owned and record.owner:
            record = record._replace(state="active")
        else:
            record = record._replace(
                state="kept" if record.keep else "preserved", keep=False, owner=None
            )
        records.save(repo, record)
        state = status.state_of(repo, record)
        worktree = replace(worktree, state=state, exit_code=record.exit_code, owner=record.owner)
        return replace(_result(repo, record, worktree, None), reason=reason)


def _reason_to_stay(
    record: Record, reused: bool, found: list[Finding], would_go: bool
) -> str | None:
    if others := [finding for finding in found if finding.kind not in findings.CHANGES]:
        return _listed(others)
    if would_go and (reused or record.keep):
        return "it was resumed" if reused else "--keep was given"
    return None


def _listed(found: tuple[Finding, ...] | list[Finding]) -> str:
    return "; ".join(f"{finding.kind}: {finding.message}" for finding in found)


def _result(
    repo: Repo, record: Record, worktree: status.Worktree, trash_id: str | None
) -> RunResult:
    outcome: Literal["preserved", "auto-cleaned"] = (
        "auto-cleaned" if worktree.state == "removed" else "preserved"
    )
    return RunResult(
        worktree, outcome, record.exit_code, trash_id, tuple(repo.reporter.warnings), record.ending
    )
