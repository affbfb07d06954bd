"""What the MCP tools return. No postponed annotations here: the SDK builds its schemas from them."""

from dataclasses import dataclass
from typing import Any, Literal

from git_agent_wt.actions import compare, timeline, undo
from git_agent_wt.status import report


@dataclass
class Entered:
    """In Qwen Code's own spelling, so that prompts carry over."""

    worktreePath: str
    worktreeBranch: str
    message: str
    name: str


@dataclass
class Exited(Entered):
    action: Literal["keep", "remove"]


@dataclass
class Ran:
    worktree: report.Worktree
    outcome: Literal["preserved", "auto-cleaned", "running"]
    exit_code: int | None
    trash_id: str | None
    warnings: list[str]
    output: str
    """The end of the run's log."""
    message: str
    landing: dict[str, Any] | None


@dataclass
class Started:
    group: str
    names: list[str]
    message: str
    warnings: list[str]


@dataclass
class Stopped:
    outcomes: dict[str, str]
    """By name."""


@dataclass
class Synced:
    commit: str | None
    conflicts: tuple[str, ...]
    operation: str | None
    message: str


@dataclass
class Waited:
    runs: list[Ran]
    running: list[str]


@dataclass
class Listed:
    worktrees: list[report.Worktree]
    waiting: list[dict[str, Any]]
    warnings: list[str]
    landed: list[dict[str, Any]]
    cost_usd: float | None


@dataclass
class Diff:
    diff: str
    files: list[str]
    truncated: bool
    warnings: list[str]


@dataclass
class Compared:
    attempts: list[compare.Attempt]
    warnings: list[str]


@dataclass
class Crossed:
    cross: dict[str, Any]
    recommended: str | None
    why: str
    warnings: list[str]


@dataclass
class Landed:
    landings: list[dict[str, Any]]
    operation: str | None
    test_runs: int
    flaky: bool
    message: str
    warnings: list[str]


def landing_of(landing: report.Landing) -> dict[str, Any]:
    """As in `land --json`, but for the hint, which is a command line."""
    return {key.rstrip("_"): value for key, value in vars(landing).items() if key != "hint"}


@dataclass
class Operations:
    operations: list[undo.Operation]
    warnings: list[str]


@dataclass
class Snapshots:
    snapshots: list[timeline.Snapshot]
    total: int
    warnings: list[str]
