"""One line of `init`'s plan."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Proposal:
    """A value for a setting, and the reason for it. A repeatable setting has one for each value."""

    key: str
    value: str
    why: str
