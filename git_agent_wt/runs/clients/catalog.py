"""Finds a client by its name."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs.clients import claude, codex, custom, gemini, qwen
from git_agent_wt.runs.clients.client import Client
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import shell

_CLIENTS = (claude.CLIENT, codex.CLIENT, gemini.CLIENT, qwen.CLIENT)
BUILT_IN = {client.name: client for client in _CLIENTS}


def installed() -> list[str]:
    """The built-in clients that are on PATH."""
    return [name for name, client in BUILT_IN.items() if shutil.which(client.program)]


def find(repo: Repo, name: str) -> Client:
    """The user's own client of that name, or else the built-in one."""
    command = repo.config.get(f"agentwt.{name}.command")
    if command is not None:
        return custom.client(name, command)
    if name in BUILT_IN:
        return BUILT_IN[name]
    defining = shell("git", "config", f"agentwt.{name}.command", "PROGRAM {prompt}")
    message = f"there is no agent '{name}'; built in are {', '.join(BUILT_IN)}"
    raise AgentwtError("usage", message, f"define it: {defining}")


def started_by(command: Sequence[str] | None) -> Client | None:
    """The built-in client that a command line starts, if it starts one."""
    return BUILT_IN.get(os.path.basename(command[0])) if command else None
