"""`git agentwt compare`."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("compare")
@options.names
@options.everything
@options.group
@options.test
def compare(
    out: Terminal, names: Sequence[str], everything: bool, group: str | None, test: str | None
) -> None:
    """Compare attempts: size, run time, tests, conflicts with the target, and which touch the
    same files. With no names, your latest group, else all worktrees. The test defaults to
    agentwt.test."""
    from git_agent_wt.actions import compare
    from git_agent_wt.cli.render import attempts

    with out.repo() as repo:
        chosen = compare.choose(repo, names, group, everything)
        out.reply["attempts"] = measured = compare.compare(repo, chosen, test)
    if not measured:
        out.tell("note", "no worktrees to compare")
        return
    attempts.table(out, measured)
    compare.require_measured(measured)
    groups = {found.worktree.record.group for found in chosen}
    attempts.next_steps(out, measured, groups.pop() if len(groups) == 1 else None)
