"""Fan-out: several attempts from one base, or a backlog's tasks, each an ordinary detached run."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.runs import detach, job, verdict
from git_agent_wt.runs.job import Dispatch, Job, Order
from git_agent_wt.runs.queueing import Queue
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Batch, Outcome
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.verbs.running import FanoutRequest
from git_agent_wt.wording import shell
from git_agent_wt.workspace import advice, supervisor
from git_agent_wt.worktrees import borrowing, planned, starting
from git_agent_wt.worktrees.starting import Request

_NAME = "{name}"


def orders_of(request: FanoutRequest) -> list[Order]:
    """An order for each attempt. The request has a group."""
    group = str(request.group)
    names.check(group, "group name")
    if sum(map(bool, (request.names, request.count, request.tasks))) != 1:
        raise AgentwtError("usage", "say which attempts to make with one of --name, -n and --task")
    if request.tasks:
        if request.command:
            raise AgentwtError("usage", "--task brings its own command")
        attempts = [_task(task) for task in request.tasks]
    else:
        named = request.names or _numbered(group, request.count or 0)
        attempts = _same_command(named, request.command)
    if len({names.key(name) for name, _ in attempts}) < len(attempts):
        raise AgentwtError("usage", "each attempt needs a name of its own")
    return [Order(command, name, request) for name, command in attempts]


def start_all(repo: Repo, orders: Sequence[Order], call: Dispatch) -> list[Worktree]:
    """Makes or plans every worktree first, so that either all runs start or none does.

    If it is interrupted, it stops those that have started.
    """
    requests = _requests(repo, orders)
    counting = None
    if orders and orders[0].is_a_task and (point := requests[-1].point):
        counting = advice.start_counting_changes(repo, requests[-1].start, point.target)
    others = Worktree.load_all(repo)
    drafts = []
    unstarted: list[Job] = []
    started: list[Worktree] = []
    try:
        with repo.reporter.progress("checking out") as reword:
            for wanted, order in zip(requests, orders, strict=True):
                if _is_planned(wanted, order):
                    drafts.append(job.draft(repo, wanted, order, call, others))
                    continue
                reword(f"checking out {len(unstarted) + 1} of {len(orders)}")
                unstarted.append(job.prepare(repo, wanted, order, detached=True, call=call))
        worktrees = [*(each.worktree for each in unstarted), *planned.store(repo, drafts)]
        queue = Queue(repo) if unstarted else None
        for each in list(unstarted):
            if queue and detach.may_start(queue, each):
                detach.start(each)
                unstarted.remove(each)
                started.append(each.worktree)
        unstarted.clear()  # they are the dispatcher's
    except KeyboardInterrupt:
        supervisor.stop_runs(repo, started)
        raise
    finally:
        for never_started in unstarted:
            _call_off(never_started)
    advice.say_what_stayed_behind(repo, counting)
    position = {order.name: number for number, order in enumerate(orders)}
    return sorted(worktrees, key=lambda each: position.get(each.name, 0))


def _is_planned(wanted: Request, order: Order) -> bool:
    """Attempts share their base, and are made at once."""
    return job.can_be_planned(wanted, order) and bool(order.is_a_task or order.how.after)


def _call_off(job: Job) -> None:
    if job.task.follow_up:
        tables.change_run(job.worktree.repo.database, job.run, stage="ended")
    else:
        job.worktree.note_pause(None)
        verdict.conclude(job, Outcome("interrupted", None))


def _numbered(group: str, copies: int) -> list[str]:
    return [f"{group}-{number + 1}" for number in range(copies)]


def _same_command(attempts: Sequence[str], command: Sequence[str]) -> list[tuple[str, list[str]]]:
    if not command:
        raise AgentwtError("usage", "a command to run is needed, after --")
    return [(name, [word.replace(_NAME, name) for word in command]) for name in attempts]


def _task(task: str) -> tuple[str, list[str]]:
    """Parses NAME=COMMAND. The name is never put into the shell code, which has $AGENTWT_NAME."""
    name, _, script = task.partition("=")
    if not script.strip():
        raise AgentwtError("usage", f"--task takes NAME=COMMAND, not '{task}'")
    return name, supervisor.in_shell(script)


def _requests(repo: Repo, orders: Sequence[Order]) -> list[Request]:
    """A checked request for each attempt. They share one start point, unless they bring their own."""
    shared = None
    requests = []
    for order in orders:
        start = order.how
        if start.on and len(orders) > 1:
            found = borrowing.find(repo, start.on)
            revision = found and found.remote_ref and found.remote_ref.removeprefix("refs/remotes/")
            hint = f"start them from it: {shell('--base', revision or start.on)}"
            raise AgentwtError("usage", "only one worktree can be on a branch", hint)
        if start.branch and len(orders) > 1 and _NAME not in start.branch:
            message = f"each attempt needs a branch of its own: put {_NAME} in --branch"
            raise AgentwtError("usage", message)
        branch = start.branch and start.branch.replace(_NAME, str(order.name))
        if not (point := order.point):
            point = shared = shared or starting.point_of(repo, start)
        requests.append(starting.checked(repo, order.name, start.replace(branch=branch), point))
    return requests


def batch(repo: Repo, jobs: int | None, runs: int, are_agents: bool) -> Batch | None:
    """The limit of `-j`, unless it could never hold one of so many runs back."""
    most_agents = repo.config.jobs if are_agents else 0
    if not jobs or jobs >= min(runs, most_agents or runs):
        return None
    return Batch(files.token(), jobs)
