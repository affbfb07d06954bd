"""How an action says something on the way, without knowing who listens."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

Level = Literal["warning", "note", "hint", "output"]


class Reporter:
    """Collects warnings and drops the rest. The command line subclasses it."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.descriptor = 2
        """Where set-up and teardown write."""

    def tell(self, level: Level, text: str) -> None:
        """Says something to the user. "output" is what another program printed."""
        if level == "warning":
            self.warnings.append(text)

    def warn_once(self, text: str) -> None:
        """Gives a warning, unless this call has given it already."""
        if text not in self.warnings:
            self.tell("warning", text)

    @contextmanager
    def progress(self, text: str) -> Iterator[Callable[[str], None]]:
        """Marks a step that may be slow, and yields a function that rewords it."""
        yield lambda text: None
