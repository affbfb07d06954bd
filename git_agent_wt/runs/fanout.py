"""Fan-out: several attempts from one base, or a backlog's tasks, each an ordinary detached run."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.runs import detach, job, verdict
from git_agent_wt.runs.job import Job, Order
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.run_values import Outcome
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.verbs.running import FanoutRequest
from git_agent_wt.wording import shell
from git_agent_wt.workspace import advice, supervisor
from git_agent_wt.worktrees import borrowing, session, starting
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


def start_all(repo: Repo, orders: Sequence[Order], jobs: int | None) -> list[Worktree]:
    """Makes every worktree first, so that either all attempts start or none does.

    If it is interrupted, it stops those that have started.
    """
    requests = _requests(repo, orders)
    if orders[0].is_a_task and (point := requests[-1].point):
        counting = advice.start_counting_changes(repo, requests[-1].start, point.target)
        advice.say_what_stayed_behind(repo, counting)
    slots = _slots(jobs, len(orders))
    waiting: list[Job] = []
    started: list[Worktree] = []
    try:
        with repo.reporter.progress("checking out") as reword:
            for wanted, order in zip(requests, orders, strict=True):
                reword(f"checking out {len(waiting) + 1} of {len(orders)}")
                made = job.prepare(repo, wanted, order, detached=True)
                if not order.is_a_task and not made.after:
                    made = made._replace(follows_target=False)  # attempts share their base
                waiting.append(made._replace(slots=slots))
        while waiting:
            detach.detach(waiting[0])
            started.append(waiting.pop(0).worktree)
    except KeyboardInterrupt:
        supervisor.stop_runs(repo, started)
        raise
    finally:
        for never_started in waiting:
            with never_started.lease:
                if not never_started.follow_up:
                    verdict.conclude(never_started, Outcome("interrupted", None))
    session.start_chores(repo)
    return started


def _numbered(group: str, copies: int) -> list[str]:
    return [f"{group}-{number + 1}" for number in range(copies)]


def _same_command(attempts: Sequence[str], command: Sequence[str]) -> list[tuple[str, list[str]]]:
    if not command:
        raise AgentwtError("usage", "a command to run is needed, after --")
    return [(name, [word.replace(_NAME, name) for word in command]) for name in attempts]


def _task(task: str) -> tuple[str, list[str]]:
    """A name is never put into a task's shell code, which has $AGENTWT_NAME."""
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


def _slots(jobs: int | None, attempts: int) -> list[str]:
    """The names of the locks that limit how many attempts run at once."""
    if not jobs or jobs >= attempts:
        return []
    queue = files.token()
    return [f"slot-{queue}-{number}" for number in range(jobs)]
