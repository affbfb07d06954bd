"""What a worktree's record says of the agent that was asked to work there."""

from __future__ import annotations

from typing import Any, Literal

from git_agent_wt.system.stored import Value
from git_agent_wt.wording import some

# Every command reads the records, so they stay small.
_LONGEST_PROMPT = 4_000
_LONGEST_ANSWER = 200_000


class Conversation(Value, frozen=True):
    """The latest prompt and answer, and the figures of the whole conversation."""

    name: str
    """The client's."""
    prompt: str
    model: str | None = None
    subfolder: str = "."
    """Where the client runs. Some find a conversation only from the folder where it began."""
    folder: str | None = None
    """Where the worktree was then."""
    has_begun: bool = False
    session: str | None = None
    answer: str | None = None
    tokens: int | None = None
    cost_usd: float | None = None
    options: dict[str, Any] | None = None
    """Those of `ask` that a follow-up repeats, if it has to make the worktree anew."""
    unfinished: str | None = None
    """Why its work must not land unattended: the agent's question, or what cut its turn short."""
    needs_you: bool = False
    """The agent itself has asked for a person."""
    waits_because: str | None = None
    """Why `list` shows it, once its unchanged worktree has been cleaned up."""

    def shortened(self) -> Conversation:
        """The conversation with a very long prompt or answer cut short."""
        answer = self.answer and self.answer[:_LONGEST_ANSWER]
        return self._replace(prompt=self.prompt[:_LONGEST_PROMPT], answer=answer)


class LastTurn(Value, frozen=True):
    """What an agent's latest turn leaves for later commands, even if another agent goes on."""

    access: Literal["edit", "full"] | None = None
    was_repair: bool = False
    denied: list[str] = []
    """The tool calls that the client did not allow."""
    message: str | None = None
    """The commit message that the agent has given for all of its work."""
    message_head: str | None = None
    """Where HEAD was then."""
    message_is_for_uncommitted: bool = False
    """Some of that work was not committed then."""
    former_subjects: list[str] = []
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
