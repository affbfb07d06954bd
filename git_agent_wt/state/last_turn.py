"""What an agent's latest turn leaves for later commands, beyond the record's `Conversation`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system import stored
from git_agent_wt.wording import some

FILE = "agentwt/last-turn.json"
"""In the admin folder."""
_FORMAT = stored.Format(version=1)


class LastTurn(NamedTuple):
    """The defaults are those of a worktree where nobody was asked."""

    access: Literal["edit", "full"] | None = None
    was_repair: bool = False
    denied: Sequence[str] = ()
    """The tool calls that the client did not allow."""
    message: str | None = None
    """The commit message that the agent has given for all of its work."""
    message_head: str | None = None
    """Where HEAD was then."""
    message_is_for_uncommitted: bool = False
    """Some of that work was not committed then."""
    former_subjects: Sequence[str] = ()
    """Those of the messages for uncommitted work that it has replaced."""
    fix_rounds: int = 0
    """How many turns so far were repairs. The next two are what those have cost."""
    fix_tokens: int = 0
    fix_cost_usd: float = 0

    @property
    def denial(self) -> str | None:
        """What was denied, and how to allow it. This completes "its agent …"."""
        if not self.denied:
            return None
        remedy = "" if self.access == "full" else "; commands need ask --access full"
        return f"was denied {some(list(dict.fromkeys(self.denied)), 3)}{remedy}"


_SCHEMA = stored.Schema(LastTurn)


def read(admin: Path) -> LastTurn:
    """That of a live worktree's admin folder, or of a trash entry's."""
    path = admin / FILE
    with suppress(AgentwtError):
        return LastTurn(**_SCHEMA.check(path, _FORMAT.read(path) or {}))
    return LastTurn()


def write(admin: Path, turn: LastTurn) -> None:
    """Only the worktree's run writes it, so it needs no lock."""
    if admin.is_dir():  # it may have been removed by force
        _FORMAT.write(admin / FILE, turn._asdict())
