"""What `run`, `fanout` and `ask` share: carrying orders out, and showing how they went."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack

from git_agent_wt.actions import run
from git_agent_wt.cli.render import runs
from git_agent_wt.cli.terminal import Terminal, plain_reply
from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs.job import Job, Order
from git_agent_wt.runs.lifecycle import Console, execute
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system.relay import Relay
from git_agent_wt.wording import our_command
from git_agent_wt.workspace.supervisor import inherited_descriptors
from git_agent_wt.worktrees import select


def console(out: Terminal) -> Console:
    """What a command in the foreground gets. Call this before the repository is opened."""
    return Console(stdout=2 if out.json else None, others=inherited_descriptors())


def one(out: Terminal, repo: Repo, order: Order, given: Console, detach: bool) -> None:
    """Carries out one run, and raises if its command failed."""
    if detach:
        worktree, result = run.run_detached(repo, order)
        out.reply = plain_reply(result)
        out.line(worktree.name)
        out.tell("hint", f"follow it: {our_command('logs', worktree.name, '--follow')}")
        return
    result = attend(out, run.prepare(repo, order), given)
    out.reply = plain_reply(result)
    if result.exit_code:
        out.quiet_failure = True
        raise runs.failure(result)


def attend(out: Terminal, job: Job, given: Console) -> RunResult:
    """Carries out the job in this process, whose output is the user's terminal or the run's log."""
    with Relay() as relay, ExitStack() as at_its_end:
        # The title goes back first, and not on the marker's line.
        at_its_end.callback(runs.end_of_output, out, job)
        at_its_end.enter_context(out.titled(job.worktree.name))
        shown = given._replace(
            relay=relay,
            on_end=at_its_end.close,
            on_verdict=lambda result: runs.verdict(out, result, job),
        )
        return execute(job, shown)


def several(
    out: Terminal, repo: Repo, orders: Sequence[Order], jobs: int | None, detach: bool
) -> None:
    """Carries out the attempts of one group, and raises if none succeeded."""
    from git_agent_wt.runs import fanout

    out.reply["group"] = group = str(orders[0].group)
    started = fanout.start_all(repo, orders, jobs)
    if detach:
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
