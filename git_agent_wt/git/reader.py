"""Answers small questions about a repository without starting a git for each.

While a call has the repository open, two of git's batch modes stay running, and the answers that
object ids alone decide are remembered. Refs are asked for each time, and an index or a status never
comes this way. A batch holds none of our locks, so it is only ever given reads.

All this only saves time: where it has no answer, the caller makes an ordinary call of git.
"""

from __future__ import annotations

import os
import re
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from git_agent_wt.system import files

Start = Callable[[Sequence[str], IO[bytes], IO[bytes]], Any]
"""Starts git with those arguments, input and output, and gives something to `wait` for."""

LOOK_UP = ("cat-file", "--batch-check=%(objectname) %(objecttype) %(objectsize)")
DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")

_STORE_VARIABLES = (
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_ALLOW_PROTOCOL",  # decides whether a partial clone fetches what it lacks
)
_SAME_IN_EVERY_CHECKOUT = re.compile(
    r"([0-9a-f]{40}|refs/(heads|remotes|tags|agentwt)/|worktrees/)[^\n]*|[0-9a-f]+"
)

_guard = threading.Lock()
_callers: Counter[Path] = Counter()
_readers: dict[tuple[Path, tuple[tuple[str, str], ...]], Reader] = {}


class Reader:
    """The batches and the memo of one object store."""

    def __init__(self, start: Start) -> None:
        self.memo: dict[Hashable, Any] = {}
        self._look_up = _Batch(start, LOOK_UP)
        self._diff = _Batch(start, (*DIFF, "--no-renames", "-z", "--stdin"))

    def look_up(self, names: Sequence[str]) -> list[str] | None:
        """The line that `LOOK_UP` gives for each name."""
        if not all(map(_SAME_IN_EVERY_CHECKOUT.fullmatch, names)):
            return None
        lines = []
        for name in names:
            if not (answer := self._look_up.ask(f"{name}\n", until="\n")):
                return None
            lines.append(answer.removesuffix("\n"))
        return lines

    def differences(self, old_tree: str, new_tree: str) -> list[str] | None:
        """The fields of the raw diff between two trees, given by their ids."""
        question = f"{old_tree} {new_tree}\n"
        end = f"end {files.token()}\n"  # git echoes a line that is no id
        answer = self._diff.ask(question + end, until=end)
        if not answer or not answer.startswith(question):
            return None
        return answer.removeprefix(question).removesuffix(end).split("\0")[:-1]

    def close(self) -> None:
        """Ends the batches and forgets the answers."""
        self.memo.clear()
        self._look_up.close()
        self._diff.close()


class _Batch:
    """A git that answers questions on its input. It is started by the first."""

    def __init__(self, start: Start, arguments: Sequence[str]) -> None:
        self._start = start
        self._arguments = arguments
        self._turn = threading.RLock()
        self._process: Any = None
        self._is_closed = False

    def ask(self, question: str, until: str) -> str | None:
        """Git's answer, up to that ending. None if git has died, or the batch was closed."""
        with self._turn:
            if self._is_closed:
                return None
            answer = None
            try:
                answer = self._exchange(os.fsencode(question), os.fsencode(until))
            finally:
                if not answer:  # what is left of it would be taken for the next answer
                    self.close()
            return answer

    def _exchange(self, question: bytes, until: bytes) -> str | None:
        if not self._process:
            self._open()
        try:
            os.write(self._questions, question)
        except BrokenPipeError:
            return None
        answer = bytearray()
        while not answer.endswith(until):
            if not (block := os.read(self._answers, 1 << 16)):
                return None
            answer += block
        return os.fsdecode(bytes(answer))

    def _open(self) -> None:
        its_input, self._questions = os.pipe()
        self._answers, its_output = os.pipe()
        with open(its_input, "rb") as stdin, open(its_output, "wb") as stdout:
            self._process = self._start(self._arguments, stdin, stdout)

    def close(self) -> None:
        """Closes git's input, upon which it exits."""
        with self._turn:
            self._is_closed = True
            if process := self._process:
                self._process = None
                os.close(self._questions)
                os.close(self._answers)
                with suppress(OSError):
                    process.wait()


@contextmanager
def serving(common: Path) -> Iterator[None]:
    """Lets the repository with that shared git dir have readers during the block."""
    with _guard:
        _callers[common] += 1
    try:
        yield
    finally:
        with _guard:
            _callers[common] -= 1
        _close(lambda its_common, variables: its_common == common)


def of(
    common: Path, environment: Mapping[str, str], start: Callable[[dict[str, str]], Start]
) -> Reader | None:
    """The reader for the objects that a git with this environment sees, if there may be one."""
    variables = {name: environment[name] for name in _STORE_VARIABLES if name in environment}
    key = (common, tuple(variables.items()))
    with _guard:
        if not _callers[common]:
            return None
        if key not in _readers:
            _readers[key] = Reader(start(variables))
        return _readers[key]


def forget(objects: Path) -> None:
    """Ends the readers of an object folder that is about to be deleted."""
    _close(lambda common, variables: variables.get("GIT_OBJECT_DIRECTORY") == str(objects))


def rest() -> None:
    """Ends all batches before a long wait. The next question starts them again."""
    _close(lambda common, variables: True)


def _close(is_meant: Callable[[Path, dict[str, str]], bool]) -> None:
    with _guard:
        meant = [_readers.pop(key) for key in list(_readers) if is_meant(key[0], dict(key[1]))]
    for reader in meant:
        reader.close()
