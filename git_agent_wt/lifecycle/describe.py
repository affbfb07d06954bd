"""Describes one worktree, with no more calls of git than its case needs."""

from __future__ import annotations

from dataclasses import replace

from git_agent_wt.lifecycle import report
from git_agent_wt.lifecycle.report import Changes
from git_agent_wt.lifecycle.standing import from_record
from git_agent_wt.repo.uncommitted import Status
from git_agent_wt.repo.worktree import Worktree


def removed(worktree: Worktree) -> report.Worktree:
    """A worktree that is gone, with the changes that it had when its run ended."""
    commits, files = worktree.record.changes or (None, None)
    return replace(from_record(worktree, "removed"), changes=Changes(commits, files))


def just_made(worktree: Worktree) -> report.Worktree:
    """A worktree that was made a moment ago. If it starts from its target, git need not be asked."""
    starts_at_target = worktree.base == worktree.repo.head or worktree.record.carried
    if worktree.record.forked_at or (worktree.target and not starts_at_target):
        return describe(worktree)
    return replace(
        from_record(worktree, worktree.record.state),
        changes=Changes(0, 0),
        behind=0 if worktree.target else None,
        landed=False,
        pushed=False,
        target_conflicts=() if worktree.target else None,
    )


def describe(worktree: Worktree, status: Status | None = None) -> report.Worktree:
    """All the facts of one worktree. `status` spares a call if the caller has it."""
    from git_agent_wt.lifecycle.describer import Describer

    return Describer(worktree.repo, [worktree]).describe(worktree, status, thorough=True)
