"""Runs a user's command or a step of set-up in a worktree, and stops runs from outside.

The command stays in the caller's process group, as it would under `time`, so that the terminal,
Ctrl-C and Ctrl-Z reach it directly. sh cannot pass descriptors to a foreground command, hence
`subprocess`.
"""

from __future__ import annotations

import os
import signal
import subprocess
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import reader
from git_agent_wt.guard import leases, processes
from git_agent_wt.state import git_hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import STOPPED, Pause
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.system.relay import ENDING_SIGNALS, Relay, in_foreground
from git_agent_wt.wording import shell

_TIMED_OUT = 124
NO_INPUT = subprocess.DEVNULL


class Launch(NamedTuple):
    """A command, and how to start it. A stream that is None is inherited."""

    command: Sequence[str]
    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = None
    others: Sequence[int] = ()
    """Further descriptors that it gets."""
    timeout: float | None = None
    run: str | None = None
    """The id that marks its processes, so that they can be found and ended."""
    lease: int | None = None
    """The descriptor of a lock that it keeps held for as long as it lives."""
    confinement: Sequence[str] = ()
    """A command that starts the real one as its only child."""
    subfolder: str = "."
    """Where in the worktree it starts."""
    variables: Mapping[str, str] | None = None
    """What its environment has beyond the worktree's."""
    meanwhile: Callable[[], None] | None = None
    """Called many times a second while it runs."""
    keeps_readers: bool = False
    """Git's readers stay running meanwhile, as the caller has more questions for them."""


class Ended(NamedTuple):
    """How a command ended. The status is the one that a shell would give."""

    status: int
    timed_out: bool = False
    interrupted: bool = False
    cut_short: bool = False
    """The command was an agent client, and failed for want of turns, budget or service."""
    is_outage: bool = False
    """Any other task of that client would have failed so too."""


def in_shell(command: str) -> list[str]:
    """The arguments that run a shell command line."""
    return ["/bin/sh", "-c", "--", command]


def inherited_descriptors() -> list[int]:
    """What our caller opened for the command, as with `<(…)` or `3>file`.

    Ask before any lock is held, since locks are inheritable too.
    """
    found = []
    for number in map(int, files.names_in(Path("/dev/fd"))):
        with suppress(OSError):  # the listing's own
            if number > 2 and os.get_inheritable(number):
                found.append(number)
    return found


def supervise(worktree: Worktree, launch: Launch, relay: Relay | None = None) -> Ended:
    """Runs the command and waits for it. If it is cut short, all that it started is ended too."""
    if not launch.keeps_readers:
        reader.rest()
    run = launch.run or files.token()
    modes = _terminal_modes() if relay else None
    try:
        child = _start(worktree, launch, run)
    except OSError as error:
        return _report_failed_start(worktree, launch.command, error)
    try:
        with relay.listening() if relay else nullcontext():
            timed_out = not _wait(child, _obeying_stop(worktree, launch, child), relay)
    except BaseException:
        _end_all(child, run)
        raise
    status = _TIMED_OUT if timed_out else _shell_status(child.returncode)
    interrupted = _was_asked_to_end(relay) or ended_with(status).interrupted
    if timed_out or (status and _was_asked_to_end(relay)):
        _end_all(child, run)
    if interrupted or timed_out:
        _restore_terminal(modes)
    return Ended(status, timed_out, interrupted)


def ended_with(status: int) -> Ended:
    """What a shell's status alone says."""
    return Ended(status, interrupted=status - 128 in (*ENDING_SIGNALS, signal.SIGKILL))


def _obeying_stop(worktree: Worktree, launch: Launch, child: subprocess.Popen[bytes]) -> Launch:
    """Ends the child's tree on `stop`, which cannot itself find a process that has dropped its mark."""
    run = launch.run
    if not run or run != worktree.run.id:
        return launch

    def meanwhile() -> None:
        if launch.meanwhile:
            launch.meanwhile()
        if leases.was_stopped(worktree):
            _end_all(child, run)

    return launch._replace(meanwhile=meanwhile)


def _was_asked_to_end(relay: Relay | None) -> bool:
    return bool(relay and relay.ending)


def _start(worktree: Worktree, launch: Launch, run: str | None) -> subprocess.Popen[bytes]:
    mark = {processes.RUN_MARK: run} if run else {}
    descriptors = list(launch.others)
    if launch.lease:
        descriptors.append(launch.lease)
    folder = worktree.folder / launch.subfolder
    if not folder.is_dir():  # the caller's subfolder may be untracked, or the agent has deleted it
        folder = worktree.folder
    variables = {"PWD": str(folder), **(launch.variables or {}), **mark}
    with SPAWNING:
        return subprocess.Popen(
            [*launch.confinement, *launch.command],
            cwd=folder,
            env={**git_hooks.environment(worktree), **variables},
            stdin=launch.stdin,
            stdout=launch.stdout,
            stderr=launch.stderr,
            pass_fds=descriptors,
        )


