"""What became of worktrees that were kept, removed or refused."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.state.repository import Repo
from git_agent_wt.trash.store import how_long_restorable
from git_agent_wt.wording import our_command, some
from git_agent_wt.worktrees.exits import ExitResult


def show(out: Terminal, repo: Repo, results: Sequence[ExitResult], dry_run: bool) -> None:
    """A line for each result, and then how to undo a removal."""
    lines(out, results, dry_run)
    hint_at_restore(out, repo, results)


def lines(out: Terminal, results: Sequence[ExitResult], dry_run: bool) -> None:
    """A line for each result, with the findings of a refusal."""
    for result in results:
        out.line(_line(result, dry_run))
        if result.outcome == "refused":
            for finding in result.findings:
                out.line(f"  {finding.kind}: {finding.message}")
        if result.ignored:
            out.tell("note", f"  ignored files went to the trash with it: {some(result.ignored)}")


def hint_at_restore(out: Terminal, repo: Repo, results: Sequence[ExitResult]) -> None:
    """Says how to bring one back, if any of them held something."""
    names = [result.name for result in results if result.trash_id and not result.untouched]
    if names:
        label = "to undo one" if len(names) > 1 else "to undo"
        restoring = our_command("restore", names[0])
        out.tell("hint", f"{label}: {restoring}   ({how_long_restorable(repo)})")


def _line(result: ExitResult, dry_run: bool) -> str:
    if result.outcome == "removed":
        return f"{'would remove' if dry_run else 'removed'} {result.name}"
    if result.outcome == "kept":
        return f"{'would keep' if dry_run else 'kept'} {result.name} (branch {result.branch})"
    return f"{'would not remove' if dry_run else 'did not remove'} {result.name}"
