"""Describes worktrees in full: their records, their status, and what git measures of them."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import report, standing
from git_agent_wt.lifecycle.measuring import Measurer, Measures
from git_agent_wt.lifecycle.report import Changes
from git_agent_wt.repo import files, provided, registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Reading, Status
from git_agent_wt.repo.worktree import Worktree

if TYPE_CHECKING:
    from git_agent_wt.lifecycle.measure_cache import MeasureCache

_MOST_FILES_TO_DATE = 200


class Describer:
    """It takes no lock, and changes nothing."""

    def __init__(
        self, repo: Repo, worktrees: Sequence[Worktree], cache: MeasureCache | None = None
    ) -> None:
        self._measurer = Measurer(repo, worktrees)
        self._cache = cache

    def describe(
        self, worktree: Worktree, status: Status | None = None, thorough: bool = False
    ) -> report.Worktree:
        """`thorough` also reads the files that the index tells git not to look at."""
        status = status or status_of(worktree, thorough)
        described = standing.from_record(worktree, standing.state_of(worktree))
        measures = Measures()
        with suppress(AgentwtError, OSError):
            # A running agent's files change all the time.
            measures = self._measures(worktree, status, thorough or described.state != "running")
        unmerged = [each.path for each in status.changes if each.conflicted] if status else []
        conflicts = measures.target_conflicts
        described = replace(
            described,
            changes=Changes(measures.commits, measures.files),
            behind=measures.behind,
            landed=measures.landed,
            pushed=measures.pushed,
            test=measures.test,
            conflicts=tuple(unmerged),
            target_conflicts=None if conflicts is None else tuple(conflicts),
            activity=standing.activity_of(worktree, _last_change(worktree, status)),
        )
        return standing.with_attention(worktree, described, is_readable=bool(status))

    def _measures(self, worktree: Worktree, status: Status | None, try_merging: bool) -> Measures:
        if not self._cache or not status:
            return self._measurer.measure(worktree, status, try_merging)
        key = self._cache.key(
            worktree.record._replace(used=0, agent=None),
            self._measurer.tips_of(worktree),
            status._replace(ignored=[]),
            [files.signature(f"{worktree.folder}/{path}") for path in status.paths],
            files.signature(worktree.admin / "MERGE_HEAD"),
            try_merging,
        )
        measures = self._cache.get(key) or self._measurer.measure(worktree, status, try_merging)
        if measures.is_complete:
            self._cache.keep(key, measures)
        return measures


def status_of(worktree: Worktree, thorough: bool) -> Status | None:
    """What is uncommitted there, or None if that cannot be read."""
    with suppress(AgentwtError, OSError):
        if registry.link_state(worktree) in ("sound", "moved"):
            status = Reading(worktree.folder, worktree.admin, thorough).wait()
            return provided.without_provided(status, worktree.folder, worktree.admin)
    return None


def _last_change(worktree: Worktree, status: Status | None) -> float:
    """When HEAD last moved, or an uncommitted file was written."""
    paths = status.paths[:_MOST_FILES_TO_DATE] if status else []
    latest = 0.0
    for place in (f"{worktree.admin}/logs/HEAD", *(f"{worktree.folder}/{path}" for path in paths)):
        with suppress(OSError):
            latest = max(latest, os.lstat(place).st_mtime)
    return min(latest, time.time())
