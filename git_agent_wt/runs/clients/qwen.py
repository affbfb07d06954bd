"""Qwen Code."""

from __future__ import annotations

import re
import shlex
from itertools import dropwhile

from git_agent_wt.runs.clients import claude
from git_agent_wt.runs.clients.client import Client, ClientOutput, Event, Invocation, Turn, option
from git_agent_wt.runs.clients.permissions import AllowedTest

EVENTS = claude.EVENTS
# It would run any command that is substituted into the arguments of an allowed one.
_SUBSTITUTIONS = ("*$*(*", "*`*", "*<*(*", "*>*(*")


def _options(turn: Turn) -> list[str]:
    mode = "yolo" if turn.full_access else "auto-edit"
    words = [f"--approval-mode={mode}", *option("--model", turn.model)]
    words += option("--include-directories", turn.top)
    words += _rules(turn.test) if turn.test else []
    words += turn.extra_words
    if turn.continues:
        words += option("--resume", turn.session) or ["--continue"]
    return words


def _rules(test: AllowedTest) -> list[str]:
    """The options that let Qwen run the test. Its rules are prefixes, so each part may have further arguments."""
    allowed = [*map(_as_it_sees, test.first_parts), f"{_as_it_sees(test.last_part)} *"]
    return [
        *(f"--allowed-tools=run_shell_command({each})" for each in allowed),
        *(f"--exclude-tools=run_shell_command({each})" for each in _SUBSTITUTIONS),
    ]


def _as_it_sees(part: str) -> str:
    """A command as Qwen matches it: without the variables that are set before it, and then without quotes."""
    words = shlex.split(part)
    command = list(dropwhile(re.compile(r"\w+=").match, words))
    return " ".join(command) if command and command != words else part


def _headless(turn: Turn) -> Invocation:
    return Invocation(["qwen", "--output-format=stream-json", *_options(turn)])


def _on_screen(turn: Turn) -> list[str]:
    prompt = option("--prompt-interactive", turn.prompt)
    return ["qwen", *_options(turn), *prompt]


def _hear(event: Event, output: ClientOutput) -> None:
    claude.hear_messages(event, output)
    if event["type"] != "result":
        return
    if (output.answer or "").startswith("[API Error:"):  # older versions call that a success
        output.error, output.answer = output.answer, None
    output.set_tokens(event["usage"].get("total_tokens", 0))


CLIENT = Client(
    "qwen",
    "qwen",
    _headless,
    _on_screen,
    _hear,
    logged_out=r"Missing API key|No auth type is selected",
    lost=r"No saved session found",
    resuming=("qwen", "--continue"),
    headless_words=("-p", "--prompt"),
)
