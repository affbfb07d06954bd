"""What the MCP tools return. No postponed annotations here: the SDK builds its schemas from them."""

import os
from dataclasses import dataclass, is_dataclass, replace
from pathlib import Path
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
class Operations:
    operations: list[undo.Operation]
    warnings: list[str]


@dataclass
class Snapshots:
    snapshots: list[timeline.Snapshot]
    total: int
    warnings: list[str]


def encodable(value: Any) -> Any:
    """The same value, with the bytes of file names that are not UTF-8 written out. The SDK dies of those."""
    if isinstance(value, str | Path):
        return type(value)(os.fsencode(value).decode(errors="backslashreplace"))
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: encodable(each) for name, each in vars(value).items()})
    if isinstance(value, list | tuple):
        return getattr(value, "_make", type(value))(map(encodable, value))
    return value
