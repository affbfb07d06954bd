"""Which processes use a folder, and which belong to a run: from /proc on Linux, else lsof and ps.

A process that cannot be read counts as absent. Refusing for those would refuse always.
"""

from __future__ import annotations

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.guard.findings import Process
from git_agent_wt.repo import files
from git_agent_wt.repo.git import SPAWNING
from git_agent_wt.repo.uncommitted import LOOKING

RUN_MARK = "AGENTWT_RUN"
_WATCHERS = re.compile(r"\S*(git(-| )fsmonitor--daemon|watchman)\b")
_SETTLE_SECONDS = 0.5
_GRACE_SECONDS = 5.0
_PROC = sys.platform == "linux"

OpenFiles = dict[int, dict[str, str]]
"""For each process, what it has open, by descriptor or as `cwd`."""


class Row(NamedTuple):
    parent: int
    command: str
    environment: str
    stopped: bool


def using(folder: Path, spare_caller: bool = False) -> list[Process]:
    """Those with their directory, program or an open file there, right now."""
    real = os.path.realpath(folder)
    opened = _open_files()
    opened[os.getpid()] = {
        fd: to for fd, to in opened.get(os.getpid(), {}).items() if fd in ("cwd", "0", "1", "2")
    }
    inside = [
        pid
        for pid, held in opened.items()
        if any(files.is_within(to, real) for to in held.values())
    ]
    if not inside:
        return []
    rows = _table()
    spared = _caller(rows, opened) if spare_caller else set()
    return [
        Process(pid, rows[pid].command)
        for pid in sorted(inside)
        if pid in rows and pid not in spared
        if not _WATCHERS.match(rows[pid].command) and not _is_marked(rows[pid], LOOKING, "1")
    ]


