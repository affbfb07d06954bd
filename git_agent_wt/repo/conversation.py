"""What a worktree's record says of the agent that was asked to work there."""

from __future__ import annotations

from typing import Any, NamedTuple

from git_agent_wt.repo import stored

# Every command reads the records, so they stay small.
_LONGEST_PROMPT = 4_000
_LONGEST_ANSWER = 200_000


class Conversation(NamedTuple):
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

    def as_json(self) -> dict[str, Any]:
        """Its fields, with a very long prompt or answer cut short."""
        answer = self.answer and self.answer[:_LONGEST_ANSWER]
        return self._replace(prompt=self.prompt[:_LONGEST_PROMPT], answer=answer)._asdict()


SCHEMA = stored.Schema(Conversation)
