"""`git agentwt check`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("check")
@click.argument("name", required=False, metavar="[NAME|PATH]")
@options.owner
def check(out: Terminal, name: str | None, owner: str | None) -> None:
    """Ask the guard about any linked worktree, ours or not. Exits 3 if removing it would put
    something at risk."""
    from git_agent_wt.actions import check
    from git_agent_wt.guard.findings import RefusedError, summary

    with out.repo(check.place_of(name)) as repo:
        name, findings = check.check(repo, name, owner)
    out.reply["findings"] = findings
    if findings:
        message = f"worktree '{name}' is not safe to remove: {summary(findings)}"
        raise RefusedError(message, findings)
    out.line(f"{name} is safe to remove")