def _report_failed_start(worktree: Worktree, command: Sequence[str], error: OSError) -> Ended:
    tell = worktree.repo.reporter.tell
    failure = _cannot_start(command[0], error)
    tell("warning", failure.message)
    if len(command) == 1 and " " in command[0]:
        tell("hint", f"no shell is used; for one, run: {shell('sh', '-c', *command)}")
    return Ended(failure.status)


def _shell_status(returncode: int) -> int:
    """Python gives -N for death by signal N, and a shell 128 + N."""
    return returncode if returncode >= 0 else 128 - returncode


def _end_all(child: subprocess.Popen[bytes], run: str) -> None:
    processes.end(lambda: processes.of_runs([run], child.pid if child.returncode is None else None))
    child.wait()


def attend(worktree: Worktree, launch: Launch, relay: Relay) -> int:
    """Runs the command as if it had replaced this process: it is no run, and nothing is ended for it."""
    try:
        child = _start(worktree, launch, os.environ.get(processes.RUN_MARK))
    except (OSError, ValueError) as error:
        raise _cannot_start(launch.command[0], error) from None
    with relay.listening():
        _wait(child, launch, relay)
    return _shell_status(child.returncode)


def _cannot_start(program: str, error: Exception) -> AgentwtError:
    """The error, with a shell's status: 126 for "cannot be run", and 127 for "not found"."""
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError) and error.strerror:
        reason = error.strerror
        status = 126
    else:
        reason = "it, or its interpreter, was not found"
        status = 127
    failure = AgentwtError("cannot-start", f"cannot start {program}: {reason}")
    failure.status = status
    return failure


def _wait(child: subprocess.Popen[bytes], launch: Launch, relay: Relay | None) -> bool:
    """Passes on signals until the child ends, and says whether it did so in time."""
    deadline = time.monotonic() + (launch.timeout or float("inf"))
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.05)
        if launch.meanwhile:
            launch.meanwhile()
        signals = relay.take() if relay else []
        if child.returncode is not None:
            return True
        for number in signals:
            receivers = processes.children_of(child.pid) if launch.confinement else [child.pid]
            processes.send(receivers, number)
        # An agent that reads Ctrl-Z itself may stop only itself. The shell waits for the whole job.
        if relay and _has_stopped(child.pid) and in_foreground():
            os.kill(0, signal.SIGTSTP)
    return False


def _has_stopped(pid: int) -> bool:
    if hasattr(os, "waitid"):
        with suppress(ChildProcessError):
            return os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOHANG) is not None
    return False


def _terminal_modes() -> termios._AttrReturn | None:
    return termios.tcgetattr(0) if os.isatty(0) else None


def _restore_terminal(modes: termios._AttrReturn | None) -> None:
    """A full-screen program that was cut short had no chance to do this itself."""
    if modes and in_foreground():
        termios.tcsetattr(0, termios.TCSANOW, modes)


def run_step(
    worktree: Worktree, key: str, command: str, run: str | None = None, subfolder: str = "."
) -> None:
    """Runs a command of the setting `key`, with its output on stderr, and raises if it fails.

    `run` marks its processes as that run's, so that `stop` ends them.
    """
    repo = worktree.repo
    timeout = None if key == "agentwt.teardown" else repo.config.setup_timeout
    where = "" if subfolder == "." else f" in {subfolder}"
    repo.reporter.tell("note", f"running {key}{where}: {command}")
    launch = Launch(
        in_shell(command),
        stdin=NO_INPUT,
        stdout=repo.reporter.descriptor,
        stderr=repo.reporter.descriptor,
        timeout=timeout,
        run=run,
        subfolder=subfolder,
    )
    ended = supervise(worktree, launch)
    if ended.timed_out:
        message = f"{key} took longer than agentwt.setupTimeout ({timeout:g} seconds): {command}"
        error = AgentwtError("timeout", message)
    elif ended.status:
        message = f"{key} failed with exit status {ended.status}: {command}"
        error = AgentwtError("interrupted" if ended.interrupted else "setup-failed", message)
    else:
        return
    error.setting = key
    raise error


def stop_runs(
    repo: Repo, worktrees: Sequence[Worktree], patience: float = 60, pause: Pause = STOPPED
) -> list[Worktree]:
    """Ends the runs' processes, and returns the worktrees that are still busy after `patience` seconds.

    That includes what a finished run has left behind. Their supervisors live on to give a verdict,
    which keeps the changes.
    """
    repo.require_writable()
    busy = leases.busy_among(worktrees)
    runs = [run for worktree in worktrees for run in leases.runs_of(worktree)]
    if busy:
        with repo.database.transaction():  # or the next in the queue would start
            for worktree in busy:
                leases.ask_to_stop(worktree, pause)
    deadline = time.monotonic() + patience
    with repo.reporter.progress("stopping"):
        processes.end(lambda: processes.of_runs(runs))
        while busy and time.monotonic() < deadline:
            processes.end(lambda: processes.of_runs(runs))
            time.sleep(0.05)
            busy = leases.busy_among(busy)
    return busy
