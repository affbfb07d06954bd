"""`git agentwt fanout`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("fanout", allow_interspersed_args=False)
@click.option(
    "--name", "names", multiple=True, metavar="NAME", help="An attempt's name; repeatable."
)
@options.count
@click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="NAME=CMD",
    help="An attempt with its own shell command.",
)
@options.jobs
@options.start
@options.running
@options.command
def fanout(out: Terminal, names: Sequence[str], command: Sequence[str], **given: Any) -> None:
    """Run several attempts from one base, each in its own worktree, and compare them. {name} in
    CMD's arguments becomes the attempt's name. Ctrl-C stops them all and preserves their
    changes."""
    from git_agent_wt.cli import running
    from git_agent_wt.git.names import generate
    from git_agent_wt.runs import fanout
    from git_agent_wt.runs.job import Order

    group = generate("try", 5) if given["group"] is None else given["group"]
    out.reply["group"] = group
    planned = fanout.plan(names, given["count"], given["tasks"], command, group)
    start = options.start_of(given)
    how = options.run_options_of(given)
    orders = [Order(words, name, start, how, group) for name, words in planned.items()]
    with out.repo() as repo:
        running.several(out, repo, orders, given["jobs"], given["detach"])
