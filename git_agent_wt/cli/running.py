"""The commands that start runs, and those that follow them."""

from __future__ import annotations

import codecs
import sys
import textwrap
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal, columns, plain_reply
from git_agent_wt.errors import AgentwtError
from git_agent_wt.verbs.running import (
    AskRequest,
    CompareRequest,
    FanoutRequest,
    LogsRequest,
    RunRequest,
    StopRequest,
    WaitRequest,
)
from git_agent_wt.wording import Hint, some

if TYPE_CHECKING:
    from git_agent_wt.actions.ask import Plan
    from git_agent_wt.runs.job import Job, Order
    from git_agent_wt.runs.lifecycle import Console
    from git_agent_wt.state.repository import Repo
    from git_agent_wt.state.worktree import Worktree


def do_run(out: Terminal, request: RunRequest) -> None:
    from git_agent_wt.runs.job import Order

    console = console_of(out)
    with out.repo() as repo:
        _run_one(out, repo, Order(request.command, request.name, request), console)


def do_ask(out: Terminal, request: AskRequest) -> None:
    from git_agent_wt.actions import ask

    if request.interactive and out.json and not request.detach:
        raise click.UsageError("-i needs the terminal, so it takes --json only with --detach")
    words = [_read_prompt()] if list(request.words) == ["-"] else request.words
    console = console_of(out)
    with out.repo() as repo:
        if worktree := ask.with_screen(repo, request):
            _attach(out, worktree)
            return
        plan = ask.plan(repo, request.replace(words=words, here=True))
        if request.dry_run:
            _show_plan(out, plan)
            return
        orders = plan.orders
        if len(orders) == 1 and request.count is None and not request.is_a_backlog:
            _run_one(out, repo, orders[0], console)
            return
        from git_agent_wt.cli import attempts

        attempts.follow_or_announce(
            out, repo, ask.start(repo, plan, request), request.detach, plan.group
        )


def _show_plan(out: Terminal, plan: Plan) -> None:
    """Each task's name with its whole prompt, and then the first line of each item that is none."""
    out.reply.update(tasks=plan.tasks, left_out=plan.left_out)
    for number, task in enumerate(plan.tasks):
        if number:
            out.line()
        out.line(task.name, "bold")
        out.lines(_indented(text.safe_lines(task.prompt)))
    if plan.left_out:
        out.line()
        out.table(["LEFT OUT", "ITEM"], [(each.why, each.text) for each in plan.left_out])


def _indented(prompt: str) -> str:
    """On a terminal it is also wrapped, so that only names stand at the margin."""
    lines = prompt.split("\n")
    if room := columns(sys.stdout):
        lines = [textwrap.fill(line, max(room - 4, 20), break_on_hyphens=False) for line in lines]
    return textwrap.indent("\n".join(lines), "    ")


def _attach(out: Terminal, worktree: Worktree) -> None:
    """Shows an agent's screen, and then how its run stands."""
    from git_agent_wt.actions.follow import wait
    from git_agent_wt.cli import verdicts
    from git_agent_wt.runs import screen

    if not out.can_ask:
        raise AgentwtError("usage", "-i needs a terminal")
    screen.attach(worktree)
    patience = 0 if screen.is_open(worktree) else None
    verdicts.report(out, wait(worktree.repo, WaitRequest(names=[worktree.name], timeout=patience)))


def _read_prompt() -> str:
    from git_agent_wt.runs.asking import LONGEST_PROMPT

    return sys.stdin.buffer.read(LONGEST_PROMPT + 4).decode("utf-8-sig", "surrogateescape")


def console_of(out: Terminal) -> Console:
    """What a command in the foreground gets. Call this before the repository is opened."""
    from git_agent_wt.runs.lifecycle import Console
    from git_agent_wt.workspace.supervisor import inherited_descriptors

    return Console(stdout=2 if out.json else None, others=inherited_descriptors())


