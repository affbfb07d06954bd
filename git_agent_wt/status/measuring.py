"""Asks git how much worktrees have changed, and how they stand to their targets.

It takes no lock, and whatever objects it needs go to a scratch folder. `list` remembers the answers
until the next time. Nothing that changes work relies on those.
"""

from __future__ import annotations

import hashlib
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from git_agent_wt.changes import conflicts, foreign_commits, own_changes, trials
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.changes.test_files import TestFiles
from git_agent_wt.changes.trials import Footprint, MergeSide
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.uncommitted import Status
from git_agent_wt.state import notes
from git_agent_wt.state.repository import MAIN_LINES, Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, stored

if TYPE_CHECKING:
    from git_agent_wt.changes.staging import Staged

Mapper = Callable[..., Iterable[Any]]
"""`map`, or that of a pool of threads."""


class ToMeasure(NamedTuple):
    """A worktree to measure."""

    worktree: Worktree
    status: Status | None
    """None if its files cannot be read."""
    try_merging: bool


class Measures(stored.Value, frozen=True):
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
    paths: Sequence[str] = ()
    """The paths of the worktree's own changes."""
    version: str = ""
    """Changes with its own work, and not with its target."""
    conflicts: Sequence[str] = ()
    """The files that still have one in them."""
    tests_added: int | None = None
    tests_removed: int | None = None
    has_landing_failure: bool = False
    """Whether the worktree's files are still those that did not land."""
    unpushed: bool | None = None


_UNKNOWN = Measures(is_complete=False)
_NOTE = "measures"


class _Committed(NamedTuple):
    """What a worktree's own commits amount to."""

    span: Span
    footprint: Footprint
    behind_from: str
    """A commit that lacks the same commits of the target as HEAD does."""


class _Tried(NamedTuple):
    """A worktree's measures, and the side to merge into its target if they still need that."""

    measures: Measures
    side: MergeSide | None = None


