"""Asks git how much worktrees have changed, and how they stand to their targets.

It takes no lock, and whatever objects it needs go to a scratch folder.
"""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.uncommitted import Status
from git_agent_wt.state.repository import MAIN_LINES, Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import stored


class Measures(NamedTuple):
    """What git says of one worktree. None means that it cannot tell."""

    commits: int | None = None
    files: int | None = None
    behind: int | None = None
    landed: bool | None = None
    pushed: bool | None = None
    test: Literal["passed", "failed"] | None = None
    target_conflicts: list[str] | None = None
    is_complete: bool = True
    """False if git failed at some step, which it may not do the next time."""


class _Committed(NamedTuple):
    """What a worktree's own commits amount to."""

    span: Span
    paths: set[str]
    behind_from: str
    """A commit that lacks the same commits of the target as HEAD does."""


class Measurer:
    """Measures several worktrees, and asks git once for what can be asked of them together."""

    def __init__(self, repo: Repo, worktrees: Sequence[Worktree]) -> None:
        self._repo = repo
        self._worktrees = worktrees
        refs = [ref for worktree in worktrees for ref in self._refs_of(worktree)]
        self._tips = repo.git.ids(*refs) if refs else {}
        self._landing_places: dict[str | None, list[str]] = {}
        self._distances: dict[tuple[str, str], int] = {}
        self._straight: dict[str, _Committed] | None = None
        self._reading_straight = threading.Lock()

    def tips_of(self, worktree: Worktree) -> list[str | None]:
        """Where all the refs are that its measures depend on."""
        return [self._tips.get(ref) for ref in self._refs_of(worktree)]

    def _refs_of(self, worktree: Worktree) -> list[str]:
        config = self._repo.config
        refs = [worktree.ref, worktree.target_ref, *MAIN_LINES]
        refs += [config.upstream_of(worktree.target), *_remote_copies(worktree)]
        return [ref for ref in refs if ref]

    def measure(self, worktree: Worktree, status: Status | None, try_merging: bool) -> Measures:
        """`status` is None if its files cannot be read."""
        head = status.head if status else self._tips.get(worktree.ref)
        if not head:
            return Measures()
        target = self._tips.get(worktree.target_ref or "")
        committed = self._committed(worktree, head, target)
        abandoned = 0
        if status and not worktree.record.branch_stays and status.branch != worktree.branch:
            abandoned = self._count_abandoned(worktree, head, target)
        commits = len(committed.span.commits) + abandoned
        behind = self._distance(committed.behind_from, target) if target else None
        if not status or status.unreadable:
            return Measures(commits, behind=behind)
        files = len({*status.paths, *committed.paths})
        measures = Measures(commits, files, behind, landed=False, pushed=False)
        if not status.paths and not abandoned and _has_committed(worktree, head, committed.span):
            landed = self._has_landed(worktree, head, committed.span, is_level=behind == 0)
            measures = measures._replace(
                landed=landed,
                pushed=self._is_pushed(worktree, head),
                is_complete=landed is not None,
            )
        return _with_trials(worktree, status, measures, target if try_merging else None)

    def _committed(self, worktree: Worktree, head: str, target: str | None) -> _Committed:
        lands_whole = worktree.record.borrows_branch and target
        if head == worktree.base and not lands_whole:
            return _Committed(Span(head, []), set(), behind_from=head)
        is_on_its_branch = head == self._tips.get(worktree.ref)
        if is_on_its_branch and (straight := self._straight_lines().get(worktree.id)):
            return straight
        with self._repo.git_with_scratch_objects() as git:
            span = own_changes.span(git, worktree, head, target)
            (paths,) = trees.paths_between(git, [(span.start, head)])
        return _Committed(span, paths, behind_from=head)

    def _straight_lines(self) -> dict[str, _Committed]:
        """All the worktrees that are a plain line of commits, read in two calls for each target."""
        with self._reading_straight:
            if self._straight is None:
                self._straight = {}
                for target in {each.target_ref or "" for each in self._worktrees} & set(self._tips):
                    with suppress(AgentwtError):
                        self._straight |= self._read_straight_lines(target)
            return self._straight

    def _read_straight_lines(self, target: str) -> dict[str, _Committed]:
        git = self._repo.git
        aiming = [each for each in self._worktrees if each.target_ref == target]
        heads = [(each, self._tips[each.ref]) for each in aiming if each.ref in self._tips]
        spans = own_changes.straight_spans(git, heads, self._tips[target])
        ends = [(span.start, (span.commits or [span.start])[-1]) for span in spans.values()]
        touched = zip(spans.items(), trees.paths_between(git, ends), strict=True)
        return {key: _Committed(span, paths, span.start) for (key, span), paths in touched}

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

        with suppress(AgentwtError, OSError):
            if not span.commits:
                return head == span.start and not own_changes.dropped_commits(worktree, head)
            if worktree.target not in self._landing_places:
                self._landing_places[worktree.target] = landed.targets(worktree)
            places = set(self._landing_places[worktree.target])
            if is_level:  # so the target cannot have its work under other ids
                places.discard(self._tips[str(worktree.target_ref)])
            with self._repo.git_with_scratch_objects() as git:
                return landed.has_landed(git, worktree, head, places)
        return None

    def _is_pushed(self, worktree: Worktree, head: str) -> bool:
        tips = {self._tips[ref] for ref in _remote_copies(worktree) if ref in self._tips}
        return any(self._repo.git.is_ancestor(head, tip) for tip in tips)


