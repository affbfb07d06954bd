"""Codex."""

from __future__ import annotations

import re
import time
from collections.abc import Sequence

from git_agent_wt.runs.clients.client import Client, ClientOutput, Event, Invocation, Turn, option
from git_agent_wt.runs.clients.hooks import label

EVENTS = ("UserPromptSubmit", "PreToolUse", "PermissionRequest", "PostToolUse", "Stop", "Interrupt")
_TRY_AGAIN = re.compile(
    r"(?i)try again at (?:(?P<month>\w+) (?P<day>\d+)\w*, (?P<year>\d+) )?(?P<time>\d+:\d+ [AP]M)"
)
_HEADLESS = ("exec", "e", "review", "--version", "-V", "--help", "-h")


def _options(turn: Turn) -> list[str]:
    sandbox = "danger-full-access" if turn.full_access else "workspace-write"
    words = [f"--sandbox={sandbox}", *option("--model", turn.model)]
    if not turn.full_access:
        words += option("--add-dir", turn.top)
    return [*words, *turn.extra_words]


def _resuming(turn: Turn) -> list[str]:
    return ["resume", turn.session or "--last"] if turn.continues else []


def _headless(turn: Turn) -> Invocation:
    unattended = ["--json", "--config=approval_policy=never"]
    return Invocation(["codex", "exec", *unattended, *_options(turn), *_resuming(turn), "-"])


def _on_screen(turn: Turn) -> list[str]:
    prompt = ["--", turn.prompt] if turn.prompt else []
    return ["codex", *_resuming(turn), "--no-daemon", *_options(turn), *prompt]


def _hear(event: Event, output: ClientOutput) -> None:
    item = event.get("item", {})
    match event["type"], item.get("type"):
        case "thread.started", _:
            output.session = event["thread_id"]
        case "item.started", "command_execution":
            output.tool_calls.append(label("shell", item))
        case "item.completed", "command_execution" if item["status"] == "declined":
            output.denied.append(label("shell", item))
        case "item.completed", "file_change":
            output.tool_calls += [label("edit", change) for change in item["changes"]]
        case "item.completed", "agent_message":
            output.answer = item["text"]
        case "turn.completed", _:
            output.has_ended = True
            output.set_tokens(event["usage"]["input_tokens"], event["usage"]["output_tokens"])
        case "turn.failed", _:
            output.has_ended = True
            output.error = event["error"]["message"]
            output.resets = _end_of_limit(str(output.error))


def _end_of_limit(error: str) -> float | None:
    """It names a local time, as in "3:45 PM" today or "Jan 2nd, 2027 3:45 PM", and drops the seconds."""
    if not (named := _TRY_AGAIN.search(error)):
        return None
    day = "{month} {day} {year}".format_map(named) if named["year"] else time.strftime("%b %d %Y")
    return time.mktime(time.strptime(f"{day} {named['time']}", "%b %d %Y %I:%M %p")) + 60


def _escape(words: Sequence[str]) -> str | None:
    if {"--no-daemon", *_HEADLESS}.intersection(words):
        return None
    return (
        "codex runs commands in a shared daemon, with the variables and the confinement of "
        "whichever run started that; give it --no-daemon"
    )


CLIENT = Client(
    "codex",
    "codex",
    _headless,
    _on_screen,
    _hear,
    about_commands=(
        "Commands run in a sandbox that has no network, not even loopback. A test that fails only "
        "for that reason does not keep you from finishing: it is run again outside."
    ),
    logged_out=r"Not logged in|401 Unauthorized",
    lost=r"no rollout found",
    resuming=("codex", "resume", "--last", "--no-daemon"),
    headless_words=_HEADLESS,
    escape=_escape,
)
