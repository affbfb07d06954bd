"""The start and end of every call, and the processes that outlive it.

Those are the background tasks, the supervisors of detached runs, and the watchers that take snapshots.
"""

from __future__ import annotations

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import reader
from git_agent_wt.git.calls import clean_environment
from git_agent_wt.git.uncommitted import LOOKING
from git_agent_wt.state.database import UNFINISHED_MIGRATION
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import SPAWNING, signals_blocked
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.worktrees import recover

SCRATCH = "merge-test"
"""The start of a scratch worktree's name."""
_NOT_INHERITED = ("AGENTWT_RUN", "AGENTWT_CHECKED", "AGENTWT_LOOKING", "AGENTWT_OWNER")
_DELAY_SECONDS = 0.25
"""How long a watcher waits to start, so that a short command is spared another Python."""


@contextmanager
def opened(place: Path | None, reporter: Reporter, from_files: bool = False) -> Iterator[Repo]:
    """Finds the repository and mends what was cut short. At the end, starts the background tasks."""
    repo = Repo(place, reporter, from_files)
    try:
        with reader.serving(repo.common), _up_to_date(repo):
            recover.recover(repo)
            yield repo
    finally:
        start_background_tasks(repo)


def _up_to_date(repo: Repo) -> AbstractContextManager[object]:
    """Migrates what release 1.x has stored, if that is still to do."""
    is_done = repo.database.exists and not (repo.state / UNFINISHED_MIGRATION).exists()
    if is_done or not repo.state.is_dir():
        return nullcontext()
    from git_agent_wt.worktrees import migration

    return migration.migrated(repo)


def spawn(
    repo: Repo,
    *args: str,
    output: int = subprocess.DEVNULL,
    keep: Sequence[int] = (),
    delay: float = 0,
) -> int:
    """Starts `cli/background.py` in a session of its own, with the descriptors in `keep`.

    Returns its process id. During the `delay`, it is only a sleeping shell.
    """
    environment = clean_environment()
    for name in _NOT_INHERITED:
        environment.pop(name, None)
    if args[0] == "watch":
        environment[LOOKING] = "1"
    return _start_python([str(repo.home), *args], environment, output, keep, delay)


def _start_python(
    args: Sequence[str], environment: dict[str, str], output: int, keep: Sequence[int], delay: float
) -> int:
    # -P keeps Python from importing from the directory that it is in.
    command = [sys.executable, "-P", "-m", "git_agent_wt.cli.background", *args]
    if delay:
        command = ["/bin/sh", "-c", f'sleep {delay}; exec "$@"', "sh", *command]
    with SPAWNING:
        process = subprocess.Popen(
            command,
            cwd="/",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=keep,
            start_new_session=True,
        )
    with signals_blocked():  # reaped, or a long-lived caller would collect zombies
        threading.Thread(target=process.wait, daemon=True).start()
    return process.pid


def start_background_tasks(repo: Repo) -> None:
    """Hands the background tasks that this caller has collected to a detached process."""
    if repo.background_tasks:
        with suppress(OSError):  # `gc` does them later
            spawn(repo, "housekeeping", *sorted(repo.background_tasks))
        repo.background_tasks.clear()


def schedule_gc(repo: Repo) -> None:
    """Adds `gc` to the background tasks if it is due.

    The `post-checkout` hook reads the same stamp, so as to start no Python when nothing is due.
    """
    interval = repo.config.gc_interval
    if interval is None or not repo.state.is_dir() or _is_called_from_scratch(repo):
        return
    stamp = repo.state / "last-gc"
    last = files.read_line(stamp) or ""
    if last.isdecimal() and 0 <= time.time() - int(last) < interval:
        return
    with suppress(OSError):
        files.write_atomically(stamp, f"{int(time.time())}\n")
        repo.background_tasks.add("gc")


def _is_called_from_scratch(repo: Repo) -> bool:
    """Whether the caller is a scratch worktree's hook or test. A dry run has those, and cleans nothing."""
    is_of_this_repository = os.environ.get("AGENTWT_MAIN") == str(repo.home)
    return is_of_this_repository and os.environ.get("AGENTWT_NAME", "").startswith(f"{SCRATCH}-")


def start_watcher(worktree: Worktree, lease: Path, owner: str = "") -> int | None:
    """Watches for as long as that lock is held, and the worktree has that owner if one is given.

    Returns the watcher's process group, or None if there is none.
    """
    with suppress(AgentwtError, OSError):  # the next snapshot says what is wrong
        if worktree.repo.config.timeline_size:
            orders = (worktree.key, worktree.id, lease.name, owner)
            return spawn(worktree.repo, "watch", *orders, delay=_DELAY_SECONDS)
    return None


@contextmanager
def watching(worktree: Worktree, lease: Path) -> Iterator[None]:
    """Watches during the block. If this process is killed, it goes on while the lease is held."""
    group = start_watcher(worktree, lease)
    try:
        yield
    finally:
        if group:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(group, signal.SIGKILL)
            _delete_its_lock_file(worktree)


def _delete_its_lock_file(worktree: Worktree) -> None:
    """Deletes the lock file that a watcher leaves if it is killed in the middle of a look."""
    repo = worktree.repo
    name = repo.timeline_lock(worktree.id)
    if repo.lock_path(name).exists():
        with suppress(AgentwtError, OSError):
            if lock := repo.try_lock(name, timeout=1):
                lock.release()


def snapshot_before(worktree: Worktree, is_fresh: bool, label: str = "the run") -> None:
    """The snapshot before a command. A fresh checkout that nothing was added to needs none."""
    if not is_fresh or worktree.record.forked_at or (worktree.admin / "agentwt").exists():
        from git_agent_wt.timeline import snapshots

        snapshots.try_to_take(worktree, "before", label)