def staying_in(folder: Path, spare_caller: bool) -> list[Process]:
    """Like `using`, but gives a shell prompt's git or an agent's exiting helper a moment to leave."""
    deadline = time.monotonic() + _SETTLE_SECONDS
    while (found := using(folder, spare_caller)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def of_runs(runs: Sequence[str], leader: int | None = None) -> set[int]:
    """The processes that carry a run's mark, orphans included, and their descendants. A supervisor that
    one of them detached has dropped the mark, and is no longer their child either."""
    rows = _table()
    found = {
        pid
        for pid, row in rows.items()
        if pid == leader or any(_is_marked(row, RUN_MARK, run) for run in runs)
    }
    while children := {pid for pid, row in rows.items() if row.parent in found} - found:
        found |= children
    return found - {os.getpid()}


def children_of(parent: int) -> list[int]:
    return [pid for pid, row in _table().items() if row.parent == parent]


def end(find: Callable[[], set[int]]) -> None:
    """Asks the processes to end, and after a grace kills those that have not."""
    started = time.monotonic()
    asked: set[int] = set()
    while alive := find() | (asked and asked & _table().keys()):
        waited = time.monotonic() - started
        if waited > 2 * _GRACE_SECONDS:
            return
        if alive - asked:
            suspended = [pid for pid, row in _table().items() if row.stopped and pid in alive]
            groups = _groups(suspended)
            send(alive - asked, signal.SIGTERM)
            # The whole job: Ctrl-Z has suspended the supervisor too, which must give the verdict.
            send((-group for group in groups), signal.SIGCONT)
        if waited > _GRACE_SECONDS:
            send(alive, signal.SIGKILL)
        asked = alive
        time.sleep(0.03)


def _groups(pids: Iterable[int]) -> set[int]:
    found = set()
    for pid in pids:
        with suppress(ProcessLookupError):
            found.add(os.getpgid(pid))
    return found - {0, 1}


def send(pids: Iterable[int], number: int) -> None:
    for pid in sorted(pids):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _is_marked(row: Row, variable: str, value: str) -> bool:
    return f" {variable}={value} " in f" {row.environment} "


def _caller(rows: Mapping[int, Row], opened: OpenFiles) -> set[int]:
    """Ourselves, our ancestors and our pipeline. Not our process group: a script's background jobs
    share that."""
    lineage, pid = set(), os.getpid()
    while pid in rows and pid not in lineage:
        lineage.add(pid)
        pid = rows[pid].parent

    def pipes(pids: Iterable[int], *descriptors: str) -> set[str]:
        ends = (opened.get(pid, {}).get(fd, "") for pid in pids for fd in descriptors)
        return {end for end in ends if end.startswith("pipe:")}

    pipeline = {os.getpid()}
    siblings = {pid for pid, row in rows.items() if row.parent in lineage} - lineage
    while joined := {
        pid
        for pid in siblings - pipeline
        if pipes([pid], "0") & pipes(pipeline, "1", "2") or pipes([pid], "1") & pipes(pipeline, "0")
    }:
        pipeline |= joined
    return lineage | pipeline


def _pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _open_files() -> OpenFiles:
    if not _PROC:
        return parse_lsof(_output("lsof", "-n", "-P", "-w", "-F", "pftdn"))
    opened: OpenFiles = {}
    for pid in _pids():
        with suppress(OSError):
            held = opened[pid] = {"cwd": os.readlink(f"/proc/{pid}/cwd")}
            for name in ("exe", *(f"fd/{fd}" for fd in os.listdir(f"/proc/{pid}/fd"))):
                try:  # noqa: SIM105 (this loop is hot)
                    held[name.removeprefix("fd/")] = os.readlink(f"/proc/{pid}/{name}")
                except OSError:
                    pass
    return opened


def parse_lsof(listing: str) -> OpenFiles:
    opened: OpenFiles = {}
    held: dict[str, str] = {}
    descriptor = kind = device = ""
    for line in filter(None, listing.split("\n")):
        field, value = line[0], line[1:]
        if field == "p":
            held = opened.setdefault(int(value), {})
        elif field == "f":
            descriptor = value if value not in held else f"{value}{len(held)}"
        elif field == "t":
            kind = value
        elif field == "d":
            device = value
        elif field == "n":
            # macOS gives a pipe's end its own address as the device, and its peer's as the name.
            ends = sorted([device, value.removeprefix("->")])
            escaped = re.sub(
                rb"\\x([0-9a-f]{2})", lambda m: bytes([int(m[1], 16)]), os.fsencode(value)
            )
            held[descriptor] = f"pipe:{ends}" if kind == "PIPE" else os.fsdecode(escaped)
    return opened


def _table() -> dict[int, Row]:
    """The living processes."""
    if not _PROC:
        return read_ps()
    rows = {}
    for pid in _pids():
        with suppress(OSError, ValueError):
            state, parent = _proc_file(pid, "stat").rpartition(")")[2].split()[:2]
            if state != "Z":
                rows[pid] = Row(int(parent), _proc_file(pid, "cmdline"), "", state == "T")
                rows[pid] = rows[pid]._replace(environment=_proc_file(pid, "environ"))
    return rows


def read_ps() -> dict[int, Row]:
    def listing(*flags: str) -> dict[int, list[str]]:
        lines = _output("ps", "axww", *flags, "-o", "pid=,ppid=,state=,command=").split("\n")
        return {
            int(row[0]): row[1:]
            for line in lines
            if len(row := line.split(None, 3)) == 4 and row[0].isdigit()
        }

    environments = listing("-E" if sys.platform == "darwin" else "e")
    return {
        pid: Row(int(parent), command, environments.get(pid, [""])[-1], state.startswith("T"))
        for pid, (parent, state, command) in listing().items()
        if pid in environments and not state.startswith("Z")
    }


def _proc_file(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read()).replace("\0", " ").strip()


def _output(*command: str) -> str:
    search_path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"])
    with SPAWNING:
        process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": search_path},
        )
    if not (output := process.communicate()[0]):
        raise OSError(f"{command[0]} listed no process")
    return os.fsdecode(output)