class Measurer:
    """Measures several worktrees, and asks git once for what can be asked of them together."""

    def __init__(self, repo: Repo, worktrees: Sequence[Worktree], earlier: Cache | None) -> None:
        self._repo = repo
        self._worktrees = worktrees
        self._cache = earlier
        self._test_files = TestFiles(repo.config)
        refs = [ref for worktree in worktrees for ref in self._refs_of(worktree)]
        self._tips = repo.git.ids(*refs) if refs else {}
        self._landing_places: dict[str | None, list[str]] = {}
        self._distances: dict[tuple[str, str], int] = {}
        self._straight: dict[str, Span] | None = None
        self._reading_straight = threading.Lock()

    def measure(self, subjects: Sequence[ToMeasure], mapper: Mapper = map) -> list[Measures]:
        """The measures of each, from the cache where that has them."""
        if not (earlier := self._cache):
            return self._measure_anew(subjects, mapper)
        keys = [self._key_of(subject) for subject in subjects]
        new = [each for each, key in zip(subjects, keys, strict=True) if not earlier.get(key)]
        measured = iter(self._measure_anew(new, mapper))
        found = [earlier.get(key) or next(measured) for key in keys]
        for subject, key, measures in zip(subjects, keys, found, strict=True):
            if subject.status and measures.is_complete:
                earlier.keep(key, measures)
        return found

    def own_side(self, git: Git, subject: ToMeasure) -> MergeSide | None:
        """A worktree's files, on the commit that its own changes start from. None if unreadable."""
        worktree, status, _ = subject
        if not status:
            return None
        return self._own_side(git, worktree, status, _stager(git, worktree, status))

    def _own_side(
        self, git: Git, worktree: Worktree, status: Status, staged: Callable[[], Staged]
    ) -> MergeSide:
        start = self._natural_start(worktree, status)
        start = start or own_changes.live(git, worktree, staged()).start
        tree = staged().tree if status.paths else trees.tree_of(git, str(status.head))
        return MergeSide(start, tree)

    def _key_of(self, subject: ToMeasure) -> str:
        """A hash of all that its measures depend on."""
        worktree, status, try_merging = subject
        return _hash(
            worktree.record._replace(used=0, agent=None),
            [self._tips.get(ref) for ref in self._refs_of(worktree)],
            status and _version_of(worktree, status),
            (self._repo.config.test_files, self._repo.config.test),
            try_merging,
        )

    def _refs_of(self, worktree: Worktree) -> list[str]:
        config = self._repo.config
        refs = [worktree.ref, worktree.target_ref, *MAIN_LINES]
        refs += [config.upstream_of(worktree.target), *_remote_copies(worktree)]
        return [ref for ref in refs if ref]

    def _target_of(self, worktree: Worktree) -> str | None:
        return self._tips.get(worktree.target_ref or "")

    def _measure_anew(self, subjects: Sequence[ToMeasure], mapper: Mapper) -> list[Measures]:
        counted = list(mapper(self._try_to_count, subjects))
        needed = list(map(self._needs_trials, subjects, counted))
        if not any(needed):
            return counted
        with suppress(OSError), self._repo.git_with_scratch_objects() as scratch:
            git = scratch.with_env(GIT_ALLOW_PROTOCOL="none")  # so a partial clone fetches nothing
            tried = list(mapper(partial(self._try, git), subjects, counted, needed))
            return self._with_merges(git, subjects, tried)
        return [each._replace(is_complete=False) for each in counted]

    def _try_to_count(self, subject: ToMeasure) -> Measures:
        with suppress(AgentwtError, OSError):
            return self._count(*subject)
        return _UNKNOWN

    def _count(self, worktree: Worktree, status: Status | None, try_merging: bool) -> Measures:
        """All that can be said without its files as a tree."""
        head = status.head if status else self._tips.get(worktree.ref)
        if not head:
            return Measures()
        target = self._target_of(worktree)
        committed = self._committed(worktree, head, target)
        abandoned = 0
        if status and not worktree.record.branch_stays and status.branch != worktree.branch:
            abandoned = self._count_abandoned(worktree, head, target)
        commits = len(committed.span.commits) + abandoned
        behind = self._distance(committed.behind_from, target) if target else None
        if not status or status.unreadable:
            return Measures(commits, behind=behind)
        paths = sorted({*status.paths, *committed.footprint.paths})
        measures = Measures(commits, len(paths), behind, landed=False, pushed=False, paths=paths)
        measures = measures._replace(version=_version_of(worktree, status))
        if not self._touches_tests(measures):
            measures = measures._replace(tests_added=0, tests_removed=0)
        if not status.paths and not abandoned and _has_committed(worktree, head, committed.span):
            landed = self._has_landed(worktree, head, committed.span, is_level=behind == 0)
            measures = measures._replace(
                landed=landed,
                pushed=self._is_pushed(worktree, head),
                is_complete=landed is not None,
            )
        is_all_out = measures.pushed or measures.landed or not (paths or commits)
        unpushed = not is_all_out and self._was_pushed(worktree, head, committed.span)
        measures = measures._replace(unpushed=unpushed)
        may_conflict = (behind or worktree.record.carried) and paths and not measures.landed
        if target and try_merging and not may_conflict:
            return measures._replace(target_conflicts=[])
        return measures

    def _committed(self, worktree: Worktree, head: str, target: str | None) -> _Committed:
        lands_whole = worktree.record.borrows_branch and target
        if head == worktree.base and not lands_whole:
            return _Committed(Span(head, []), Footprint(), behind_from=head)
        if span := self._straight_span(worktree, head):
            return _Committed(span, Footprint.between(self._repo.git, span.start, head), span.start)
        with self._repo.git_with_scratch_objects() as git:
            span = own_changes.span(git, worktree, head, target)
            return _Committed(span, Footprint.between(git, span.start, head), behind_from=head)

    def _straight_span(self, worktree: Worktree, head: str) -> Span | None:
        """A worktree's span, if that is a plain line of commits. One call reads all of a target's."""
        if head != self._tips.get(worktree.ref):
            return None
        with self._reading_straight:
            if self._straight is None:
                self._straight = {}
                for target in {each.target_ref or "" for each in self._worktrees} & set(self._tips):
                    with suppress(AgentwtError):
                        self._straight |= self._read_straight_spans(target)
            return self._straight.get(worktree.id)

    def _read_straight_spans(self, target: str) -> dict[str, Span]:
        aiming = [each for each in self._worktrees if each.target_ref == target]
        heads = [(each, self._tips[each.ref]) for each in aiming if each.ref in self._tips]
        return own_changes.straight_spans(self._repo.git, heads, self._tips[target])

    def _count_abandoned(self, worktree: Worktree, head: str, target: str | None) -> int:
        """How many commits of the worktree's own branch HEAD has gone away from."""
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
        """Whether a worktree has landed, if git can tell. `is_level`: it lacks nothing of its target."""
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

    def _remote_tips(self, worktree: Worktree) -> set[str]:
        return {self._tips[ref] for ref in _remote_copies(worktree) if ref in self._tips}

    def _is_pushed(self, worktree: Worktree, head: str) -> bool:
        return any(self._repo.git.is_ancestor(head, tip) for tip in self._remote_tips(worktree))

    def _was_pushed(self, worktree: Worktree, head: str, span: Span) -> bool:
        """Whether a remote has some version of this work, and not just a namesake's branch."""
        git = self._repo.git
        tips = self._remote_tips(worktree)
        if not tips or worktree.record.borrows_branch:
            return bool(tips)
        once_had = foreign_commits.former_tips(git, worktree, worktree.ref)
        shared = filter(None, (git.merge_base(tip, head, *once_had) for tip in tips))
        return any(not git.is_ancestor(commit, span.start) for commit in shared)

    def _touches_tests(self, measures: Measures) -> bool:
        return any(path in self._test_files for path in measures.paths)

    def _needs_trials(self, subject: ToMeasure, measures: Measures) -> bool:
        worktree = subject.worktree
        if measures.files is None:
            return False
        has_a_verdict = worktree.test or worktree.landing_failure
        may_conflict = self._to_merge_into(subject, measures)
        return bool(has_a_verdict or may_conflict or self._needs_reading(subject, measures))

    def _needs_reading(self, subject: ToMeasure, measures: Measures) -> bool:
        """Whether the changed files must be read, because their names do not say enough."""
        worktree, status, _ = subject
        is_unmerged = status and any(change.conflicted for change in status.changes)
        if is_unmerged or _is_merging(worktree) or self._touches_tests(measures):
            return True
        return bool(conflicts.suspects(worktree.folder, measures.paths))

    def _to_merge_into(self, subject: ToMeasure, measures: Measures) -> str | None:
        """The tip of the worktree's target, if that is to be tried and may conflict."""
        is_open = subject.try_merging and measures.target_conflicts is None
        return self._target_of(subject.worktree) if is_open else None

    def _read(
        self, git: Git, subject: ToMeasure, measures: Measures, staged: Callable[[], Staged]
    ) -> Measures:
        """Adds the measures from inside the changed files: conflicts, and lines of tests."""
        worktree, status, _ = subject
        if not status or not self._needs_reading(subject, measures):
            return measures
        side = self._own_side(git, worktree, status, staged)
        start, tree = side.head, str(side.tree)
        if _is_merging(worktree):  # so its status also has all that the merge brings
            paths = [each.path for each in trees.differences(git, start, tree)]
            measures = measures._replace(paths=paths, files=len(paths))
        left = conflicts.with_new_markers(git, worktree, start, tree)
        if status.changes:
            left += conflicts.unresolved(git, worktree, staged())
        added, removed = self._test_files.lines(git, start, tree)
        return measures._replace(
            conflicts=sorted(set(left)), tests_added=added, tests_removed=removed
        )

    def _try(self, git: Git, subject: ToMeasure, measures: Measures, is_needed: bool) -> _Tried:
        """Adds the measures that may need the files as a tree: which verdicts still hold, and conflicts."""
        worktree, status, _ = subject
        if not status or not is_needed:
            return _Tried(measures)
        staged = _stager(git, worktree, status)
        with suppress(AgentwtError, OSError):
            if (test := worktree.test) and staged().tree in test.trees:
                measures = measures._replace(test="passed" if test.passed else "failed")
            if (failure := worktree.landing_failure) and staged().tree == failure.tree:
                measures = measures._replace(has_landing_failure=True)
            measures = self._read(git, subject, measures, staged)
            if not (target := self._to_merge_into(subject, measures)):
                return _Tried(measures)
            if not (start := self._natural_start(worktree, status)):
                merged = own_changes.live(git, worktree, staged()).onto(target)
                return _Tried(measures._replace(target_conflicts=merged.conflicts))
            head = str(status.head)
            theirs = Footprint.between(self._repo.git, start, target)
            committed = Footprint.between(self._repo.git, start, head)
            uncommitted = Footprint.uncommitted(worktree.folder, status)
            if not committed.meets(theirs) and not uncommitted.meets(theirs):
                return _Tried(measures._replace(target_conflicts=[]))
            may_end_a_rename = status.paths and (committed.deleted or uncommitted.deleted)
            if uncommitted.meets(theirs) or may_end_a_rename:
                return _Tried(measures, MergeSide(head, staged().tree))
            return _Tried(measures, MergeSide(head))
        return _Tried(measures._replace(is_complete=False))

    def _natural_start(self, worktree: Worktree, status: Status) -> str | None:
        """Where the worktree's changes begin, if git's own merge is sure to land just those."""
        if _is_merging(worktree):
            return None
        span = self._straight_span(worktree, str(status.head))
        return span.start if span and span.is_natural else None

    def _with_merges(
        self, git: Git, subjects: Sequence[ToMeasure], tried: Sequence[_Tried]
    ) -> list[Measures]:
        """Makes the merges that are still needed, all those into one target together."""
        found = [each.measures for each in tried]
        by_target: dict[str, dict[int, MergeSide]] = {}
        for row, (_, side) in enumerate(tried):
            if side:
                by_target.setdefault(str(subjects[row].worktree.target_ref), {})[row] = side
        for ref, sides in by_target.items():
            for row, merged in zip(sides, self._merged(git, ref, sides.values()), strict=True):
                if merged:
                    found[row] = found[row]._replace(target_conflicts=merged.conflicts)
                else:
                    found[row] = found[row]._replace(is_complete=False)
        return found

    def _merged(self, git: Git, ref: str, sides: Iterable[MergeSide]) -> list[trees.Merged | None]:
        tip = self._tips[ref]
        pairs = [(MergeSide(tip), side) for side in sides]
        with suppress(AgentwtError), trials.with_attributes_at(self._repo, ref, tip) as as_target:
            return trials.merge_each(as_target.with_env(**git.env), pairs)
        return [None for _ in pairs]


