"""What a caller allows when it finishes with a worktree, and what came of that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard.findings import Finding
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.repo.worktree import Worktree

ExitOutcome = Literal["kept", "removed", "refused"]


class Policy(NamedTuple):
    """Who asks, and which kinds of finding they override."""

    allow: frozenset[str] = frozenset()
    caller: Caller = Caller()
    dry_run: bool = False


@dataclass(frozen=True)
class ExitResult:
    """What became of one worktree."""

    name: str
    outcome: Literal["kept", "removed", "refused"]
    path: Path
    branch: str
    trash_id: str | None = None
    findings: tuple[Finding, ...] = ()
    """What refused the removal, or what was overridden."""
    ignored: tuple[str, ...] = ()
    """Ignored files that went to the trash with it, other than caches and unchanged copies."""
    untouched: bool = False
    """Nothing was made there, so its trash entry is about to disappear."""


def result(worktree: Worktree, outcome: ExitOutcome, found: Sequence[Finding] = ()) -> ExitResult:
    """A result with no trash entry."""
    return ExitResult(
        worktree.name, outcome, worktree.folder, worktree.branch, findings=tuple(found)
    )


def failure(worktree: Worktree, error: Exception) -> ExitResult:
    """An error as a refusal, where it must not stop the rest of a command."""
    return result(worktree, "refused", [Finding("unknown", explain(error).message)])


def for_each(
    worktrees: Sequence[Worktree], act: Callable[[Worktree], ExitResult]
) -> list[ExitResult]:
    """Acts on each worktree. Where there are several, trouble with one stops no other."""
    results = []
    for worktree in worktrees:
        try:
            results.append(act(worktree))
        except (AgentwtError, OSError) as error:
            if len(worktrees) == 1:
                raise
            if explain(error).code != "not-found":
                results.append(failure(worktree, error))
    return results
