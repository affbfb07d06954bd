"""A worktree as callers see it, in JSON, over MCP and in the Python API, and the order of several."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple, get_args

State = Literal["active", "running", "kept", "preserved", "crashed", "missing", "removed"]
Attention = Literal[
    "waiting",
    "broken",
    "failed",
    "conflicts",
    "ready",
    "working",
    "setting-up",
    "pushed",
    "landed",
    "idle",
]
"""What a person should do about a worktree, the most urgent first."""
ORDER: tuple[Attention, ...] = get_args(Attention)


@dataclass(frozen=True)
class Changes:
    """How many commits and changed files are its own."""

    commits: int | None
    files: int | None


@dataclass(frozen=True)
class TestLines:
    """How many lines of tests it adds and removes."""

    added: int | None = None
    removed: int | None = None


@dataclass(frozen=True)
class Agent:
    """The latest prompt and answer. Tokens and cost are those of the whole conversation."""

    name: str
    prompt: str
    answer: str | None
    session: str | None
    tokens: int | None
    cost_usd: float | None


@dataclass(frozen=True)
class Activity:
    """When something last happened, and what a living agent has said of itself."""

    time: datetime
    state: Literal["working", "waiting"] | None
    label: str | None


@dataclass(frozen=True)
class PullRequest:
    """A pull request, as it was last fetched."""

    number: int
    url: str
    state: str
    checks: str | None
    review: str | None
    as_of: datetime


@dataclass(frozen=True)
class Removal:
    """What became of a worktree that is gone."""

    id: str
    """The id of the trash entry, which `restore`, `diff` and `logs` take."""
    reason: str
    time: datetime
    restorable: bool
    """False if it made nothing, or the trash no longer has it."""
    ending: str | None
    """How its last run ended."""


@dataclass(frozen=True)
class Paused:
    """Why a task does not go on, and when it will by itself."""

    why: str
    until: datetime | None


@dataclass(frozen=True)
class Delivery:
    """What a worktree that is gone has put on its target."""

    commit: str
    new_files: tuple[str, ...]
    flaky: bool
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class Worktree:
    """One worktree as callers see it. A fact that could not be determined is None."""

    name: str
    path: Path
    branch: str
    base: str
    target: str | None
    state: State
    owner: str | None
    group: str | None
    port: int | None
    created: datetime
    command: tuple[str, ...] | None
    exit_code: int | None
    changes: Changes
    behind: int | None
    landed: bool | None
    conflicts: tuple[str, ...] = ()
    """The files that still have a conflict in them, as after a `sync`."""
    title: str | None = None
    agent: Agent | None = None
    activity: Activity | None = None
    git_dir: Path | None = None
    common_dir: Path | None = None
    attention: Attention = "idle"
    ours: bool = True
    """False if plain git or another tool made it."""
    test: Literal["passed", "failed"] | None = None
    """The latest test's result, while the files are those that it tested."""
    target_conflicts: tuple[str, ...] | None = None
    """The paths at which a merge would stop."""
    pushed: bool | None = None
    """Whether it has commits, and a remote's branch of the same name has all its work."""
    wiped: bool = False
    """Whether its latest run lost work that the timeline holds, and it has no changes now."""
    bytes: int | None = None
    """The disk space that its folder takes, if that was asked for."""
    why: str | None = None
    """One line on what is against it."""
    conflicts_with: tuple[str, ...] = ()
    """The other worktrees that it would conflict with. Only `list` and `status` look for them."""
    tests: TestLines = TestLines()
    fix_rounds: int = 0
    """How often the tool has had its agent repair it. The next two are what that has cost."""
    fix_tokens: int | None = None
    fix_cost_usd: float | None = None
    pull_request: PullRequest | None = None
    removal: Removal | None = None
    paused: Paused | None = None
    delivery: Delivery | None = None
    listens: tuple[int, ...] = ()
    """The ports of the servers in its folder. Only `list` and `status` look for them."""
    left_running: tuple[str, ...] = ()
    """The commands that its latest run has left behind."""
    unpushed: bool | None = None
    """Whether its branch has been pushed, and it has work that the remote lacks."""


@dataclass(frozen=True)
class Landing:
    """What became of one worktree."""

    name: str
    outcome: Literal["landed", "conflicts", "failed", "held", "blocked", "skipped"]
    with_: tuple[str, ...] = ()
    """Whom it conflicts with, fails with, or waits for. In JSON, `with`."""
    why: str | None = None
    hint: str | None = None
    """The command to run next."""
    conflicts: tuple[str, ...] = ()
    output: str | None = None
    """The end of what the failed test, set-up or hook wrote."""
    fix_rounds: int = 0
    flaky: bool = False
    """The test has failed with it, and then passed twice."""


def moment(seconds: float) -> datetime:
    """A stored time as callers see it: in UTC, to the second."""
    return datetime.fromtimestamp(int(seconds), UTC)


class Ranked(NamedTuple):
    """A worktree, and how many of those shown lie below it in its stack."""

    depth: int
    worktree: Worktree


def ranked(worktrees: Sequence[Worktree]) -> list[Ranked]:
    """The worktrees by urgency. A stack stands where its most urgent member would. Equals stay oldest first."""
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
