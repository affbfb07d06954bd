"""Commands for attempts that run side by side, or in the background."""

from __future__ import annotations

import codecs
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import click

from git_agent_wt.cli import options, render, text
from git_agent_wt.cli.commands import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import our_command, some

if TYPE_CHECKING:
    from git_agent_wt.actions.verdict import RunResult


@command(
    "fanout",
    "Run several attempts side by side",
    "-n 3 -- claude -p Fix",
    allow_interspersed_args=False,
)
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
    """Run several attempts from one base, each in its own worktree, and compare them. {name} in CMD's
    arguments becomes the attempt's name. Ctrl-C stops them all and preserves their changes."""
    from git_agent_wt.actions import background, compare, detached, fanout
    from git_agent_wt.cli import watch
    from git_agent_wt.repo.names import generate

    group = out.reply["group"] = generate("try", 5) if given["group"] is None else given["group"]
    commands = fanout.plan(names, given["count"], given["tasks"], command, group)
    with out.repo() as repo:
        started = fanout.start(
            repo,
            commands,
            group,
            given["jobs"],
            options.start_of(given),
            options.run_options_of(given),
        )
        background.start_chores(repo)
        if given["detach"]:
            out.reply["attempts"] = [
                compare.Attempt(each.name, "running", "running", None, None) for each in started
            ]
            for record in started:
                out.line(record.name)
            out.tell("hint", f"wait for them: {our_command('wait', '--group', group)}")
            return
        finished = watch.until_done(out, repo, started)
        attempts = compare.compare(
            repo, [detached.again(repo, record) for record in started], default_test=False
        )
    out.reply["attempts"] = attempts
    render.attempts(out, attempts)
    for attempt in attempts:
        if attempt.error:
            out.tell("warning", f"cannot tell the changes of '{attempt.name}': {attempt.error}")
    render.next_steps(out, attempts, group)
    if not finished:
        raise AgentwtError(
            "interrupted", "interrupted; the attempts were stopped, and their changes preserved"
        )
    if all(attempt.exit_code != 0 for attempt in attempts):
        raise AgentwtError("no-attempt-succeeded", "no attempt succeeded")


@command("compare", "Compare attempts in a table", "--test 'make test'")
@options.names
@options.group
@options.test
def compare(out: Terminal, names: Sequence[str], group: str | None, test: str | None) -> None:
    """Compare attempts: size, run time, tests, conflicts with the target, and which touch the same files.
    With no names, your latest group, else all worktrees. The test defaults to agentwt.test."""
    from git_agent_wt.actions import compare

    with out.repo() as repo:
        chosen = compare.select(repo, names, group)
        out.reply["attempts"] = attempts = compare.compare(repo, chosen, test)
    if not attempts:
        out.tell("note", "no worktrees to compare")
        return
    render.attempts(out, attempts)
    compare.require_measured(attempts)
    groups = {found.record.group for found in chosen}
    render.next_steps(out, attempts, groups.pop() if len(groups) == 1 else None)


@command("wait", "Wait for detached runs", "redis --timeout 10m")
@options.names
@options.group
@options.timeout
def wait(out: Terminal, names: Sequence[str], group: str | None, timeout: float | None) -> None:
    """Wait until runs have ended, and show their verdicts."""
    from git_agent_wt.actions import detached

    with out.repo() as repo:
        results = detached.wait(
            repo, [each.record for each in detached.find_all(repo, names, group)], timeout
        )
    _report(out, results)
    if running := [result.worktree.name for result in results if result.outcome == "running"]:
        raise AgentwtError(
            "timeout",
            f"still running: {some(running)}",
            f"stop it: {our_command('stop', *running)}",
        )


@command("logs", "Show a detached run's output", "redis --follow")
@options.name
@options.flag("--follow", help="Keep printing until the run ends.")
def logs(out: Terminal, name: str | None, follow: bool) -> None:
    """Print what a detached run, an attempt or a compared test wrote, also once it has been cleaned up."""
    from git_agent_wt.actions import detached

    with out.repo() as repo:
        blocks = detached.read_log(repo, detached.find(repo, name), follow)
    if out.json:
        out.reply["log"] = b"".join(blocks).decode(errors="replace")
    elif sys.stdout.isatty():
        for piece in codecs.iterdecode(blocks, "utf-8", "replace"):
            print(text.program_output(piece), end="", flush=True)
    else:
        for block in blocks:
            sys.stdout.buffer.write(block)
            sys.stdout.flush()


@command("stop", "Stop runs, keeping their changes", "redis")
@options.names
@options.group
def stop(out: Terminal, names: Sequence[str], group: str | None) -> None:
    """End runs and everything that they started. Their changes are preserved."""
    from git_agent_wt.actions import detached

    with out.repo() as repo:
        chosen = [each.record for each in detached.find_all(repo, names, group)]
        detached.stop_all(repo, chosen)
        _report(out, detached.wait(repo, chosen, 0))


def _report(out: Terminal, results: Sequence[RunResult]) -> None:
    out.reply["worktrees"] = [result.worktree for result in results]
    out.reply["runs"] = results
    for result in results:
        for warning in result.warnings:
            out.tell("warning", f"{result.worktree.name}: {warning}")
        out.line(render.one_line(result))
        if result.trash_id:
            out.tell(
                "hint", f"its work is in the trash: {our_command('restore', result.worktree.name)}"
            )
