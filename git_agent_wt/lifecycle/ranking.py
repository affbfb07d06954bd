"""The order in which people see worktrees: by who needs them, with each stack kept together."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

from git_agent_wt.lifecycle.report import Attention, Worktree

ORDER: tuple[Attention, ...] = get_args(Attention)


class Ranked(NamedTuple):
    """A worktree, and how many of those shown lie below it in its stack."""

    depth: int
    worktree: Worktree


def ranked(worktrees: Sequence[Worktree]) -> list[Ranked]:
    """A stack stands where its most urgent member would. Equals stay oldest first."""
    branches = {each.branch for each in worktrees}
    unplaced = list(worktrees)

    def stack_on(below: Worktree, depth: int) -> list[Ranked]:
        unplaced.remove(below)
        above = [each for each in unplaced if each.target == below.branch]
        return [Ranked(depth, below), *_by_urgency([stack_on(each, depth + 1) for each in above])]

    stacks = [stack_on(each, 0) for each in worktrees if each.target not in branches]
    stacks += [[Ranked(0, each)] for each in unplaced]  # their targets form a circle
    return list(_by_urgency(stacks))


def _by_urgency(stacks: list[list[Ranked]]) -> Iterator[Ranked]:
    for stack in sorted(stacks, key=lambda stack: min(map(_urgency, stack))):
        yield from stack


def _urgency(member: Ranked) -> int:
    return ORDER.index(member.worktree.attention)
