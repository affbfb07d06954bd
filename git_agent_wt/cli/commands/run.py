"""`git agentwt run`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.wording import our_command


@command("run", allow_interspersed_args=False)
@click.option("--name", metavar="NAME", help="The worktree's name, instead of a made-up one.")
@options.start
@options.running
@options.command
def run(out: Terminal, name: str | None, command: Sequence[str], **given: Any) -> None:
    """Run CMD in a new worktree. The worktree is preserved if CMD changes something and succeeds
    or is interrupted. Otherwise it is cleaned up, and any work goes to the trash."""
    from git_agent_wt.actions import run
    from git_agent_wt.cli.render import runs
    from git_agent_wt.runs.execute import Streams, execute
    from git_agent_wt.workspace.relay import Relay
    from git_agent_wt.workspace.supervisor import inherited_descriptors

    streams = Streams(stdout=2 if out.json else None, others=inherited_descriptors())
    start = options.start_of(given)
    order = run.Order(command, name, start, options.run_options_of(given), given["group"])
    with out.repo() as repo:
        if given["detach"]:
            worktree, result = run.run_detached(repo, order)
            out.reply = plain_reply(result)
            out.line(worktree.name)
            out.tell("hint", f"follow it: {our_command('logs', worktree.name, '--follow')}")
            return
        job = run.prepare(repo, order)
        with Relay() as relay, job.lease:
            result = execute(job, streams, relay, on_end=lambda: out.aside(""))
            runs.verdict(out, result)
    out.reply = plain_reply(result)
    if result.exit_code:
        out.quiet_failure = True
        raise runs.failure(result)
