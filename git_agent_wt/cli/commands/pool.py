"""`git agentwt pool`."""

from __future__ import annotations

import click

from git_agent_wt.cli import text
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count


@command("pool")
@click.option(
    "--size", type=click.IntRange(0, 64), metavar="N", help="Keep this many; 0 drops them."
)
def pool(out: Terminal, size: int | None) -> None:
    """Keep spare checkouts, so that a new worktree in a large repository is ready at once. Each
    takes the disk space of a checkout."""
    from git_agent_wt.actions import pool

    with out.repo() as repo:
        result = pool.report(repo) if size is None else pool.resize(repo, size)
    out.reply = plain_reply(result)
    if result.size:
        out.line(f"{result.ready} of {count(result.size, 'spare')} ready")
    else:
        out.line("the pool is off")
    if result.installations:
        installations = count(result.installations, "installation")
        out.line(f"{installations} of dependencies kept, {text.size(result.installation_bytes)}")
