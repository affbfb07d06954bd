"""The entry point of our detached processes: housekeeping, a watcher, a dispatcher and a supervisor."""

from __future__ import annotations

import importlib
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from git_agent_wt.cli.terminal import Terminal
    from git_agent_wt.runs.job import Job
    from git_agent_wt.state.repository import Repo

_TASKS_IN_ORDER = ("shrink", "gc", "settle", "refill")
_FOR_A_WATCHER = ("system", "git", "state", "changes", "timeline")
_FOR_A_SUPERVISOR = (
    *_FOR_A_WATCHER,
    *("history", "guard", "trash", "status", "workspace", "worktrees", "runs"),
)


def main(place: str, task: str, *args: str) -> None:
    """Does the task, `housekeeping`, `watch`, `dispatch` or `supervise`, in the repository at `place`."""
    if task == "housekeeping":
        os.nice(10)  # before the imports, which would compete with the caller
    from git_agent_wt.cli.terminal import Terminal
    from git_agent_wt.errors import AgentwtError, explain

    out = Terminal()
    try:
        with out.repo(Path(place)) as repo:
            if task == "housekeeping":
                _do_background_tasks(repo, args)
            elif task == "watch":
                _watch(repo, *args)
            elif task == "dispatch":
                _dispatch(out, repo, *args)
            else:
                _supervise(out, repo, *args)
    except (AgentwtError, OSError) as error:
        out.fail(explain(error))


def _watch(repo: Repo, *orders: str) -> None:
    from git_agent_wt.timeline import watching

    _load(_FOR_A_WATCHER)
    watching.watch(repo, *orders)


def _supervise(out: Terminal, repo: Repo, run: str, descriptor: str, name: str) -> None:
    from git_agent_wt.cli import verdicts
    from git_agent_wt.runs import detach, lifecycle

    _load(_FOR_A_SUPERVISOR)
    job = detach.take_over(repo, run, repo.inherited_lease(run, int(descriptor)))
    if job.task.options.is_judged:
        _load(["gate", "landing"])
    verdicts.attend(out, job, lifecycle.Console())


def _dispatch(out: Terminal, repo: Repo, dispatcher: str, descriptor: str) -> None:
    from git_agent_wt.cli import verdicts
    from git_agent_wt.errors import AgentwtError, explain
    from git_agent_wt.runs import lifecycle, log_file
    from git_agent_wt.runs.dispatcher import Dispatcher

    def conclude(job: Job) -> None:
        """A run that never starts needs no process of its own, so this one writes to its log."""
        out.warnings, out.warned = [], []
        with log_file.appending(job.worktree) as log:
            os.dup2(log, sys.stderr.fileno())
        try:
            verdicts.attend(out, job, lifecycle.Console())
        except (AgentwtError, OSError) as error:
            out.fail(explain(error))

    lease = repo.inherited_lease(dispatcher, int(descriptor))
    try:
        Dispatcher(repo, dispatcher, lease, conclude).dispatch()
    finally:
        lease.release()


def _load(folders: Sequence[str]) -> None:
    """Loads all their modules now, since an upgrade may replace them while this process lives."""
    package = Path(__file__).parent.parent
    for folder in folders:
        for path in sorted((package / folder).glob("[a-z]*.py")):
            importlib.import_module(f"git_agent_wt.{folder}.{path.stem}")


def _do_background_tasks(repo: Repo, tasks: Sequence[str]) -> None:
    """Does each task, given as KIND or KIND:NAME. One that fails is left for a later time."""
    from git_agent_wt.errors import AgentwtError

    started = time.monotonic()
    for task in sorted(tasks, key=lambda task: _TASKS_IN_ORDER.index(task.partition(":")[0])):
        kind, _, name = task.partition(":")
        if kind in ("settle", "refill"):
            # The second of the checkout must be over, and a short run must not compete with a refill.
            time.sleep(max(0, started + 1 - time.monotonic()))
        with suppress(AgentwtError, OSError):
            _do_background_task(repo, kind, name)


def _do_background_task(repo: Repo, kind: str, name: str) -> None:
    if kind == "shrink":
        from git_agent_wt.trash import tidy

        tidy.tidy(repo, expire=False, wait=False)
    elif kind == "gc":
        from git_agent_wt.actions import gc

        gc.gc(repo, wait=False)
    elif kind == "refill":
        from git_agent_wt.actions import pool

        pool.refill(repo)
    else:
        from git_agent_wt.workspace import checkout

        checkout.settle_if_free(repo, name)


if __name__ == "__main__":
    main(*sys.argv[1:])
