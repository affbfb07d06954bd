"""Hands a job to a supervisor that outlives the caller.

The orders between the two are a released format: after an upgrade, the caller may be older than
the supervisor that it starts.
"""

from __future__ import annotations

import json

from git_agent_wt.guard import leases
from git_agent_wt.runs import asking, log_file, queueing
from git_agent_wt.runs.asking import Question
from git_agent_wt.runs.job import FollowUp, Job, RunOptions
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state import queued
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system.locks import Lock
from git_agent_wt.worktrees import select, session


def detach(job: Job) -> RunResult:
    """Starts the supervisor, which gets the job's lease and writes to its log."""
    job = queueing.join(job)
    handed = [job.lease, job.ticket] if job.ticket else [job.lease]
    worktree = job.worktree
    described = describe.describe(worktree) if job.reused else describe.just_made(worktree)
    orders = {
        "record": worktree.name,
        "lease": job.lease.descriptor,
        "options": job.options._asdict(),
        "reused": job.reused,
        "stays_owned": job.stays_owned,
        "slots": job.slots,
        "after": None,  # once the attempt ahead of it, which its ticket now says
        "subfolder": job.subfolder,
        # The prompt may be too long for an argument, and is stored already.
        "question": job.question and job.question._replace(prompt="")._asdict(),
        "run": job.run,
        "since": job.since,
        "awaited": job.after,
        "follows_target": job.follows_target,
        "follow_up": job.follow_up,
        "ticket": job.ticket and [job.ticket.path.name, job.ticket.descriptor],
        "lender": job.lender,
    }
    with log_file.appending(worktree) as log:
        keep = [lock.descriptor for lock in handed]
        session.spawn(worktree.repo, "supervise", json.dumps(orders), output=log, keep=keep)
    for lock in handed:
        lock.hand_over()
    return RunResult(described, "running", None, None, tuple(worktree.repo.reporter.warnings))


def take_over(repo: Repo, encoded_orders: str) -> Job:
    """The supervisor's side of `detach`."""
    orders = json.loads(encoded_orders)
    worktree = Worktree.load(repo, orders["record"])
    if not worktree or not worktree.record.run:
        raise select.not_found(repo, orders["record"])
    run = orders.get("run", worktree.record.run)
    follow_up = orders.get("follow_up")
    ticket = orders.get("ticket")
    question = None
    if fields := orders.get("question"):
        prompt = queued.prompt_of(worktree, run) if follow_up else asking.stored_prompt(worktree)
        question = Question(**fields)._replace(prompt=prompt)
    return Job(
        worktree,
        Lock(leases.run_lease(repo, run), orders["lease"]),
        RunOptions(**orders["options"]),
        reused=orders["reused"],
        stays_owned=orders["stays_owned"],
        slots=orders["slots"],
        question=question,
        subfolder=orders.get("subfolder", "."),
        since=orders.get("since", worktree.record.created),
        after=orders.get("awaited", {}),
        follows_target=orders.get("follows_target", False),
        follow_up=follow_up and FollowUp(*follow_up),
        ticket=ticket and Lock(repo.lock_path(ticket[0]), ticket[1]),
        lender=orders.get("lender"),
    )
