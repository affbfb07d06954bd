"""Which processes use a folder, which belong to a run, and how they are ended."""

from __future__ import annotations

import os
import re
import signal
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from git_agent_wt.git import names, spelling
from git_agent_wt.git.uncommitted import LOOKING
from git_agent_wt.guard.findings import Process
from git_agent_wt.system import files, process_table
from git_agent_wt.system.process_table import OpenFiles, ProcessRow
from git_agent_wt.wording import some

RUN_MARK = "AGENTWT_RUN"
"""The variable that names the run to which a process belongs."""
_WATCHERS = re.compile(r"\S*(git(-| )fsmonitor--daemon|watchman)\b")
_SHARED_DAEMON = re.compile(r".*\bcodex app-server (daemon\b|.*--managed-daemon)")
_SECONDS_TO_LEAVE = 0.5
_STDIN, _STDOUT, _STDERR = "0", "1", "2"
_GRACE_SECONDS = 5.0


def using(folder: Path, spare_caller: bool = False, client: int | None = None) -> list[Process]:
    """The processes that have their directory, program or an open file in the folder.

    With `spare_caller`, this process, its ancestors and its pipeline are overlooked. So is all
    that the process `client` has started.
    """
    opened = _open_files()
    inside = _with_a_file_in(os.path.realpath(folder), opened)
    if not inside:
        return []
    rows = process_table.read()
    if spare_caller:
        inside -= _caller(rows, opened)
    if client:
        inside -= _with_descendants(rows, {client})
    return [
        Process(pid, rows[pid].command)
        for pid in sorted(inside)
        if pid in rows and not _only_looks(rows[pid])
    ]


def staying_in(folder: Path, spare_caller: bool, client: int | None) -> list[Process]:
    """The processes still using the folder after a prompt's git or an exiting helper has had time to leave."""
    if not using(folder, spare_caller, client):
        return []
    deadline = time.monotonic() + _SECONDS_TO_LEAVE  # on a busy machine, one look takes as long
    while (found := using(folder, spare_caller, client)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return found


def of_runs(runs: Sequence[str], leader: int | None = None) -> set[int]:
    """The leader, the processes that carry a run's mark, and the descendants of both.

    That includes orphans. It leaves out a supervisor that one of them detached, which has dropped
    the mark and is no longer their child. It leaves out Codex's daemon too, which serves other runs.
    """
    rows = process_table.read()
    found = {
        pid
        for pid, row in rows.items()
        if pid == leader or any(row.has_variable(RUN_MARK, run) for run in runs)
    }
    daemons = {pid for pid, row in rows.items() if _SHARED_DAEMON.match(row.command)}
    return _with_descendants(rows, found) - _with_descendants(rows, daemons) - {os.getpid()}


def enclosing_runs() -> Iterator[str]:
    """The marks of this process and of its ancestors, the nearest first.

    A client may strip the mark from its MCP server, but carries it itself.
    """
    yield os.environ.get(RUN_MARK, "")
    pid = os.getppid()
    while pid and (row := process_table.one(pid)):
        yield from re.findall(rf"(?:^| ){RUN_MARK}=(\w+)", row.environment)
        pid = row.parent


def _with_descendants(rows: Mapping[int, ProcessRow], pids: set[int]) -> set[int]:
    found = set(pids)
    while children := _children(rows, found) - found:
        found |= children
    return found


def children_of(parent: int) -> set[int]:
    """The living children of a process."""
    return _children(process_table.read(), {parent})


def _children(rows: Mapping[int, ProcessRow], parents: set[int]) -> set[int]:
    return {pid for pid, row in rows.items() if row.parent in parents}


def _open_files() -> OpenFiles:
    """What each process has open. Of this one, only its directory and standard streams count."""
    opened = process_table.open_files()
    ours = opened.get(os.getpid(), {})
    opened[os.getpid()] = {
        name: path for name, path in ours.items() if name in ("cwd", _STDIN, _STDOUT, _STDERR)
    }
    return opened


def _with_a_file_in(folder: str, opened: OpenFiles) -> set[int]:
    # The system gives the disk's spelling, which need not be that of a setting.
    form = names.folded if spelling.is_ignored_in(Path(folder)) else str
    folder = form(folder)
    return {
        pid
        for pid, paths in opened.items()
        if any(files.is_within(form(path), folder) for path in paths.values())
    }


def _only_looks(row: ProcessRow) -> bool:
    return bool(_WATCHERS.match(row.command)) or row.has_variable(LOOKING, "1")


def _caller(rows: Mapping[int, ProcessRow], opened: OpenFiles) -> set[int]:
    """This process, its ancestors and its pipeline.

    The process group will not do: a script's background jobs share that.
    """
    lineage = set()
    pid = os.getpid()
    while pid in rows and pid not in lineage:
        lineage.add(pid)
        pid = rows[pid].parent
    siblings = _children(rows, lineage) - lineage
    return lineage | _pipeline(siblings, opened)


def _pipeline(candidates: set[int], opened: OpenFiles) -> set[int]:
    """This process, and the candidates that a chain of pipes joins to it."""
    pipeline = {os.getpid()}

    def pipes(pids: Iterable[int], *streams: str) -> set[str]:
        paths = (opened.get(pid, {}).get(stream, "") for pid in pids for stream in streams)
        return {path for path in paths if path.startswith("pipe:")}

    def is_joined(pid: int) -> bool:
        reads_from_it = pipes([pid], _STDIN) & pipes(pipeline, _STDOUT, _STDERR)
        writes_to_it = pipes([pid], _STDOUT) & pipes(pipeline, _STDIN)
        return bool(reads_from_it or writes_to_it)

    while joined := set(filter(is_joined, candidates - pipeline)):
        pipeline |= joined
    return pipeline


def named(users: Sequence[Process]) -> str:
    """A few of these processes, for a message."""
    return some([f"{user.command[:60]} (process {user.pid})" for user in users], 3)


def send(pids: Iterable[int], number: int) -> None:
    """Signals each process, passing over any that has gone or is another user's."""
    for pid in sorted(pids):
        with suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def end(find: Callable[[], set[int]]) -> None:
    """Asks the processes that `find` names to end, and after a grace kills those that have not.

    `find` is asked again and again, since they may start others. After a second grace it gives up.
    """
    started = time.monotonic()
    asked: set[int] = set()
    # One that was asked is followed to its end, even if `find` loses sight of it.
    while alive := find() | _still_alive(asked):
        waited = time.monotonic() - started
        if waited > 2 * _GRACE_SECONDS:
            return
        if not_yet_asked := alive - asked:
            groups = _suspended_groups(alive)
            send(not_yet_asked, signal.SIGTERM)
            # The whole job: Ctrl-Z has suspended the supervisor too, which must give the verdict.
            send([-group for group in groups], signal.SIGCONT)
        if waited > _GRACE_SECONDS:
            send(alive, signal.SIGKILL)
        asked = alive
        time.sleep(0.03)


def _still_alive(pids: set[int]) -> set[int]:
    if not pids:
        return set()
    return pids & process_table.read().keys()


def _suspended_groups(pids: set[int]) -> set[int]:
    """The process groups of the suspended processes among `pids`."""
    groups = set()
    for pid, row in process_table.read().items():
        if row.stopped and pid in pids:
            with suppress(ProcessLookupError):
                groups.add(os.getpgid(pid))
    # Negated for `kill`, these would mean our own group and every process.
    return groups - {0, 1}
