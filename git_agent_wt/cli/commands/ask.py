"""`git agentwt ask`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal


@command("ask")
@click.option("--name", metavar="NAME", help="The worktree; one that exists gets a follow-up.")
@click.option(
    "--agent", "agents", multiple=True, metavar="AGENT[:MODEL]", help="Whom to ask; repeatable."
)
@options.count
@options.jobs
@click.option(
    "--access", type=click.Choice(["edit", "full"]), help="Let it edit, or run any command."
)
@options.flag("-i", "--interactive", help="Open the agent's own screen.")
@options.start
@options.running
@click.argument("words", nargs=-1, metavar="PROMPT | -")
def ask(out: Terminal, words: Sequence[str], name: str | None, **given: Any) -> None:
    """Give a prompt to an agent, or to several, each in a worktree of its own. The answer goes to
    stdout. With - the prompt is read from stdin."""
    from git_agent_wt.actions import ask
    from git_agent_wt.cli import running

    if given["interactive"] and (given["detach"] or out.json):
        raise click.UsageError("-i needs the terminal, so it takes neither --detach nor --json")
    prompt = _read_prompt() if list(words) == ["-"] else " ".join(words)
    asked = ask.Asked(
        prompt, name, given["agents"], given["count"], given["access"], given["interactive"]
    )
    how = options.run_options_of(given)._replace(here=True)
    console = running.console(out)
    with out.repo() as repo:
        orders = ask.orders(repo, asked, options.start_of(given), how, given["group"])
        if len(orders) == 1 and given["count"] is None:
            running.one(out, repo, orders[0], console, given["detach"])
        else:
            running.several(out, repo, orders, given["jobs"], given["detach"])


def _read_prompt() -> str:
    from git_agent_wt.runs.asking import LONGEST_PROMPT

    return sys.stdin.buffer.read(LONGEST_PROMPT + 4).decode("utf-8-sig", "surrogateescape")
