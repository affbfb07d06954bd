"""Finds a client by its name: a built-in one, or the user's own from `agentwt.AGENT.command`."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Sequence
from functools import partial

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs.clients import claude, codex, gemini, qwen
from git_agent_wt.runs.clients.client import Client, Invocation, Turn
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import shell

_CLIENTS = (claude.CLIENT, codex.CLIENT, gemini.CLIENT, qwen.CLIENT)
BUILT_IN = {client.name: client for client in _CLIENTS}
# A placeholder is a whole argument or an option's whole value, and so never part of shell code.
_PLACEHOLDER = re.compile(r"(-[\w-]+=)?\{(prompt|model)\}")


def installed() -> list[str]:
    """The built-in clients that are on PATH."""
    return [name for name, client in BUILT_IN.items() if shutil.which(client.program)]


def find(repo: Repo, name: str) -> Client:
    """The user's own client of that name, or else the built-in one."""
    command = repo.config.get(f"agentwt.{name}.command")
    if command is not None:
        return _custom(name, command)
    if name in BUILT_IN:
        return BUILT_IN[name]
    defining = shell("git", "config", f"agentwt.{name}.command", "PROGRAM {prompt}")
    message = f"there is no agent '{name}'; built in are {', '.join(BUILT_IN)}"
    raise AgentwtError("usage", message, f"define it: {defining}")


def extra_words(repo: Repo, name: str) -> list[str]:
    """`agentwt.AGENT.args`, split into words as a shell would."""
    try:
        return shlex.split(repo.config.get(f"agentwt.{name}.args") or "")
    except ValueError as error:
        raise AgentwtError("bad-config", f"agentwt.{name}.args cannot be used: {error}") from None


def started_by(command: Sequence[str] | None) -> Client | None:
    """The built-in client that a command line starts, if it starts one."""
    return BUILT_IN.get(os.path.basename(command[0])) if command else None


def _custom(name: str, command: str) -> Client:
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
