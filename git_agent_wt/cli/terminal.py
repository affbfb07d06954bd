"""Where everything is written: data to stdout, as text or JSON, and the rest to stderr."""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO, TypeVar

from git_agent_wt.cli import text
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.system.reporter import Level, Reporter
from git_agent_wt.wording import Hint, shell, some

if TYPE_CHECKING:
    from pathlib import Path

    from git_agent_wt.state.repository import Repo

Given = TypeVar("Given")
Reply = TypeVar("Reply")
CD_FILE_VARIABLE = "AGENTWT_CD_FILE"
SCHEMA = 1
_STYLES = {"error": "31", "warning": "33", "hint": "36", "good": "32", "dim": "2", "bold": "1"}
_COLOUR_OFF = ("never", "false", "no", "off", "0")
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_MOST_HINTS = 3
_SLOW_SECONDS = 0.8
_SLOW_FOR_A_PIPE = 3.0


class CallingShell:
    """The shell that has called us through its function `awt`.

    The function names a file, and changes to the folder that it finds there once we have ended. The
    variable is taken out of the environment, so that no agent or hook can move the shell.
    """

    def __init__(self) -> None:
        self.file = os.environ.pop(CD_FILE_VARIABLE, None)
        self.has_moved = False

    @property
    def can_move(self) -> bool:
        return bool(self.file)

    def move_to(self, folder: Path) -> None:
        """Does nothing without `awt`, or if that has returned already, as after Ctrl-Z."""
        if self.file:
            self.has_moved = True
            with suppress(OSError), open(self.file, "r+b") as file:
                file.truncate()
                file.write(os.fsencode(folder))


