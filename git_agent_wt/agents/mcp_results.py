"""What the MCP tools return. No postponed annotations here: the SDK builds its schemas from them."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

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
    output: Annotated[str, Field(description="The end of the run's log.")]
    message: str


@dataclass
class Waited:
    runs: list[Ran]


@dataclass
class Listed:
    worktrees: list[report.Worktree]
    waiting: Annotated[list[dict[str, Any]], Field(description="name, answer, why")]
    warnings: list[str]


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
    landings: Annotated[list[dict[str, Any]], Field(description="name, outcome, with, why, output")]
    operation: str | None
    test_runs: int
    flaky: bool
    message: str
    warnings: list[str]


@dataclass
class Operations:
    operations: list[undo.Operation]
    warnings: list[str]


@dataclass
class Snapshots:
    snapshots: list[timeline.Snapshot]
    total: int
    warnings: list[str]
