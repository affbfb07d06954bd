"""`run`: an order gets its worktree, and is carried out here or under a supervisor."""

from __future__ import annotations

from git_agent_wt.runs import job, lifecycle
from git_agent_wt.runs.job import Job, Order
from git_agent_wt.runs.lifecycle import Console
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.worktrees import starting


def prepare(repo: Repo, order: Order, detached: bool = False) -> Job:
    """Checks the order and gets its worktree."""
    wanted = starting.checked(repo, order.name, order.how, order.point)
    return job.prepare(repo, wanted, order, detached)


def run(repo: Repo, order: Order, console: Console) -> RunResult:
    """Runs the command here, and returns with its verdict."""
    prepared = prepare(repo, order)
    if not prepared.task.options.is_judged:
        return lifecycle.execute(prepared, console)
    from git_agent_wt.landing import unattended

    with unattended.leasing(prepared) as take_lease:
        result = lifecycle.execute(prepared, console._replace(on_verdict=take_lease))
        return unattended.judge(prepared, result)


def run_detached(repo: Repo, order: Order) -> tuple[Worktree, RunResult]:
    """Starts the command under a supervisor of its own, and returns at once."""
    from git_agent_wt.runs import detach

    prepared = prepare(repo, order, detached=True)
    return prepared.worktree, detach.detach(prepared)
