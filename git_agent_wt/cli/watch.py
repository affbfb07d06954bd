"""Shows a fan-out while it runs: a live line for each attempt on a terminal, plain lines otherwise."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence

from git_agent_wt.actions import detached
from git_agent_wt.cli import render, text
from git_agent_wt.cli.terminal import Terminal, is_screen
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo


def until_done(out: Terminal, repo: Repo, attempts: Sequence[Record]) -> bool:
    """False if it was interrupted, and stopped them."""
    busy, announced = list(attempts), set[str]()
    try:
        while busy := _step(out, repo, busy, announced):
            time.sleep(0.1)
    except KeyboardInterrupt:
        out.draw([])
        detached.stop_all(repo, busy)
        _step(out, repo, busy, announced)
        return False
    finally:
        out.draw([])
    return True


def _step(
    out: Terminal, repo: Repo, attempts: Sequence[Record], announced: set[str]
) -> list[Record]:
    busy, rows = [], []
    for record in attempts:
        is_busy, started = (
            detached.is_busy(repo, record),
            detached.again(repo, record).record.started,
        )
        if started and record.id not in announced and not is_screen(sys.stderr):
            announced.add(record.id)
            out.tell("note", f"{record.name}: started")
        if not is_busy:
            result = detached.result_of(repo, record)
            for warning in result.warnings:
                out.tell("warning", f"{record.name}: {warning}")
            out.tell("note", render.one_line(result))
            continue
        busy.append(record)
        if is_screen(sys.stderr):
            said = (
                text.program_output(detached.log_tail(repo, record, 400))
                .strip()
                .rpartition("\n")[2]
            )
            rows.append(
                (
                    record.name,
                    f"running {text.age(time.time() - started)}" if started else "waiting",
                    said,
                )
            )
    if rows:
        # Lines that scroll off the screen could not be redrawn.
        room = max(os.get_terminal_size(sys.stderr.fileno()).lines - 2, 4)
        out.draw(
            text.table(rows[:room], None) + [f"and {len(rows) - room} more"] * (len(rows) > room)
        )
    return busy
