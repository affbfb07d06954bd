"""Shows a fan-out while it runs: a live line for each attempt on a terminal, else plain lines."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence

from git_agent_wt.actions import stop
from git_agent_wt.cli import text
from git_agent_wt.cli.render import runs
from git_agent_wt.cli.terminal import Terminal, is_screen
from git_agent_wt.guard import leases
from git_agent_wt.runs import log_file, verdict
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.worktrees import select

_TAIL_BYTES = 400


def until_done(out: Terminal, repo: Repo, attempts: Sequence[Worktree]) -> bool:
    """Follows the attempts to their end. False if it was interrupted, and stopped them."""
    busy = list(attempts)
    announced: set[str] = set()
    try:
        while busy := _look(out, busy, announced):
            time.sleep(0.1)
    except KeyboardInterrupt:
        out.draw([])
        stop.stop(repo, busy)
        _look(out, busy, announced)
        return False
    finally:
        out.draw([])
    return True


def _look(out: Terminal, attempts: Sequence[Worktree], announced: set[str]) -> list[Worktree]:
    """Shows what is new, and returns the attempts that are still busy."""
    busy = []
    for worktree in attempts:
        is_busy = leases.is_busy(worktree)
        if not is_screen(sys.stderr) and worktree.id not in announced and _started(worktree):
            announced.add(worktree.id)
            out.tell("note", f"{worktree.name}: started")
        if is_busy:
            busy.append(worktree)
        else:
            result = verdict.result_of(worktree)
            runs.warnings(out, result)
            out.tell("note", runs.one_line(result))
    if busy and is_screen(sys.stderr):
        _draw(out, busy)
    return busy


def _draw(out: Terminal, busy: Sequence[Worktree]) -> None:
    # Lines that scroll off the screen could not be redrawn.
    room = max(os.get_terminal_size(sys.stderr.fileno()).lines - 2, 4)
    lines = text.table([_row(worktree) for worktree in busy[:room]], None)
    if len(busy) > room:
        lines.append(f"and {len(busy) - room} more")
    out.draw(lines)


def _row(worktree: Worktree) -> tuple[str, str, str]:
    started = _started(worktree)
    state = f"running {text.age(time.time() - started)}" if started else "waiting"
    output = text.program_output(log_file.tail(worktree, _TAIL_BYTES))
    return worktree.name, state, output.strip().rpartition("\n")[2]


def _started(worktree: Worktree) -> float | None:
    return select.again(worktree).worktree.record.started
