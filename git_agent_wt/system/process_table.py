"""Asks the system about its processes: through /proc on Linux, elsewhere through psutil and lsof.

A process that cannot be read counts as absent. Refusing for those would refuse always.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.system.locks import SPAWNING

_HAS_PROC = sys.platform == "linux"
_MOST_SECONDS_FOR_LSOF = 30
_STARTS_HOOK = re.compile(r"\bgit[ -]agentwt hook\b")

OpenFiles = dict[int, dict[str, str]]
"""For each process, what it has open, by descriptor or as `cwd`. A pipe starts with `pipe:`."""


class ProcessRow(NamedTuple):
    """One living process."""

    parent: int
    command: str
    environment: str
    """The process's variables, as NAME=VALUE with spaces between."""
    stopped: bool
    started: str
    """When the process started, in a form that can only be compared."""

    def has_variable(self, name: str, value: str) -> bool:
        """Whether the process was started with the variable set to that value."""
        return f" {name}={value} " in f" {self.environment} "


def read() -> dict[int, ProcessRow]:
    """The living processes, by id."""
    if _HAS_PROC:
        pids = _proc_pids()
    else:
        import psutil

        pids = psutil.pids()
    return {pid: row for pid in pids if (row := one(pid))}


def one(pid: int) -> ProcessRow | None:
    """The process with that id, if it is alive."""
    return _row_from_proc(pid) if _HAS_PROC else _row_from_psutil(pid)


def client_of_hook() -> int:
    """The nearest ancestor that is not merely starting `git agentwt hook`."""
    pid = os.getppid()
    while (row := one(pid)) and row.parent and _STARTS_HOOK.search(row.command):
        pid = row.parent
    return pid


def open_files() -> OpenFiles:
    """What each process has open."""
    return _open_files_from_proc() if _HAS_PROC else _open_files_from_lsof()


def _row_from_proc(pid: int) -> ProcessRow | None:
    with suppress(OSError, ValueError, IndexError):
        after_the_name = _proc_file(pid, "stat").rpartition(")")[2].split()
        state, parent, started = after_the_name[0], after_the_name[1], after_the_name[19]
        if state != "Z":
            command = _proc_file(pid, "cmdline")
            return ProcessRow(int(parent), command, _proc_environment(pid), state == "T", started)
    return None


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
    """A process's environment. Empty for another user's process, which still belongs in the table."""
    try:
        return _proc_file(pid, "environ")
    except OSError:
        return ""


def _proc_file(pid: int, name: str) -> str:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read()).replace("\0", " ").strip()


def _row_from_psutil(pid: int) -> ProcessRow | None:
    import psutil

    # On macOS, a process that ends or changes while it is read gives errors that are not psutil's.
    with suppress(psutil.Error, ValueError, OSError, SystemError):
        facts = psutil.Process(pid).as_dict(["ppid", "cmdline", "environ", "status", "create_time"])
        if facts["status"] != psutil.STATUS_ZOMBIE:
            variables = (f"{name}={value}" for name, value in (facts["environ"] or {}).items())
            return ProcessRow(
                parent=facts["ppid"] or 0,
                command=" ".join(facts["cmdline"] or ()),
                environment=" ".join(variables),
                stopped=facts["status"] == psutil.STATUS_STOPPED,
                started=str(facts["create_time"]),
            )
    return None


def _open_files_from_lsof() -> OpenFiles:
    """Open files by process, from lsof. Each line is one field, named by its first letter. A file's name is last."""
    user = os.geteuid()
    only_ours = ("-u", str(user)) if user else ()  # only root can see what others have open
    listing = _output_of("lsof", "-n", "-P", "-w", "-F", "pftdn", *only_ours)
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
    try:
        output, _ = process.communicate(timeout=_MOST_SECONDS_FOR_LSOF)
    except subprocess.TimeoutExpired:
        process.kill()  # and no wait, since one that hangs on a dead mount may not end
        raise OSError(f"{command[0]} gave no answer in {_MOST_SECONDS_FOR_LSOF} seconds") from None
    if not output:
        raise OSError(f"{command[0]} listed no process")
    return os.fsdecode(output)
