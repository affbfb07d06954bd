"""`git agentwt stop`."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("stop")
@options.names
@options.group
def stop(out: Terminal, names: Sequence[str], group: str | None) -> None:
    """End runs and everything that they started. Their changes are preserved."""
    from git_agent_wt.actions import stop
    from git_agent_wt.cli.render import runs
    from git_agent_wt.runs.verdict import result_of
    from git_agent_wt.worktrees import select

    with out.repo() as repo:
        chosen = select.several(repo, select.Selection(names, group), with_removed=True)
        worktrees = [found.worktree for found in chosen]
        stop.stop(repo, worktrees)
        runs.verdicts(out, [result_of(worktree) for worktree in worktrees])
