"""Runs a user's command in a worktree.

The command stays in the caller's process group, as it would under `time`, so that the terminal, Ctrl-C
and Ctrl-Z reach it directly. sh cannot pass descriptors to a foreground command, hence `subprocess`.
"""

from __future__ import annotations

import os
import signal
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple, NoReturn

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import processes, signalling
from git_agent_wt.repo import files, git_hooks
from git_agent_wt.repo.git import SPAWNING
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import shell

TIMED_OUT = 124
NO_INPUT = subprocess.DEVNULL
_ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_ECHO_SECONDS = 0.3


class Launch(NamedTuple):
    command: Sequence[str]
    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = None
    others: Sequence[int] = ()
    """Further descriptors that it gets."""
    timeout: float | None = None
    run: str | None = None
    lease: int | None = None
    confinement: Sequence[str] = ()
    """A command that starts the real one as its only child."""


class Ended(NamedTuple):
    status: int
    timed_out: bool = False
    interrupted: bool = False


def in_shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", "--", command]


def inherited_descriptors() -> list[int]:
    """What our caller opened for the command, as with `<(…)` or `3>file`. To be asked before any lock is held."""
    found = []
    for number in map(int, files.names_in(Path("/dev/fd"))):
        with suppress(OSError):  # the listing's own
            found += [number] * (number > 2 and os.get_inheritable(number))
    return found


class Relay:
    """Takes over the process's signals, and passes on those that the command has not had itself."""

    def __init__(self) -> None:
        self.ending: int | None = None
        """The first signal that asked us to end."""
        self._queue: list[int] = []
        self._typed = 0.0
        relayed = (*_ENDING, signal.SIGUSR1, signal.SIGUSR2)
        self._signals = [number for number in relayed if signal.getsignal(number) != signal.SIG_IGN]

    def __enter__(self) -> Relay:
        self._before = {number: signal.signal(number, self._handle) for number in self._signals}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: object) -> None:
        # A handler is not told the sender. On macOS, that is all there is.
        self._note(number, from_terminal=number in _KEYBOARD and _in_foreground())

    def _note(self, number: int, from_terminal: bool) -> None:
        if number in _ENDING:
            self.ending = self.ending or number
        if from_terminal:
            self._typed = time.monotonic()
        # Git, our parent, repeats to us each Ctrl-C that it gets. An agent would take two for "quit".
        elif number not in _KEYBOARD or time.monotonic() - self._typed > _ECHO_SECONDS:
            self._queue.append(number)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Blocked signals wait to be fetched along with their sender. Children must not inherit that."""
        blocked = self._signals if hasattr(signal, "sigtimedwait") else []
        before = signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def take(self) -> list[int]:
        while hasattr(signal, "sigtimedwait") and (info := signal.sigtimedwait(self._signals, 0)):
            self._note(info.si_signo, from_terminal=info.si_code > 0 and info.si_signo in _KEYBOARD)
        taken, self._queue = self._queue, []
        return taken


def supervise(worktree: Worktree, launch: Launch, relay: Relay | None = None) -> Ended:
    run = launch.run or files.token()
    modes = _terminal_modes() if relay else None
    try:
        with SPAWNING:
            child = subprocess.Popen(
                [*launch.confinement, *launch.command],
                cwd=worktree.folder,
                env={**git_hooks.environment(worktree), processes.RUN_MARK: run},
                stdin=launch.stdin,
                stdout=launch.stdout,
                stderr=launch.stderr,
                pass_fds=[*launch.others, *filter(None, [launch.lease])],
            )
    except OSError as error:
        failure = _cannot_start(launch.command[0], error)
        worktree.repo.reporter.tell("warning", failure.message)
        if " " in launch.command[0] and len(launch.command) == 1:
            worktree.repo.reporter.tell(
                "hint", f"no shell is used; for one, run: {shell('sh', '-c', *launch.command)}"
            )
        return Ended(failure.status)

    def end_all() -> None:
        signalling.end(
            lambda: processes.of_runs([run], child.pid if child.returncode is None else None)
        )
        child.wait()

    try:
        with relay.listening() if relay else nullcontext():
            in_time = _wait(child, launch, relay)
    except BaseException:
        end_all()
        raise
    status = (
        TIMED_OUT
        if not in_time
        else child.returncode
        if child.returncode >= 0
        else 128 - child.returncode
    )
    interrupted = bool(relay and relay.ending) or status - 128 in (*_ENDING, signal.SIGKILL)
    if not in_time or (status and relay and relay.ending):
        end_all()
    if modes and (interrupted or not in_time) and _in_foreground():
        termios.tcsetattr(0, termios.TCSANOW, modes)  # a full-screen program had no chance to
    return Ended(status, not in_time, interrupted)


def become(worktree: Worktree, command: Sequence[str]) -> NoReturn:
    """Replaces this process with the command."""
    os.chdir(worktree.folder)
    for number in (
        signal.SIGPIPE,
        signal.SIGXFSZ,
    ):  # Python ignores these, and the command would inherit that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(command[0], list(command), git_hooks.environment(worktree))
    except (OSError, ValueError) as error:
        raise _cannot_start(command[0], error) from None


def _cannot_start(program: str, error: Exception) -> AgentwtError:
    reason = (
        error.strerror
        if isinstance(error, OSError) and not isinstance(error, FileNotFoundError)
        else None
    )
    failure = AgentwtError(
        "cannot-start",
        f"cannot start {program}: {reason or 'it, or its interpreter, was not found'}",
    )
    failure.status = 126 if reason else 127
    return failure


def _wait(child: subprocess.Popen[bytes], launch: Launch, relay: Relay | None) -> bool:
    deadline = time.monotonic() + (launch.timeout or float("inf"))
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            child.wait(0.05)
        signals = relay.take() if relay else []
        if child.returncode is not None:
            return True
        for number in signals:
            signalling.send(
                processes.children_of(child.pid) if launch.confinement else [child.pid], number
            )
        # An agent that reads Ctrl-Z itself may stop only itself. The shell waits for the whole job.
        if relay and _has_stopped(child.pid) and _in_foreground():
            os.kill(0, signal.SIGTSTP)
    return False


def _has_stopped(pid: int) -> bool:
    with suppress(ChildProcessError):
        return (
            hasattr(os, "waitid") and os.waitid(os.P_PID, pid, os.WSTOPPED | os.WNOHANG) is not None
        )
    return False


def _in_foreground() -> bool:
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False


def _terminal_modes() -> termios._AttrReturn | None:
    return termios.tcgetattr(0) if os.isatty(0) else None
