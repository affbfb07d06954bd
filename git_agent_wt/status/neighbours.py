"""What worktrees mean for one another: who would conflict, and who is stacked on one that is stuck.

Only pairs that touch the same file are merged, in scratch objects, and the answers are remembered.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from pathlib import PurePosixPath

from git_agent_wt.changes import trials
from git_agent_wt.changes.trials import MergeSide
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.state import lineage, notes
from git_agent_wt.state.repository import Repo
from git_agent_wt.status import reasons, report
from git_agent_wt.status.describe import Described, Describer
from git_agent_wt.status.measuring import Mapper

_NOTE = "pairs"

_Pair = tuple[int, int]
"""Two rows."""


def related(
    repo: Repo, describer: Describer, rows: Sequence[Described], mapper: Mapper
) -> list[report.Worktree]:
    """Each worktree, with what follows from the others."""
    stacks = _stacks_below(rows)
    pairs = [pair for pair in _sharing_a_file(rows) if _may_both_land(rows, stacks, pair)]
    partners = defaultdict(list)
    for one, other in _Trials(repo, describer, rows, mapper).conflicting(pairs):
        partners[one].append(rows[other].seen.name)
        partners[other].append(rows[one].seen.name)
    found = []
    for number, row in enumerate(rows):
        seen = _on_top_of(row.seen, [rows[below].seen for below in stacks[number]])
        found.append(replace(seen, conflicts_with=tuple(sorted(partners[number]))))
    return found


def _on_top_of(seen: report.Worktree, below: Sequence[report.Worktree]) -> report.Worktree:
    """A worktree as its stack leaves it: a child is not ready while a parent cannot land."""
    stuck = [each for each in below if each.attention in reasons.NEEDS_A_PERSON]
    if seen.attention != "ready" or not stuck:
        return seen
    why = f"it is stacked on {stuck[0].name}, which cannot land"
    return replace(seen, attention=stuck[0].attention, why=why)


def _stacks_below(rows: Sequence[Described]) -> list[list[int]]:
    """For each row, the numbers of the rows that must land before it, the nearest first."""
    worktrees = [row.subject.worktree for row in rows]
    numbers = {each.id: number for number, each in enumerate(worktrees)}
    stacks = lineage.stacks_below(worktrees, worktrees)
    return [[numbers[below.id] for below in stacks[each.id]] for each in worktrees]


def _sharing_a_file(rows: Sequence[Described]) -> list[_Pair]:
    """The pairs that change the same file, or where one has a file and the other a folder."""
    touching = defaultdict(set)
    for number, row in enumerate(rows):
        if not row.seen.landed and not row.subject.worktree.record.scratch:
            for path in row.measures.paths:
                touching[path].add(number)
    groups = {frozenset(numbers) for numbers in touching.values()}
    for path, numbers in touching.items():
        folders = map(str, PurePosixPath(path).parents)
        groups |= {frozenset(numbers | touching[each]) for each in folders if each in touching}
    return sorted({pair for group in groups for pair in combinations(sorted(group), 2)})


def _may_both_land(rows: Sequence[Described], stacks: Sequence[list[int]], pair: _Pair) -> bool:
    """On one branch, and not one on top of the other."""
    one, other = pair
    if one in stacks[other] or other in stacks[one]:
        return False
    if rows[one].subject.worktree.is_rival_of(rows[other].subject.worktree):
        return False
    return len({rows[(stacks[each] or [each])[-1]].seen.target for each in pair}) == 1


class _Trials:
    """Merges pairs of worktrees, but for those that have not changed since the last time."""

    def __init__(
        self, repo: Repo, describer: Describer, rows: Sequence[Described], mapper: Mapper
    ) -> None:
        self._repo = repo
        self._describer = describer
        self._rows = rows
        self._mapper = mapper

    def conflicting(self, pairs: Sequence[_Pair]) -> list[_Pair]:
        """The pairs that are known to conflict."""
        if not pairs:
            return []
        versions = [row.measures.version for row in self._rows]
        keys = {pair: " ".join(versions[each] for each in pair) for pair in pairs}
        earlier = notes.read(self._repo, _NOTE, dict[str, bool]) or {}
        answers = {key: earlier[key] for key in keys.values() if key in earlier}
        if new := [pair for pair in pairs if keys[pair] not in answers]:
            with suppress(AgentwtError, OSError):
                answers |= {keys[pair]: conflicts for pair, conflicts in self._merge(new)}
        if answers != earlier:
            notes.write(self._repo, _NOTE, answers)
        return [pair for pair in pairs if answers.get(keys[pair])]

    def _merge(self, pairs: Sequence[_Pair]) -> Iterator[tuple[_Pair, bool]]:
        """Whether each conflicts. One that git cannot merge is left out."""
        with self._repo.git_with_scratch_objects() as scratch:
            git = scratch.with_env(GIT_ALLOW_PROTOCOL="none")  # so a partial clone fetches nothing
            sides = self._sides(git, sorted({number for pair in pairs for number in pair}))
            pairs = [pair for pair in pairs if sides.keys() >= set(pair)]
            if not pairs:
                return
            first = pairs[0][0]
            ref = self._rows[first].subject.worktree.target_ref
            with trials.with_attributes_at(self._repo, ref, sides[first].head) as as_target:
                asked = [(sides[one], sides[other]) for one, other in pairs]
                results = trials.merge_each(as_target.with_env(**git.env), asked)
        for pair, merged in zip(pairs, results, strict=True):
            if merged:
                yield pair, self._is_between_them(pair, sides, merged.conflicts)

    def _sides(self, git: Git, numbers: Sequence[int]) -> dict[int, MergeSide]:
        """Each row's files on its start. Starts with the same files, as of `--carry`, count as one."""

        def side_of(number: int) -> MergeSide | None:
            with suppress(AgentwtError, OSError):
                return self._describer.measurer.own_side(git, self._rows[number].subject)
            return None

        starts: dict[str, str] = {}
        sides = {}
        for number, side in zip(numbers, self._mapper(side_of, numbers), strict=True):
            if side:
                start = starts.setdefault(trees.tree_of(git, side.head), side.head)
                sides[number] = MergeSide(start, side.tree)
        return sides

    def _is_between_them(
        self, pair: _Pair, sides: Mapping[int, MergeSide], conflicts: Sequence[str]
    ) -> bool:
        """Whether a conflict lies in the pair's own changes, and not only in what one's start has brought."""
        one, other = pair
        if sides[one].head == sides[other].head:
            return bool(conflicts)
        shared = set(self._rows[one].measures.paths) & set(self._rows[other].measures.paths)
        return not shared.isdisjoint(conflicts)