class Terminal(Reporter):
    """The output of one command. With `json` set, stdout gets one object, at the end."""

    def __init__(self) -> None:
        super().__init__()
        self.json = False
        self.reply: dict[str, object] = {}
        """The JSON object's own keys. They are printed on failure too."""
        self.quiet_failure = False
        """The command has said all there is to say: an error only sets the status and the JSON."""
        self.listed_findings = False
        """The command has shown the findings, so an error does not repeat them."""
        self.shell = CallingShell()
        self._repo: Repo | None = None
        self._step: str | None = None
        self._live_lines = 0
        self._hints = 0

    @contextmanager
    def repo(self, place: Path | None = None, from_files: bool = False) -> Iterator[Repo]:
        """Opens the repository for a command that reports to this terminal."""
        from git_agent_wt.worktrees import session

        # Left off, a long wait or a large tree would pile up garbage. A short command ends first.
        gc.freeze()
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        gc.enable()
        with session.opened(place, self, from_files) as repo:
            self._repo = repo
            try:
                yield repo
            finally:
                is_stranded = not place and repo.caller and not repo.caller.exists()
                if is_stranded and not self.shell.has_moved:
                    self._rescue_shell(repo)

    def perform(self, action: Callable[[Repo, Given], Reply], request: Given) -> Reply:
        """Carries out an action whose result is the whole reply."""
        with self.repo() as repo:
            result = action(repo, request)
        self.reply = plain_reply(result)
        return result

    def _rescue_shell(self, repo: Repo) -> None:
        """The caller's checkout has been renamed, or removed."""
        from git_agent_wt.state import admins

        renamed = admins.registered_folder(repo.caller_git_dir)
        top = renamed if renamed and renamed.exists() else repo.home
        self.shell.move_to(repo.counterpart_in(top))
        if not self.shell.can_move:
            self.tell("note", f"your shell's folder has gone: {shell('cd', top)}")

    @contextmanager
    def titled(self, name: str) -> Iterator[None]:
        """Puts a worktree's name in the terminal's title, and afterwards the earlier title."""
        self._control(f"\x1b[22;0t\x1b]0;{text.safe(name)}\x07")
        try:
            yield
        finally:
            self._control("\x1b]0;\x07\x1b[23;0t")  # an empty one where the earlier is not kept

    def _control(self, sequence: str) -> None:
        with suppress(OSError):
            if is_screen(sys.stderr):
                print(sequence, end="", file=sys.stderr, flush=True)

    @property
    def can_ask(self) -> bool:
        """Whether a person is there to answer a question."""
        return not self.json and sys.stdin.isatty() and sys.stderr.isatty()

    def paint(self, words: str, style: str | None, stream: TextIO | None = None) -> str:
        """The words in that style, if the stream (by default stdout) is to have colour."""
        if not style or not is_screen(stream or sys.stdout) or self._is_colour_off():
            return words
        return f"\x1b[{_STYLES[style]}m{words}\x1b[m"

    def _is_colour_off(self) -> bool:
        with suppress(AgentwtError):  # this may be for that very error
            if self._repo and (self._repo.config.get("color.ui") or "").lower() in _COLOUR_OFF:
                return True
        return bool(os.environ.get("NO_COLOR"))

    def line(self, words: object = "", style: str | None = None) -> None:
        """Prints a line of data for people."""
        if not self.json:
            self.draw([])
            print(self.paint(text.safe(words), style), flush=True)

    def lines(self, words: str) -> None:
        """Prints data for people that may have several lines."""
        if not self.json:
            self.draw([])
            print(text.safe_lines(words), flush=True)

    def path(self, path: Path) -> None:
        """Prints a path. A pipe gets its exact bytes."""
        if sys.stdout.isatty():
            self.line(path)
        elif not self.json:
            sys.stdout.buffer.write(os.fsencode(path) + b"\n")

    def table(
        self,
        header: Sequence[str],
        rows: Sequence[Sequence[object]],
        styles: Sequence[str | None] = (),
    ) -> None:
        """Prints aligned columns. `styles` has one style for each row, or is empty."""
        styles = styles or [None] * len(rows)
        if header:
            rows = [header, *rows]
            styles = ["bold", *styles]
        for line, style in zip(text.table(rows, columns(sys.stdout)), styles, strict=True):
            self.line(line, style)

    def aside(self, words: str) -> None:
        """Prints a line on stderr. The caller has made it safe."""
        self.draw([])
        with suppress(OSError):  # the terminal may be gone, and the verdict must still be given
            print(words, file=sys.stderr, flush=True)

    def tell(self, level: Level, message: str | Hint) -> None:
        """Prints the message on stderr. Warnings are also kept for the JSON; hints are rationed."""
        super().tell(level, message)
        message = str(message)
        if level == "hint":
            self._hints += 1
            if self._hints > _MOST_HINTS:
                return
        if level == "output":
            if message.strip():
                self.aside(text.program_output(message.rstrip()))
        elif level == "note":
            self.aside(text.safe_lines(message))
        else:
            self._labelled(level, message)

    def _labelled(self, label: str, message: str) -> None:
        self.aside(f"{self.paint(f'{label}:', label, sys.stderr)} {text.safe_lines(message)}")

    def fail(self, error: AgentwtError) -> None:
        """Puts the error in the JSON, and prints it."""
        self.reply |= error_reply(error)
        if not self.quiet_failure:
            self.show_error(error)

    def show_error(self, error: AgentwtError) -> None:
        """Prints an error with its details and hints."""
        self._labelled("error", error.message)
        rows = []
        if not self.listed_findings:
            rows += [(finding.kind, finding.message) for finding in getattr(error, "findings", ())]
        if conflicts := getattr(error, "paths", None):
            rows.append(("conflict", some(conflicts, 20)))
        self.details(rows)
        for hint in error.hints:
            self.tell("hint", hint)

    def hint_at_undo(self, operation: str | None) -> None:
        """Says how to undo an operation, if there was one."""
        if operation:
            self.tell("hint", Hint("to undo", "undo", [operation]))

    def details(self, rows: Sequence[tuple[str, str]]) -> None:
        """Prints labelled messages on stderr, indented and aligned."""
        width = max((len(label) for label, _ in rows), default=0)
        for label, message in rows:
            lead = f"  {label:{width}}  "
            self.aside(lead + text.safe_lines(message).replace("\n", "\n" + " " * len(lead)))

    def finish(self, status: int) -> None:
        """Prints the JSON object, if one was asked for."""
        if self.json:
            import json

            reply = {"schema": SCHEMA, "ok": status == 0, "warnings": self.warnings, **self.reply}
            print(json.dumps(plain(reply)))

    def draw(self, lines: Sequence[str]) -> None:
        """Replaces the live lines at the foot of the screen."""
        if self._live_lines or lines:
            room = (columns(sys.stderr) or 80) - 1
            erase = "\r\x1b[K" + "\x1b[A\x1b[K" * (self._live_lines - 1)
            self._live_lines = len(lines)
            with suppress(OSError):
                sys.stderr.write(erase + "\n".join(text.cut(line, room) for line in lines))
                sys.stderr.flush()

    @contextmanager
    def progress(self, words: str) -> Iterator[Callable[[str], None]]:
        """Shows a slow step: with its time on a screen, and as one line on a pipe.

        A step inside another is not shown.
        """
        import threading

        on_main_thread = threading.current_thread() is threading.main_thread()
        if self._step is not None or not on_main_thread:
            yield lambda words: None
            return
        started = time.monotonic()
        done = threading.Event()
        self._step = words

        def reword(words: str) -> None:
            self._step = words

        def show() -> None:
            while not done.wait(0.2):
                if (elapsed := time.monotonic() - started) > _SLOW_SECONDS:
                    self.draw([f"{text.safe(self._step)}… {int(elapsed)}s"])

        def say_once() -> None:
            if not done.wait(_SLOW_FOR_A_PIPE):
                self.aside(f"{text.safe(words)}…")

        ticker = threading.Thread(target=show if is_screen(sys.stderr) else say_once, daemon=True)
        ticker.start()
        try:
            yield reword
        finally:
            done.set()
            ticker.join()
            self._step = None
            self.draw([])


def is_screen(stream: TextIO) -> bool:
    """Whether the stream is a terminal that understands colours and cursor movements."""
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def columns(stream: TextIO) -> int | None:
    """The terminal's width, or None if the stream is no terminal or does not say."""
    if not stream.isatty():
        return None
    return os.get_terminal_size(stream.fileno()).columns or None


def plain(value: object) -> object:
    """A result as JSON's own types."""
    from dataclasses import fields, is_dataclass
    from datetime import datetime

    if is_dataclass(value):
        return {each.name.rstrip("_"): plain(getattr(value, each.name)) for each in fields(value)}
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%SZ")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def plain_reply(result: object) -> dict[str, object]:
    """A result whose fields are the reply's keys."""
    reply = plain(result)
    assert isinstance(reply, dict)
    return reply


def error_reply(error: AgentwtError) -> dict[str, object]:
    """The keys that a failure adds to a reply."""
    hint = "\n".join(error.hints) or None
    reply: dict[str, object] = {
        "error": {"code": error.code, "message": error.message, "hint": hint},
        "findings": getattr(error, "findings", []),
    }
    if isinstance(error, ConflictError):
        reply["conflicts"] = error.paths
    return reply
