"""Passes the signals that we get on to the command that we supervise."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_ECHO_SECONDS = 0.3


class Relay:
    """Takes over the process's signals, and passes on those that the command has not had."""

    def __init__(self) -> None:
        self.ending: int | None = None
        """The first signal that asked us to end."""
        self._queue: list[int] = []
        self._last_typed = 0.0
        relayed = (*ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2)
        self._signals = [number for number in relayed if signal.getsignal(number) != signal.SIG_IGN]

    def __enter__(self) -> Relay:
        self._before = {number: signal.signal(number, self._handle) for number in self._signals}
        return self

    def __exit__(self, *error: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def _handle(self, number: int, frame: object) -> None:
        # A handler is not told the sender. On macOS, that is all there is.
        self._note(number, from_terminal=number in _KEYBOARD and in_foreground())

    def _note(self, number: int, from_terminal: bool) -> None:
        if number in ENDING_SIGNALS:
            self.ending = self.ending or number
        if from_terminal:
            self._last_typed = time.monotonic()
            return
        # Git, our parent, repeats each Ctrl-C to us. An agent would take two for "quit".
        is_echo = number in _KEYBOARD and time.monotonic() - self._last_typed <= _ECHO_SECONDS
        if not is_echo:
            self._queue.append(number)

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Blocks the signals, so that `take` can fetch each along with its sender.

        Children would inherit the block, so start them first.
        """
        blocked = self._signals if hasattr(signal, "sigtimedwait") else []
        before = signal.pthread_sigmask(signal.SIG_BLOCK, blocked)
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)

    def take(self) -> list[int]:
        """The signals to pass on that have come since the last call."""
        while hasattr(signal, "sigtimedwait") and (info := signal.sigtimedwait(self._signals, 0)):
            self._note(info.si_signo, from_terminal=info.si_code > 0 and info.si_signo in _KEYBOARD)
        taken = self._queue
        self._queue = []
        return taken


def in_foreground() -> bool:
    """Whether our process group has the terminal."""
    for descriptor in (0, 1, 2):
        with suppress(OSError):
            return os.tcgetpgrp(descriptor) == os.getpgrp()
    return False
