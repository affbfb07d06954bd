"""Where everything is written: data to stdout, for people or as one JSON object, and the rest to stderr."""

from __future__ import annotations

import gc
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from git_agent_wt.cli import text
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.reporter import Level, Reporter
from git_agent_wt.wording import some

if TYPE_CHECKING:
    from pathlib import Path

    from git_agent_wt.repo.repository import Repo

SCHEMA = 1
_STYLES = {"error": "31", "warning": "33", "hint": "36", "good": "32", "dim": "2", "bold": "1"}
_SLOW_SECONDS = 0.8


class Terminal(Reporter):
    def __init__(self) -> None:
        super().__init__()
        self.json = False
        self.reply: dict[str, object] = {}
        """The JSON object's own keys. They are printed on failure too."""
        self.quiet_failure = False
        """The command has said all there is to say, and the error only sets the status and the JSON."""
        self.listed_findings = False
        self._colour = "auto"
        self._steps: list[str] = []
        self._drawn = 0

    @contextmanager
    def repo(self, place: Path | None = None) -> Iterator[Repo]:
        from git_agent_wt.lifecycle import session

        # The imports are done. Left off, a long wait or a large tree would pile up garbage.
        gc.freeze()
        gc.enable()
        with session.opened(place, self) as repo:
            self._colour = (repo.config.get("color.ui") or "auto").lower()
            yield repo

    def paint(self, words: str, style: str | None, stream: TextIO | None = None) -> str:
        wanted = not os.environ.get("NO_COLOR") and self._colour not in (
            "never",
            "false",
            "no",
            "off",
            "0",
        )
        return (
            f"\x1b[{_STYLES[style]}m{words}\x1b[m"
            if style and wanted and is_screen(stream or sys.stdout)
            else words
        )

    def line(self, words: object = "", style: str | None = None) -> None:
        if not self.json:
            self.draw([])
            print(self.paint(text.safe(words), style), flush=True)

    def path(self, path: Path) -> None:
        """A pipe gets the exact bytes."""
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
        lines = text.table([header, *rows] if header else rows, columns(sys.stdout))
        all_styles = ["bold"] * bool(header) + list(styles or [None] * len(rows))
        for line, style in zip(lines, all_styles, strict=True):
            self.line(line, style)

    def aside(self, words: str) -> None:
        """A line on stderr that is already safe."""
        self.draw([])
        with suppress(OSError):  # the terminal may be gone, and the verdict must still be given
            print(words, file=sys.stderr, flush=True)

    def tell(self, level: Level, message: str) -> None:
        super().tell(level, message)
        if level == "output" and message.strip():
            self.aside(text.program_output(message.rstrip()))
        elif level == "note":
            self.aside(text.safe_lines(message))
        elif level != "output":
            self.aside(f"{self.paint(f'{level}:', level, sys.stderr)} {text.safe_lines(message)}")

    def fail(self, error: AgentwtError) -> None:
        findings, paths = getattr(error, "findings", None), getattr(error, "paths", None)
        self.reply["error"] = {
            "code": error.code,
            "message": error.message,
            "hint": "\n".join(error.hints) or None,
        }
        self.reply["findings"] = findings or []
        if paths is not None:
            self.reply["conflicts"] = paths
        if self.quiet_failure:
            return
        self.aside(f"{self.paint('error:', 'error', sys.stderr)} {text.safe_lines(error.message)}")
        rows = [
            (finding.kind, finding.message)
            for finding in findings or ()
            if not self.listed_findings
        ]
        self.details(rows + [("conflict", some(paths, 20))] if paths else rows)
        for hint in error.hints:
            self.tell("hint", hint)

    def details(self, rows: Sequence[tuple[str, str]]) -> None:
        indent = max((len(label) for label, _ in rows), default=0)
        for label, message in rows:
            self.aside(
                f"  {label:{indent}}  "
                + text.safe_lines(message).replace("\n", "\n" + " " * (indent + 4))
            )

    def finish(self, status: int) -> None:
        if self.json:
            import json

            reply = {"schema": SCHEMA, "ok": status == 0, "warnings": self.warnings, **self.reply}
            print(json.dumps(plain(reply)))

    def draw(self, lines: Sequence[str]) -> None:
        """Replaces the live lines at the foot of the screen."""
        if self._drawn or lines:
            room = (columns(sys.stderr) or 80) - 1
            erase = "\r\x1b[K" + "\x1b[A\x1b[K" * (self._drawn - 1)
            self._drawn = len(lines)
            with suppress(OSError):
                sys.stderr.write(erase + "\n".join(text.cut(line, room) for line in lines))
                sys.stderr.flush()

    @contextmanager
    def progress(self, words: str) -> Iterator[Callable[[str], None]]:
        import threading

        if (
            not is_screen(sys.stderr)
            or self._steps
            or threading.current_thread() is not threading.main_thread()
        ):
            yield lambda words: None
            return
        started, done, self._steps = time.monotonic(), threading.Event(), [words]

        def show() -> None:
            while not done.wait(0.2):
                if (elapsed := time.monotonic() - started) > _SLOW_SECONDS:
                    self.draw([f"{text.safe(self._steps[0])}… {int(elapsed)}s"])

        ticker = threading.Thread(target=show, daemon=True)
        ticker.start()
        try:
            yield lambda words: self._steps.__setitem__(0, words)
        finally:
            done.set()
            ticker.join()
            self._steps = []
            self.draw([])


def is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def columns(stream: TextIO) -> int | None:
    return os.get_terminal_size(stream.fileno()).columns or None if stream.isatty() else None


def plain(value: object) -> object:
    """A result as JSON's own types."""
    from dataclasses import fields, is_dataclass
    from datetime import datetime

    if is_dataclass(value):
        return {each.name: plain(getattr(value, each.name)) for each in fields(value)}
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
