"""`git agentwt exit`."""

from __future__ import annotations

from typing import Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("exit")
@options.names
@options.keep
@options.flag("--remove", help="Remove it, unless that would lose work.")
@options.removing
def exit_(out: Terminal, keep: bool, remove: bool, **given: Any) -> None:
    """Finish with worktrees. By default they are kept: released by their owner, and never swept
    by gc."""
    from git_agent_wt.cli.leaving import leave

    if keep and remove:
        raise click.UsageError("give --keep or --remove, but not both")
    if not remove and (given["keep_branch"] or given["no_verify"] or given["landed"]):
        raise click.UsageError("--keep-branch, --landed and --no-verify go with --remove")
    if not remove and given["force"] == 1:
        out.tell("warning", "--force does nothing without --remove")
    leave(out, removing=remove, **given)
