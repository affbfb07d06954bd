"""How an action says something on the way, without knowing who listens."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from git_agent_wt.wording import Hint

Level = Literal["warning", "note", "hint", "output"]


class Reporter:
    """Collects warnings and drops the rest. The command line subclasses it."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.warned: list[str | Hint] = []
        """The warnings as they were given, which a run stores for any face to word."""
        self.descriptor = 2
        """Where set-up and teardown write."""

    def tell(self, level: Level, text: str | Hint) -> None:
        """Says something to the user. "output" is what another program printed."""
        if level == "warning":
            self.warned.append(text)
            self.warnings.append(self.worded(text))

    def worded(self, text: str | Hint) -> str:
        """A message as this face says it."""
        return str(text)

    def warn_once(self, text: str | Hint) -> None:
        """Gives a warning, unless this call has given it already."""
        if text not in self.warned:
            self.tell("warning", text)

    @contextmanager
    def progress(self, text: str) -> Iterator[Callable[[str], None]]:
        """Marks a step that may be slow, and yields a function that rewords it."""
        yield lambda text: None
