"""Asks git how much worktrees have changed. It takes no lock and writes nothing."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import report
from git_agent_wt.lifecycle.report import Changes
from git_agent_wt.lifecycle.standing import from_record, state_of
from git_agent_wt.repo import own_changes, provided, registry, trees
from git_agent_wt.repo.own_changes import Span
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Reading, Status
from git_agent_wt.repo.worktree import Worktree


class _Committed(NamedTuple):
    """What a worktree's own commits amount to."""

    span: Span
    paths: set[str]
    behind_from: str
    """A commit that lacks the same commits of the target as HEAD does."""


class Describer:
    """Describes several worktrees, and asks git once for what can be asked of them together."""

    def __init__(self, repo: Repo, worktrees: Sequence[Worktree]) -> None:
        self._repo = repo
        targets = {each.target_ref for each in worktrees if each.target_ref}
        branches = [each.ref for each in worktrees]
        self._tips = repo.git.ids(*targets, *branches) if targets else {}
        self._landing_places: dict[str | None, list[str]] = {}
        self._distances: dict[tuple[str, str], int] = {}
        self._straight: dict[str, _Committed] = {}
        for target in targets & self._tips.keys():
            with suppress(AgentwtError):
                self._read_straight_lines(worktrees, target)

    def describe(
        self, worktree: Worktree, status: Status | None = None, thorough: bool = False
    ) -> report.Worktree:
        """`thorough` also reads the files that the index tells git not to look at."""
        status = status or _status(worktree, thorough)
        described = from_record(worktree, state_of(worktree))
        if status:
            conflicts = tuple(change.path for change in status.changes if change.conflicted)
            described = replace(described, conflicts=conflicts)
        with suppress(AgentwtError, OSError):
            return self._with_changes(described, worktree, status)
        return described

    def _with_changes(
        self, described: report.Worktree, worktree: Worktree, status: Status | None
    ) -> report.Worktree:
        head = status.head if status else self._repo.git.ids(worktree.ref).get(worktree.ref)
        if not head:
            return described
        target = self._tips.get(worktree.target_ref or "")
        committed = self._committed(worktree, head, target)
        abandoned = 0
        if status and status.branch != worktree.branch:
            abandoned = self._count_abandoned(worktree, head, target)
        commits = len(committed.span.commits) + abandoned
        behind = self._distance(committed.behind_from, target) if target else None
        if not status or status.unreadable:
            return replace(described, changes=Changes(commits, None), behind=behind)
        changes = Changes(commits, len({*status.paths, *committed.paths}))
        landed: bool | None = False
        if not status.paths and not abandoned and head != worktree.base:
            landed = self._has_landed(worktree, head, committed.span, is_level=behind == 0)
        return replace(described, changes=changes, behind=behind, landed=landed)

    def _read_straight_lines(self, worktrees: Sequence[Worktree], target: str) -> None:
        """Reads, in two calls, all the worktrees that are a plain line of commits on their base."""
        git = self._repo.git
        heads = []
        for worktree in worktrees:
            head = self._tips.get(worktree.ref, worktree.base)
            if worktree.target_ref == target and head != worktree.base:
                heads.append((worktree, head))
        if not heads:
            return
        spans = own_changes.straight_spans(git, heads, self._tips[target])
        ends = [(span.start, span.commits[-1]) for span in spans.values()]
        touched = trees.paths_between(git, ends)
        for (worktree_id, span), paths in zip(spans.items(), touched, strict=True):
            self._straight[worktree_id] = _Committed(span, paths, behind_from=span.start)

    def _committed(self, worktree: Worktree, head: str, target: str | None) -> _Committed:
        if worktree.id in self._straight and head == self._tips[worktree.ref]:
            return self._straight[worktree.id]
        if head == worktree.base:
            return _Committed(Span(head, []), set(), behind_from=head)
        with self._repo.git_with_scratch_objects() as git:
            span = own_changes.span(git, worktree, head, target)
            (paths,) = trees.paths_between(git, [(span.start, head)])
        return _Committed(span, paths, behind_from=head)

    def _count_abandoned(self, worktree: Worktree, head: str, target: str | None) -> int:
        """How many commits of its own branch HEAD has gone away from."""
        others = ("--not", head, worktree.base, target or head)
        counted = self._repo.git(
            "rev-list", "--count", "--ignore-missing", worktree.ref, *others, "--"
        )
        return int(counted.text)

    def _distance(self, commit: str, target: str) -> int:
        """How many commits the target has that this commit lacks."""
        if commit == target:
            return 0
        if (commit, target) not in self._distances:
            counted = self._repo.git("rev-list", "--count", target, f"^{commit}")
            self._distances[commit, target] = int(counted.text)
        return self._distances[commit, target]

    def _has_landed(self, worktree: Worktree, head: str, span: Span, is_level: bool) -> bool | None:
        """None if git cannot tell. `is_level` says that it lacks nothing of its target."""
        from git_agent_wt.guard import landed

        if not span.commits:
            return head == span.start
        with suppress(AgentwtError, OSError):
            if worktree.target not in self._landing_places:
                self._landing_places[worktree.target] = landed.targets(worktree)
            places = set(self._landing_places[worktree.target])
            if is_level:  # so the target cannot have its work under other ids
                places.discard(self._tips[str(worktree.target_ref)])
            with self._repo.git_with_scratch_objects() as git:
                return landed.has_landed(git, worktree, head, places)
        return None


def _status(worktree: Worktree, thorough: bool) -> Status | None:
    """What is uncommitted there, or None if that cannot be read."""
    with suppress(AgentwtError, OSError):
        if registry.link_state(worktree) in ("sound", "moved"):
            status = Reading(worktree.folder, worktree.admin, thorough).wait()
            return provided.without_provided(status, worktree.folder, worktree.admin)
    return None
