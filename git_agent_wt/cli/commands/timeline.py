"""`git agentwt timeline`."""

from __future__ import annotations

import sys

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.wording import our_command, some


@command("timeline")
@options.name
def timeline(out: Terminal, name: str | None) -> None:
    """Show a worktree's snapshots, oldest first: when and why each was taken, what had changed,
    and where work vanished. It may be in the trash."""
    from git_agent_wt.actions import timeline
    from git_agent_wt.cli.render import snapshots as render

    with out.repo() as repo:
        name, snapshots, before_loss = timeline.timeline(repo, name)
    out.reply = {"name": name, "snapshots": snapshots}
    if not snapshots:
        out.tell("note", f"{name} has no snapshots; take one: {our_command('snapshot', name)}")
        return
    rows = render.rows(snapshots, is_narrow=sys.stdout.isatty())
    styles = ["error" if each.lost else None for each in snapshots]
    out.table(("#", "WHEN", "WHY", "FILES", "WHAT CHANGED"), rows, styles)
    if left_out := snapshots[-1].left_out:
        out.tell("note", f"left out of the newest: {some(left_out)}")
    if before_loss is not None:
        moment = f"{name}:{before_loss}"
        out.tell("hint", f"see it before the loss: {our_command('diff', moment)}")
        out.tell("hint", f"go back there:          {our_command('rewind', moment)}")
