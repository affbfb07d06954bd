"""What runs in a checkout's folder, and on which ports it listens."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git.uncommitted import LOOKING
from git_agent_wt.guard.processes import RUN_MARK
from git_agent_wt.system import files, process_table
from git_agent_wt.system.process_table import ProcessRow


class Resident(NamedTuple):
    """A process that has its directory in a checkout."""

    pid: int
    row: ProcessRow
    ports: list[int]

    def is_of(self, run: str) -> bool:
        """Whether that run has started the process."""
        return bool(run) and self.row.has_variable(RUN_MARK, run)


def residents(folders: Iterable[Path]) -> dict[Path, list[Resident]]:
    """The processes in each of these folders that has any, but for this one. The innermost folder counts."""
    real = {os.path.realpath(folder): folder for folder in sorted(folders, reverse=True)}
    found: dict[Path, list[Resident]] = {}
    for pid, directory in _directories() if real else ():
        top = next((each for each in real if files.is_within(directory, each)), None)
        row = process_table.one(pid) if top and pid != os.getpid() else None
        if top and row and not row.has_variable(LOOKING, "1"):
            found.setdefault(real[top], []).append(Resident(pid, row, _ports(pid)))
    return found


def _directories() -> Iterator[tuple[int, str]]:
    if not os.path.exists("/proc/self/cwd"):
        import psutil

        yield from ((each.pid, each.info["cwd"] or "") for each in psutil.process_iter(["cwd"]))
        return
    for name in filter(str.isdigit, os.listdir("/proc")):  # spares `list` the import
        with suppress(OSError):
            yield int(name), os.readlink(f"/proc/{name}/cwd")


def _ports(pid: int) -> list[int]:
    import psutil

    with suppress(psutil.Error, OSError, SystemError):
        sockets = psutil.Process(pid).net_connections("tcp")
        return sorted({each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN})
    return []
