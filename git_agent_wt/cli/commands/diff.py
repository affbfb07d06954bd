"""`git agentwt diff`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from git_agent_wt.cli.define import after_dashes, command
from git_agent_wt.cli.terminal import Terminal

# Git has explained itself. Its 1 is the answer to --exit-code, and a closed pipe is no failure.
_OUR_STATUS_FOR_GITS = {129: 2, -13: 0, 141: 0}


@command("diff", splits=True, ignore_unknown_options=True)
@click.argument(
    "words",
    nargs=-1,
    type=click.UNPROCESSED,
    metavar="[NAME[:WHEN] [OTHER]] [GIT-DIFF-OPTION]... [-- PATH...]",
)
def diff(out: Terminal, words: Sequence[str]) -> None:
    """Show all of a worktree's changes, committed or not, or how OTHER differs from it."""
    from git_agent_wt.actions import diff

    paths = after_dashes()
    with out.repo() as repo:
        names, flags = diff.separate_names(repo, words)
        if len(names) > 2:
            raise click.UsageError("diff takes at most two worktrees; paths go after --")
        between = diff.sides(repo, *names)
    if out.json:
        out.reply["diff"] = diff.text(repo, between, flags, paths)
        out.reply["files"] = len(diff.changed_files(repo, between, paths))
    elif status := diff.show(repo, between, flags, paths):
        raise click.exceptions.Exit(_OUR_STATUS_FOR_GITS.get(status, 1))