def _run_one(out: Terminal, repo: Repo, order: Order, given: Console) -> None:
    """Carries out one run, and raises if its command failed."""
    from git_agent_wt.actions import run

    carry_out(out, run.prepare(repo, order, order.how.detach), given, order.how.detach)


def carry_out(out: Terminal, job: Job, given: Console, is_detached: bool) -> None:
    """The same, for a run that has its worktree."""
    from git_agent_wt.cli import verdicts

    if is_detached:
        from git_agent_wt.runs import detach

        worktree = job.worktree
        out.reply |= plain_reply(detach.detach(job))
        out.line(worktree.name)
        if job.task.question and job.task.question.in_tmux:
            out.tell("hint", Hint("talk to it", "ask", ["--name", worktree.name, "-i"]))
        else:
            out.tell("hint", Hint("follow it", "logs", [worktree.name, "--follow"]))
        return
    result = verdicts.attend(out, job, given)
    out.reply |= plain_reply(result)
    stayed = verdicts.report_landings(out, [result]) if job.task.options.land else []
    out.quiet_failure = bool(result.exit_code or stayed)
    is_paused_by_others = stayed and result.worktree.paused and result.ending != "interrupted"
    if result.exit_code and not is_paused_by_others:
        raise verdicts.failure(result)
    verdicts.require_landed(stayed)


def do_fanout(out: Terminal, request: FanoutRequest) -> None:
    from git_agent_wt.cli import attempts
    from git_agent_wt.git.names import generate
    from git_agent_wt.runs import detach, fanout

    out.reply["group"] = group = generate("try", 5) if request.group is None else request.group
    orders = fanout.orders_of(request.replace(group=group))
    with out.repo() as repo:
        with detach.dispatching(repo, fanout.batch(repo, request.jobs, len(orders), False)) as call:
            started = fanout.start_all(repo, orders, call)
        attempts.follow_or_announce(out, repo, started, request.detach, group)


def do_compare(out: Terminal, request: CompareRequest) -> None:
    from git_agent_wt.actions import compare
    from git_agent_wt.cli import attempts

    with out.repo() as repo:
        chosen = compare.choose(repo, request)
        if request.cross:
            attempts.cross_test(out, repo, chosen, request.test)
            return
        out.reply["attempts"] = measured = compare.compare(repo, chosen, request.test)
    if not measured:
        out.tell("note", "no worktrees to compare")
        return
    attempts.table(out, measured)
    compare.require_measured(measured)
    attempts.next_steps(out, repo, measured, compare.group_of_rivals(repo, chosen))


def do_wait(out: Terminal, request: WaitRequest) -> None:
    from git_agent_wt.actions.follow import wait
    from git_agent_wt.cli import verdicts

    with out.repo() as repo:
        results = wait(repo, request)
    verdicts.report(out, results)
    running = [result.worktree.name for result in results if result.outcome == "running"]
    has_its_first = request.first and len(running) < len(results)
    if running and not has_its_first:
        hint = Hint("stop it", "stop", running)
        raise AgentwtError("timeout", f"still running: {some(running)}", hint)


def do_stop(out: Terminal, request: StopRequest) -> None:
    from git_agent_wt.actions.follow import stop
    from git_agent_wt.cli import verdicts

    with out.repo() as repo:
        verdicts.report(out, stop(repo, request))


def do_logs(out: Terminal, request: LogsRequest) -> None:
    from git_agent_wt.actions import follow
    from git_agent_wt.worktrees import select

    with out.repo() as repo:
        blocks = follow.read_log(select.one_or_removed(repo, request.name), request.follow)
    if out.json:
        out.reply["log"] = follow.as_text(blocks)
    elif sys.stdout.isatty():
        for piece in codecs.iterdecode(blocks, "utf-8", "replace"):
            print(text.program_output(piece), end="", flush=True)
    else:
        for block in blocks:
            sys.stdout.buffer.write(block)
            sys.stdout.flush()
