"""`ask --resume`: paused tasks go back into the queue, each with its stored prompt and options.

A task goes on from where it was. So an agent whose turn is done is not asked again.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from git_agent_wt.guard import leases
from git_agent_wt.runs import detach
from git_agent_wt.runs.asking import Question
from git_agent_wt.runs.job import Dispatch, Task
from git_agent_wt.state import tables
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import Phase, Run, Standing
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, stored
from git_agent_wt.worktrees import conversations, planned, select


class Resumption(NamedTuple):
    """A paused task, with what its caller wants otherwise than before."""

    worktree: Worktree
    agent: Question | None = None
    """Who is to go on with it. The prompt of this does not count."""
    item_prompt: str | None = None
    """What its item says by now."""
    phase: Phase | None = None
    is_confined: bool = False

    def applied_to(self, task: Task) -> Task:
        """The stored task, with those changes."""
        if not (question := task.question):
            return task
        if other := self.agent:
            question = question._replace(
                agent=other.agent, model=other.model, full_access=other.full_access
            )
        if self.item_prompt and task.is_an_item:
            question = question._replace(prompt=self.item_prompt)
        is_confined = task.options.confine or self.is_confined
        return task._replace(question=question, options=task.options._replace(confine=is_confined))


def paused(repo: Repo) -> list[Worktree]:
    """All tasks that could go on, in the order in which they were handed over."""
    everyone = [*select.with_planned(repo), *conversations.unfinished(repo)]
    found = [each for each in everyone if can_go_on(each)]
    return sorted(found, key=lambda each: each.run.since)


def can_go_on(worktree: Worktree) -> bool:
    """Whether the worktree's task is paused, and nobody has entered it."""
    is_entered = worktree.record.state == "active" and not worktree.removal
    return bool(leases.pause_of(worktree)) and not is_entered


def was_stopped_by_name(worktree: Worktree) -> bool:
    """Whether the task goes on only if it, or its group, is named."""
    return bool(worktree.record.pause and worktree.record.pause.kind == "stopped")


def task_of(worktree: Worktree, run: Run | None = None) -> Task:
    """The prompt and options that were stored with the worktree's latest run, or with that one."""
    database = worktree.repo.database
    _, fields = tables.task_of(database, (run or worktree.run).id) or ("", {})
    return stored.convert(database.path, fields, Task)


def go_on(resumptions: Sequence[Resumption], call: Dispatch, is_patient: bool) -> list[Worktree]:
    """Queues the tasks on the call's lease, less those that another caller has just queued."""
    going = []
    for resumption in resumptions:
        worktree = resumption.worktree
        if leases.is_yet_to_start(worktree):  # it waits for an outage to end, and now tries at once
            tables.change_run(worktree.repo.database, worktree.run.id, asked=call.asked)
            going.append(worktree)
            continue
        run = _run_to_go_on_with(worktree)
        task = _with_standing_options(worktree, task_of(worktree, run))._replace(follow_up=None)
        if run.turn != "done":
            task = resumption.applied_to(task)
        run = run._replace(phase=resumption.phase or run.phase)
        run = _queued(worktree, run, task, call)._replace(is_patient=is_patient)
        if worktree.removal:
            going += planned.store(worktree.repo, [_successor(worktree, run, task)])
        elif _queue_again(worktree, run, task):
            going.append(worktree)
    return going


def retry_blocked(landed: Worktree) -> None:
    """Tries again to land the tasks of the same call that something was in the way of."""
    repo, group = landed.repo, landed.record.group
    blocked = [
        Resumption(each)
        for each in Worktree.load_all(repo)
        if each.record.group == group and _is_blocked_from_landing(each)
    ]
    if group and blocked:
        with detach.dispatching(repo) as call:
            go_on(blocked, call._replace(asked=landed.run.asked), landed.run.is_patient)


def _is_blocked_from_landing(worktree: Worktree) -> bool:
    pause = worktree.record.pause
    is_blocked = pause and pause.kind == "blocked" and worktree.run.turn == "done"
    return bool(is_blocked) and can_go_on(worktree) and not leases.is_busy(worktree)


def _run_to_go_on_with(worktree: Worktree) -> Run:
    """The latest run, or the one before a repair that will be taken back."""
    if before := worktree.record.before_repair:
        return tables.run(worktree.repo.database, before[1]) or worktree.run
    return worktree.run


def _with_standing_options(worktree: Worktree, task: Task) -> Task:
    """A repair has none of its own, and leaves the landing to the process that was killed."""
    standing = worktree.record.standing or Standing()
    if not task.question or not task.question.is_repair:
        return task
    options = task.options._replace(
        test=task.question.test, fix=standing.fix, land=standing.land, keep=worktree.record.keep
    )
    return task._replace(options=options, standing=standing, is_alone=not worktree.record.is_a_task)


def _queued(worktree: Worktree, run: Run, task: Task, call: Dispatch) -> Run:
    is_done = run.turn == "done"
    is_an_agent = not is_done and bool(worktree.repo.config.jobs)
    return Run(
        run.id,
        [task.question.agent] if task.question else run.command,
        "queued",
        call.dispatcher,
        since=run.since,
        asked=call.asked,
        client=task.question.agent if task.question else None,
        phase=run.phase,
        after=run.after,
        wants_slot=is_done or not (run.after or run.phase),
        batch=None if is_done else call.batch or run.batch,
        is_an_agent=is_an_agent,
        lender=call.lender if is_an_agent else None,
        turn=run.turn,
        started=run.started,
        landing=run.landing and run.landing._replace(answer=None),
    )


def _queue_again(worktree: Worktree, run: Run, task: Task) -> bool:
    database = worktree.repo.database
    with database.transaction():
        if not worktree.is_current() or leases.is_landing(worktree):
            return False
        if leases.is_alive(worktree.repo, worktree.run):  # it is writing its last lines
            return False
        for lost in leases.lost_follow_ups(worktree):
            tables.change_run(
                database,
                lost.id,
                dispatcher=run.dispatcher,
                asked=run.asked,
                stage="queued",
                wants_slot=False,
            )
        tables.change_run(database, worktree.run.id, stage="ended")
        worktree.queue_again(run)
        if run.turn != "done":
            worktree.note_order(partial(task.put_on, worktree.repo))
        tables.write_task(database, run.id, task)
    return True


def _successor(earlier: Worktree, run: Run, task: Task) -> planned.Draft:
    """A planned worktree for a task whose own was cleaned up unchanged."""
    then = earlier.record
    run = run._replace(id=files.token(), started=None)
    record = Record(
        f"agentwt-{files.token()}",
        then.name,
        then.path,
        then.branch,
        then.base,
        created=then.created,
        used=time.time(),
        state="running",
        target=then.target,
        carried=then.carried,
        group=then.group,
        is_planned=True,
        lineage=then.lineage,
        run=run,
    )
    is_fixed = then.agent and (then.agent.options or {}).keys() & {"base", "pr", "carry"}
    follows_target = bool(then.target) and not is_fixed and not earlier.repo.config.base
    task = task._replace(follows_target=follows_target, reused=False)
    record = task.put_on(earlier.repo, conversations.inherited(record, earlier))
    return planned.Draft(record, task, follows_target, earlier)
