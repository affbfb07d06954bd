"""Asks the system about its processes: through /proc on Linux, elsewhere through lsof and ps.

A process that cannot be read counts as absent. Refusing for those would refuse always.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.repo.git import SPAWNING

_HAS_PROC = sys.platform == "linux"

OpenFiles = dict[int, dict[str, str]]
"""For each process, what it has open, by descriptor or as `cwd`. A pipe starts with `pipe:`."""


class Row(NamedTuple):
    """One living process."""

    parent: int
    command: str
    environment: str
    """Its variables, as NAME=VALUE with spaces between."""
    stopped: bool

    def has_variable(self, name: str, value: str) -> bool:
        """Whether the process was started with the variable set to that value."""
        return f" {name}={value} " in f" {self.environment} "


def read() -> dict[int, Row]:
    """The living processes, by id."""
    return _rows_from_proc() if _HAS_PROC else _rows_from_ps()


def open_files() -> OpenFiles:
    """What each process has open."""
    return _open_files_from_proc() if _HAS_PROC else _open_files_from_lsof()


def _rows_from_proc() -> dict[int, Row]:
    rows = {}
    for pid in _proc_pids():
        with suppress(OSError, ValueError):
            after_the_name = _proc_file(pid, "stat").rpartition(")")[2]
            state, parent = after_the_name.split()[:2]
            if state != "Z":
                command = _proc_file(pid, "cmdline")
                rows[pid] = Row(int(parent), command, _proc_environment(pid), state == "T")
    return rows


def _open_files_from_proc() -> OpenFiles:
    opened: OpenFiles = {}
    for pid in _proc_pids():
        with suppress(OSError):
            paths = {"cwd": os.readlink(f"/proc/{pid}/cwd")}
            opened[pid] = paths
            descriptors = [f"fd/{number}" for number in os.listdir(f"/proc/{pid}/fd")]
            for link in ("exe", *descriptors):
                try:  # noqa: SIM105 (this loop is hot)
                    paths[link.removeprefix("fd/")] = os.readlink(f"/proc/{pid}/{link}")
                except OSError:
                    pass
    return opened


def _proc_pids() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _proc_environment(pid: int) -> str:
    """Empty for another user's process, which still belongs in the table."""
    try:
        return _proc_file(pid, "environ")
    except OSError:
        return ""


def _proc_file(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read()).replace("\0", " ").strip()


def _rows_from_ps() -> dict[int, Row]:
    # ps shows the environment only as a tail of the command, so it is asked with and without.
    with_environment = _ps("-E" if sys.platform == "darwin" else "e")
    return {
        pid: row._replace(environment=with_environment[pid].command)
        for pid, row in _ps().items()
        if pid in with_environment
    }


def _ps(*flags: str) -> dict[int, Row]:
    rows = {}
    for line in _output_of("ps", "axww", *flags, "-o", "pid=,ppid=,state=,command=").split("\n"):
        columns = line.split(None, 3)
        if len(columns) != 4 or not columns[0].isdigit():
            continue
        pid, parent, state, command = columns
        if not state.startswith("Z"):
            rows[int(pid)] = Row(int(parent), command, "", state.startswith("T"))
    return rows


def _open_files_from_lsof() -> OpenFiles:
    """Each line of the listing is one field, named by its first letter. A file's name is last."""
    listing = _output_of("lsof", "-n", "-P", "-w", "-F", "pftdn")
    opened: OpenFiles = {}
    paths: dict[str, str] = {}
    descriptor = kind = device = ""
    for line in listing.split("\n"):
        letter = line[:1]
        value = line[1:]
        if letter == "p":
            paths = opened.setdefault(int(value), {})
        elif letter == "f":
            # Some, such as `txt`, come more than once.
            descriptor = f"{value}{len(paths)}" if value in paths else value
        elif letter == "t":
            kind = value
        elif letter == "d":
            device = value
        elif letter == "n":
            paths[descriptor] = _lsof_pipe(device, value) if kind == "PIPE" else _lsof_path(value)
    return opened


def _lsof_pipe(device: str, name: str) -> str:
    """A name that both ends of a pipe share.

    macOS gives an end its own address as the device, and its peer's as the name.
    """
    ends = sorted([device, name.removeprefix("->")])
    return f"pipe:{ends}"


def _lsof_path(name: str) -> str:
    """Undoes the hexadecimal escapes in which lsof writes unprintable bytes."""
    raw = re.sub(rb"\\x([0-9a-f]{2})", lambda match: bytes([int(match[1], 16)]), os.fsencode(name))
    return os.fsdecode(raw)


def _output_of(*command: str) -> str:
    search_path = os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin"])
    with SPAWNING:
        process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env={"PATH": search_path},
        )
    output, _ = process.communicate()
    if not output:
        raise OSError(f"{command[0]} listed no process")
    return os.fsdecode(output)
