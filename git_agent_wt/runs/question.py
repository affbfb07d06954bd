"""A prompt for an agent, checked before any worktree is made."""

from __future__ import annotations

import os
import shutil
import sys
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs.clients import catalog
from git_agent_wt.state.records import Conversation
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import stored

LONGEST_PROMPT = 8 << 20
_LONGEST_ARGUMENT = 120_000  # Linux allows 128 KiB


class Question(NamedTuple):
    """What to ask, and whom."""

    prompt: str
    agent: str
    model: str | None = None
    full_access: bool = False
    on_screen: bool = False


def checked(
    repo: Repo,
    prompt: str,
    agent: str | None,
    access: str | None = None,
    on_screen: bool = False,
    earlier: Conversation | None = None,
) -> Question:
    """`agent` is NAME or NAME:MODEL. Without one, it is the `earlier` one, or else the default."""
    name, _, model = (agent or (earlier and earlier.name) or _default_agent(repo)).partition(":")
    if not model and earlier and earlier.name == name:
        model = earlier.model or ""
    if access not in (None, "edit", "full"):
        raise AgentwtError("usage", f"access is '{access}', but must be edit or full")
    is_full = (access or repo.config.access) == "full"
    question = Question(prompt, name, model or None, is_full, on_screen)
    _check_prompt(repo, question)
    _check_client(repo, question)
    return question


def _default_agent(repo: Repo) -> str:
    if chosen := repo.config.agent or next(iter(catalog.installed()), None):
        return chosen
    message = f"no agent is installed; none of {', '.join(catalog.BUILT_IN)} is on PATH"
    raise AgentwtError(
        "not-installed", message, "name one of your own: git config agentwt.agent AGENT"
    )


def _check_prompt(repo: Repo, question: Question) -> None:
    prompt = question.prompt
    if not prompt.strip() and not question.on_screen:
        raise AgentwtError("usage", "a prompt is needed, or - to read one from stdin")
    if not stored.are_arguments(prompt.replace("\0", ""), question.model):
        raise AgentwtError("usage", "the prompt or the model is not valid text")
    size = len(os.fsencode(prompt))
    if size > LONGEST_PROMPT:
        raise AgentwtError("usage", "the prompt is longer than 8 MiB")
    own_command = repo.config.get(f"agentwt.{question.agent}.command") or ""
    is_an_argument = question.on_screen or "{prompt}" in own_command
    if is_an_argument and (size > _LONGEST_ARGUMENT or "\0" in prompt):
        message = f"{question.agent} takes this prompt as an argument: at most 120 kB, and no NUL"
        raise AgentwtError("usage", message)


def _check_client(repo: Repo, question: Question) -> None:
    client = catalog.find(repo, question.agent)
    is_in_the_checkout = "/" in client.program and not os.path.isabs(client.program)
    if not is_in_the_checkout and not shutil.which(client.program):
        raise AgentwtError("not-installed", f"{client.program} is not installed, or not on PATH")
    if question.on_screen and not client.on_screen:
        raise AgentwtError("usage", f"-i does not know the screen of {client.name}; use run")
    if question.on_screen and not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise AgentwtError("usage", "-i needs a terminal")
