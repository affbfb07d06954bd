"""`wait`, `stop` and `logs`: following runs that someone else supervises."""

from __future__ import annotations

import math
import os
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases, processes
from git_agent_wt.runs import log_file
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import ALL_STOPPED, STOPPED, Pause
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.running import StopRequest, WaitRequest
from git_agent_wt.wording import some
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Selection

if TYPE_CHECKING:
    from git_agent_wt.runs.verdict import RunResult

_BLOCK_BYTES = 1 << 16
_LONGEST_TEXT = 32 << 20


def wait(repo: Repo, request: WaitRequest) -> list[RunResult]:
    """Waits until all the runs have ended, or the first has, or the time is up, and reports on each."""
    from git_agent_wt.runs import verdict

    worktrees = to_wait_for(repo, request)
    deadline = time.monotonic() + (math.inf if request.timeout is None else request.timeout)
    names = some([worktree.name for worktree in worktrees], 3)
    with repo.reporter.progress(f"waiting for {names}"):
        while must_wait(worktrees, request.first) and time.monotonic() < deadline:
            time.sleep(pause_for(worktrees))
    return [verdict.result_of(worktree) for worktree in worktrees]


def to_wait_for(repo: Repo, request: WaitRequest) -> list[Worktree]:
    """The worktrees that the request means."""
    if request.first and not request.names and request.group is None:
        return _busy_but_for_the_caller(repo)
    return _chosen(repo, request)


def _busy_but_for_the_caller(repo: Repo) -> list[Worktree]:
    own_run = os.environ.get(processes.RUN_MARK)
    busy = leases.busy_among(select.with_planned(repo))
    return [each for each in busy if each.run.id != own_run and not each.record.scratch]


def must_wait(worktrees: Sequence[Worktree], for_the_first: bool) -> bool:
    """Whether any of the worktrees is still busy; or `for_the_first`, whether all are."""
    if for_the_first:
        return bool(worktrees) and len(leases.busy_among(worktrees)) == len(worktrees)
    # The last ends last, as a rule. A second look finds one that a later landing has set going again.
    return any(map(leases.is_busy, [*reversed(worktrees), *worktrees]))


def pause_for(worktrees: Sequence[Worktree]) -> float:
    """The seconds between two looks at them all."""
    return min(0.05 + len(worktrees) / 200, 1)


def stop(repo: Repo, request: StopRequest) -> list[RunResult]:
    """Ends the runs, and keeps their changes."""
    from git_agent_wt.runs import verdict

    if request.everything and (request.names or request.group is not None):
        raise AgentwtError("usage", "give names, --group or --all, but only one of them")
    worktrees = _busy_but_for_the_caller(repo) if request.everything else _chosen(repo, request)
    end_runs(repo, worktrees, ALL_STOPPED if request.everything else STOPPED)
    return [verdict.result_of(worktree) for worktree in worktrees]


def end_runs(repo: Repo, worktrees: Sequence[Worktree], pause: Pause) -> None:
    """Returns once each run has its verdict. A task, even one that was paused, then has that pause."""
    from git_agent_wt.workspace import supervisor

    if busy := supervisor.stop_runs(repo, worktrees, pause=pause):
        raise AgentwtError("timeout", f"still running: {some([each.name for each in busy])}")
    for worktree in (each for each in worktrees if each.record.pause):
        worktree.note_stop(pause)


def _chosen(repo: Repo, request: WaitRequest | StopRequest) -> list[Worktree]:
    selection = Selection(request.names, request.group, is_still_in_group=_has_landed_itself)
    return select.several(repo, selection, with_removed=True)


def _has_landed_itself(worktree: Worktree) -> bool:
    """Whether a run with `--land` has landed and removed the worktree. Even a late caller is told of that."""
    return bool(worktree.run.landing and worktree.removal and worktree.removal.reason == "merged")


def read_log(worktree: Worktree, follow: bool) -> Iterator[bytes]:
    """The log, in blocks. With `follow`, it goes on until the run has ended."""
    if worktree.is_planned and not worktree.log.exists():
        from git_agent_wt.status import describe

        yield os.fsencode(f"{describe.describe(worktree).why}\n")
        while follow and leases.is_busy(worktree) and not worktree.log.exists():
            time.sleep(0.1)
        if not worktree.log.exists():
            return
    with log_file.opened(worktree) as file:
        while True:
            if file.tell() > os.fstat(file.fileno()).st_size:  # it has been trimmed
                file.seek(log_file.KEPT_BYTES)
            more_may_come = follow and leases.is_busy(worktree)
            while block := file.read(_BLOCK_BYTES):
                yield block
            if not more_may_come:
                return
            time.sleep(0.1)


def as_text(blocks: Iterator[bytes]) -> str:
    """The whole log. Raises if it is too long to hold in memory."""
    whole = bytearray()
    for block in blocks:
        whole += block
        if len(whole) > _LONGEST_TEXT:
            raise AgentwtError(
                "large-file", "the log is longer than 32 MiB; read it without --json"
            )
    return whole.decode(errors="replace")
