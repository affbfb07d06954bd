"""Starts processes that outlive the caller: the chores, watchers, and supervisors of detached runs."""

from __future__ import annotations

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from git_agent_wt.repo import files
from git_agent_wt.repo.git import clean_environment
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.spawning import SPAWNING
from git_agent_wt.repo.uncommitted import LOOKING

_NOT_INHERITED = ("AGENTWT_RUN", "AGENTWT_CHECKED", "AGENTWT_LOOKING", "AGENTWT_OWNER")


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
    # -P keeps Python from importing from the directory that it is in.
    command = [sys.executable, "-P", "-m", "git_agent_wt.cli.background", str(repo.home), *args]
    if delay:
        command = ["/bin/sh", "-c", f'sleep {delay}; exec "$@"', "sh", *command]
    if args[0] == "watch":
        environment[LOOKING] = "1"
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
    _reap_later(process)
    return process.pid


def _reap_later(process: subprocess.Popen[bytes]) -> None:
    """A long-lived caller would collect zombies otherwise.

    The thread starts with all signals blocked, so that it takes none from a relay.
    """
    before = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        threading.Thread(target=process.wait, daemon=True).start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def start_chores(repo: Repo) -> None:
    """Hands the chores that this caller has collected to a background process."""
    if repo.chores:
        with suppress(OSError):  # `gc` does them later
            spawn(repo, "chores", *sorted(repo.chores))
        repo.chores.clear()


def schedule_gc(repo: Repo) -> None:
    """Adds `gc` to the chores if it is due.

    The `post-checkout` hook reads the same stamp, so as to start no Python when nothing is due.
    """
    interval = repo.config.gc_interval
    if interval is None or not repo.state.is_dir():
        return
    stamp = repo.state / "last-gc"
    last = files.read_line(stamp) or ""
    if last.isdecimal() and 0 <= time.time() - int(last) < interval:
        return
    with suppress(OSError):
        files.write_atomically(stamp, f"{int(time.time())}\n")
        repo.chores.add("gc")
