"""`git agentwt gc`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("gc")
@options.dry_run
@options.flag("--auto", help="In the background, and only if it is due.")
def gc(out: Terminal, dry_run: bool, auto: bool) -> None:
    """Remove worktrees that have landed or lain idle, if they hold nothing at risk and were not
    kept. Also mend interrupted commands, and shrink and expire the trash."""
    from git_agent_wt.worktrees import session

    if auto and dry_run:
        raise click.UsageError("give --auto or --dry-run, but not both")
    out.reply["results"] = []
    with out.repo() as repo:
        if auto:
            session.schedule_gc(repo)
            return
        from git_agent_wt.actions import gc
        from git_agent_wt.cli.render import exits

        out.reply["results"] = results = gc.gc(repo, dry_run)
        exits.show(out, repo, results, dry_run)
    if not results:
        out.tell("note", "no worktree is due for removal")