def _stager(git: Git, worktree: Worktree, status: Status) -> Callable[[], Staged]:
    """A function that stages the worktree's files when it is first called."""
    from git_agent_wt.changes import staging

    return cache(lambda: staging.in_scratch(git, worktree, status))


def _is_merging(worktree: Worktree) -> bool:
    return (worktree.admin / "MERGE_HEAD").exists()


def _version_of(worktree: Worktree, status: Status) -> str:
    return _hash(
        (worktree.id, worktree.base, worktree.target),
        status._replace(ignored=[]),
        [files.signature(f"{worktree.folder}/{path}") for path in status.paths],
        files.signature(worktree.admin / "MERGE_HEAD"),
    )


def _hash(*inputs: object) -> str:
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:24]


def _remote_copies(worktree: Worktree) -> list[str]:
    """Where the worktree's branch would be on each remote, under its own name or its upstream's."""
    config = worktree.repo.config
    remotes = config.remotes if worktree.branch else []
    upstream = config.get(f"branch.{worktree.branch}.merge") or worktree.ref
    branches = [worktree.branch]
    if upstream not in (worktree.ref, worktree.target_ref):
        branches.append(upstream.removeprefix("refs/heads/"))
    return [f"refs/remotes/{remote}/{branch}" for remote in remotes for branch in branches]


def _has_committed(worktree: Worktree, head: str, span: Span) -> bool:
    """Whether the worktree has made commits. One that we did not make may have made its base."""
    return head != worktree.base or bool(span.commits)


class Cache:
    """The measures that the last `list` found, by their keys."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._earlier = notes.read(repo, _NOTE, dict[str, Measures]) or {}
        self._used: dict[str, Measures] = {}

    def get(self, key: str) -> Measures | None:
        """What was measured from the same inputs the last time."""
        return self._earlier.get(key)

    def keep(self, key: str, measures: Measures) -> None:
        """Marks an entry for `save`."""
        self._used[key] = measures

    def save(self) -> None:
        """Stores the kept entries, and no others."""
        if self._used != self._earlier:
            notes.write(self._repo, _NOTE, self._used)
