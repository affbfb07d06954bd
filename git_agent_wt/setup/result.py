"""What an installer did to one file."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Installed:
    """The outcome `manual` means that the user must edit the file, as the note says."""

    target: str
    outcome: Literal["installed", "removed", "unchanged", "manual"]
    path: Path
    note: str | None = None
