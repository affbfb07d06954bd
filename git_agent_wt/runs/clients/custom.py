"""An agent that the user has defined with `agentwt.AGENT.command`."""

from __future__ import annotations

import re
import shlex
from functools import partial

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs.clients.client import Client, Invocation, Turn

# A placeholder is a whole argument or an option's whole value, and so never part of shell code.
_PLACEHOLDER = re.compile(r"(-[\w-]+=)?\{(prompt|model)\}")


def client(name: str, command: str) -> Client:
    """The client that runs this command, split into words as a shell would."""
    try:
        words = _split(command)
    except ValueError as error:
        message = f"agentwt.{name}.command cannot be used: {error}"
        raise AgentwtError("bad-config", message) from None
    return Client(name, words[0], partial(_invocation, words))


def _split(command: str) -> list[str]:
    if not (words := shlex.split(command)):
        raise ValueError("it is empty")
    for before, word in zip(["", *words], words, strict=False):
        is_shell_code = bool(re.fullmatch(r"-[a-z]*c", before)) and words[0].endswith("sh")
        if _PLACEHOLDER.search(word) and (is_shell_code or not _PLACEHOLDER.fullmatch(word)):
            raise ValueError("{prompt} and {model} must each be an argument, and never shell code")
    return words


def _invocation(template: list[str], turn: Turn) -> Invocation:
    values = {"prompt": turn.prompt, "model": turn.model}
    words = []
    for word in template:
        if not (match := _PLACEHOLDER.fullmatch(word)):
            words.append(word)
        elif value := values[match[2]]:
            # A space keeps a leading dash from being read as an option.
            words.append((match[1] or (" " if value.startswith("-") else "")) + value)
    return Invocation(words, holds_prompt=any("{prompt}" in word for word in template))
