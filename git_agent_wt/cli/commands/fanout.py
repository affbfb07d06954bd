"""`git agentwt fanout`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import our_command

if TYPE_CHECKING:
    from git_agent_wt.repo.repository import Repo
    from git_agent_wt.repo.worktree import Worktree


@command("fanout", allow_interspersed_args=False)
@click.option(
    "--name", "names", multiple=True, metavar="NAME", help="An attempt's name; repeatable."
)
@click.option(
    "-n", "--count", type=click.IntRange(1, 256), metavar="COUNT", help="This many attempts."
)
@click.option(
    "--task",
    "tasks",
    multiple=True,
    metavar="NAME=CMD",
    help="An attempt with its own shell command.",
)
@click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="JOBS", help="Run at most this many at a time."
)
@options.start
@options.running
@options.command
def fanout(out: Terminal, names: Sequence[str], command: Sequence[str], **given: Any) -> None:
    """Run several attempts from one base, each in its own worktree, and compare them. {name} in
    CMD's arguments becomes the attempt's name. Ctrl-C stops them all and preserves their
    changes."""
    from git_agent_wt.actions import fanout
    from git_agent_wt.lifecycle import spawn
    from git_agent_wt.repo.names import generate

    group = generate("try", 5) if given["group"] is None else given["group"]
    out.reply["group"] = group
    planned = fanout.plan(names, given["count"], given["tasks"], command, group)
    start = options.start_of(given)
    how = options.run_options_of(given)
    with out.repo() as repo:
        started = fanout.start_all(repo, planned, group, given["jobs"], start, how)
        spawn.start_chores(repo)
        if given["detach"]:
            _announce(out, started, group)
        else:
            _follow_and_compare(out, repo, started, group)


def _announce(out: Terminal, started: Sequence[Worktree], group: str) -> None:
    from git_agent_wt.actions.compare import Attempt

    out.reply["attempts"] = [
        Attempt(each.name, "running", "running", None, None) for each in started
    ]
    for worktree in started:
        out.line(worktree.name)
    out.tell("hint", f"wait for them: {our_command('wait', '--group', group)}")


def _follow_and_compare(out: Terminal, repo: Repo, started: Sequence[Worktree], group: str) -> None:
    from git_agent_wt.actions import compare
    from git_agent_wt.cli.render import attempts, progress
    from git_agent_wt.lifecycle import select

    finished = progress.until_done(out, repo, started)
    ended = [select.again(worktree) for worktree in started]
    out.reply["attempts"] = measured = compare.compare(repo, ended, default_test=False)
    attempts.table(out, measured)
    for attempt in measured:
        if attempt.error:
            out.tell("warning", f"cannot tell the changes of '{attempt.name}': {attempt.error}")
    attempts.next_steps(out, measured, group)
    if not finished:
        message = "interrupted; the attempts were stopped, and their changes preserved"
        raise AgentwtError("interrupted", message)
    if all(attempt.exit_code != 0 for attempt in measured):
        raise AgentwtError("no-attempt-succeeded", "no attempt succeeded")
