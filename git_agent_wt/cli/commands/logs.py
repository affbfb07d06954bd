"""`git agentwt logs`."""

from __future__ import annotations

import codecs
import sys

from git_agent_wt.cli import options, text
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("logs")
@options.name
@options.flag("--follow", help="Keep printing until the run ends.")
def logs(out: Terminal, name: str | None, follow: bool) -> None:
    """Print what a detached run, an attempt or a compared test wrote, also once it has been
    cleaned up."""
    from git_agent_wt.actions import logs
    from git_agent_wt.worktrees import select

    with out.repo() as repo:
        blocks = logs.read(select.one_or_removed(repo, name), follow)
    if out.json:
        out.reply["log"] = logs.as_text(blocks)
    elif sys.stdout.isatty():
        for piece in codecs.iterdecode(blocks, "utf-8", "replace"):
            print(text.program_output(piece), end="", flush=True)
    else:
        for block in blocks:
            sys.stdout.buffer.write(block)
            sys.stdout.flush()
