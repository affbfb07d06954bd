"""`git agentwt wait`."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import our_command, some


@command("wait")
@options.names
@options.group
@options.timeout
def wait(out: Terminal, names: Sequence[str], group: str | None, timeout: float | None) -> None:
    """Wait until runs have ended, and show their verdicts."""
    from git_agent_wt.actions import wait
    from git_agent_wt.cli.render import runs
    from git_agent_wt.worktrees.select import Selection

    with out.repo() as repo:
        results = wait.wait(repo, Selection(names, group), timeout)
    runs.verdicts(out, results)
    if running := [result.worktree.name for result in results if result.outcome == "running"]:
        hint = f"stop it: {our_command('stop', *running)}"
        raise AgentwtError("timeout", f"still running: {some(running)}", hint)