def _remote_copies(worktree: Worktree) -> list[str]:
    """Where its branch would be on each remote."""
    remotes = worktree.repo.config.remotes if worktree.branch else []
    return [f"refs/remotes/{remote}/{worktree.branch}" for remote in remotes]


def _has_committed(worktree: Worktree, head: str, span: Span) -> bool:
    """Whether it has made commits. One that we did not make may have made its base."""
    return head != worktree.base or bool(span.commits)


def _with_trials(
    worktree: Worktree, status: Status, measures: Measures, target: str | None
) -> Measures:
    """Adds what takes its files as a tree: whether its test still holds, and a trial merge."""
    may_conflict = bool(measures.behind and measures.files and not measures.landed)
    if target and not may_conflict:
        measures = measures._replace(target_conflicts=[])
    test = worktree.test
    if not test and not (target and may_conflict):
        return measures
    from git_agent_wt.changes import staging
    from git_agent_wt.history import trial_merge

    with suppress(AgentwtError, OSError), worktree.repo.git_with_scratch_objects() as scratch:
        git = scratch.with_env(GIT_ALLOW_PROTOCOL="none")  # so a partial clone fetches nothing
        staged = staging.in_scratch(git, worktree, status)
        if test and staged.tree in test.trees:
            measures = measures._replace(test="passed" if test.passed else "failed")
        if target and may_conflict:
            conflicts = trial_merge.conflicts(git, worktree, staged, target)
            measures = measures._replace(target_conflicts=conflicts)
        return measures
    return measures._replace(is_complete=False)


# Remembers measures between one `list` and the next. Nothing that changes work relies on it.

_FORMAT = stored.Format(version=1)
_SCHEMA = stored.Schema(Measures)


class MeasureCache:
    """Each entry's key is a hash of all that it was measured from."""

    def __init__(self, repo: Repo) -> None:
        self._path = repo.state / "measures.json"
        self._earlier: dict[str, Measures] = {}
        self._used: dict[str, Measures] = {}
        with suppress(AgentwtError, TypeError, AttributeError):
            entries = (_FORMAT.read(self._path) or {}).get("measures", {})
            for key, fields in entries.items():
                self._earlier[key] = Measures(**_SCHEMA.check(self._path, fields))

    @staticmethod
    def key(*inputs: object) -> str:
        """The key for measures of these inputs."""
        return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]

    def get(self, key: str) -> Measures | None:
        """What was measured from the same inputs the last time."""
        return self._earlier.get(key)

    def keep(self, key: str, measures: Measures) -> None:
        """Marks an entry for `save`."""
        self._used[key] = measures

    def save(self) -> None:
        """Stores the kept entries and no others, if the repository has our folder."""
        if self._used == self._earlier or not self._path.parent.is_dir():
            return
        with suppress(OSError):
            entries = {key: measures._asdict() for key, measures in self._used.items()}
            _FORMAT.write(self._path, {"measures": entries})
