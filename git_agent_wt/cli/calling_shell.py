"""Moves the shell that has called us through its function `awt`.

The function names a file, and changes to the folder that it finds there once we have ended.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path

VARIABLE = "AGENTWT_CD_FILE"


class CallingShell:
    """The variable is taken out of the environment, so that no agent or hook can move the shell."""

    def __init__(self) -> None:
        self.file = os.environ.pop(VARIABLE, None)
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
