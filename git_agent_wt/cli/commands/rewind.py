"""`git agentwt rewind`."""

from __future__ import annotations

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import after_dashes, command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import count, some

_WHY = {
    "given": "",
    "before-loss": ", just before the latest loss of work",
    "previous": ", one snapshot back",
}


@command("rewind", splits=True)
@click.argument("name", required=False, metavar="NAME[:WHEN] [-- PATH...]")
@options.dry_run
@options.owner
def rewind(out: Terminal, name: str | None, dry_run: bool, owner: str | None) -> None:
    """Put a worktree back as it was at a snapshot, or only each PATH. WHEN is a snapshot's number,
    or an age such as 5m. Without it, it goes to just before the latest loss of work, or else one
    snapshot back."""
    from git_agent_wt.actions import rewind
    from git_agent_wt.guard.inspection import Caller

    with out.repo() as repo:
        result = rewind.rewind(repo, name, Caller(owner), after_dashes(), dry_run)
    out.reply = plain_reply(result)
    if result.restored:
        out.line(f"{'would restore' if dry_run else 'restored'} {result.name}")
    where = f"snapshot {result.snapshot}{_WHY[result.chosen]}"
    if dry_run or result.operation:
        out.line(f"{'would rewind' if dry_run else 'rewound'} {result.name} to {where}")
    else:
        out.line(f"{result.name} is as it was at {where}")
    if result.paths:
        out.line(f"  {count(result.files, 'file')}: {some(result.paths)}")
    out.hint_at_undo(result.operation)
