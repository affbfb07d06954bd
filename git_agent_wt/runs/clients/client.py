"""What a client's file must provide. To add a client, write one and list it in `catalog.py`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.runs.clients.permissions import AllowedTest
from git_agent_wt.state.worktree import Worktree

Event = dict[str, Any]


class Turn(NamedTuple):
    """One prompt to one agent."""

    worktree: Worktree
    prompt: str
    model: str | None
    full_access: bool
    continues: bool
    """There is an earlier conversation in this worktree."""
    session: str | None
    """Its id, if that is known."""
    top: Path | None
    """The worktree's folder, if the client starts below it and so must be allowed the rest."""
    extra_words: Sequence[str] = ()
    """Those of `agentwt.AGENT.args`."""
    test: AllowedTest | None = None
    """The one command to allow, where the agent has no full access."""


class Invocation(NamedTuple):
    """A command line. Unless it holds the prompt, the prompt goes to stdin."""

    words: list[str]
    holds_prompt: bool = False


@dataclass
class ClientOutput:
    """What a client's output has said so far. Tokens and cost are those of the whole conversation."""

    tokens: int | None = None
    cost_usd: float | None = None
    session: str | None = None
    answer: str | None = None
    error: str | None = None
    resets: float | None = None
    """When the usage limit that it has run into ends."""
    has_ended: bool = False
    """It has given the turn's result, and begun nothing since."""
    has_commands_open: bool = False
    """Commands that the agent started in the background are still running."""
    will_go_on: bool = False
    """Some were running at its latest result, so it takes another turn when they end."""
    denied: list[str] = field(default_factory=list)
    """The tool calls that the client did not allow."""
    tool_calls: list[str] = field(default_factory=list)
    """A label for each tool call."""

    def add_tokens(self, *counts: int) -> None:
        """Adds a turn's tokens to those of the earlier turns."""
        self.tokens = (self.tokens or 0) + sum(map(int, counts))

    def set_tokens(self, *counts: int) -> None:
        """Takes the whole conversation's tokens. An error's result may say 0, which is ignored."""
        self.tokens = sum(map(int, counts)) or self.tokens


class Client(NamedTuple):
    """One agent client."""

    name: str
    program: str
    headless: Callable[[Turn], Invocation]
    on_screen: Callable[[Turn], list[str]] | None = None
    """The command line that opens its own screen, with any prompt in it."""
    hear: Callable[[Event, ClientOutput], None] | None = None
    """Takes in one line of JSON. Without it, the whole output is the answer."""
    can_allow_test: Callable[[Turn], bool] = lambda turn: True
    about_commands: str = "Any other command may be denied."
    """What the prompt says of commands other than the test, without full access."""
    logged_out: str = r"(?!)"
    """A pattern for what it says when it has no credentials."""
    lost: str = r"(?!)"
    """A pattern for what it says when it cannot find the conversation."""
    resuming: Sequence[str] = ()
    """The command that reopens the latest conversation of the current folder."""
    headless_words: Sequence[str] = ()
    """With one of these, a command line that the user wrote opens no screen."""
    escape: Callable[[Sequence[str]], str | None] = lambda words: None
    """How such a command line lets the agent's commands run outside the run, if it does."""


def option(name: str, value: object) -> list[str]:
    """The option as one word, so that no value can be read as another; none without a value."""
    return [f"{name}={value}"] if value else []
