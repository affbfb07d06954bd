"""Qwen Code."""

from __future__ import annotations

from git_agent_wt.runs.clients import claude
from git_agent_wt.runs.clients.client import Client, Event, Heard, Invocation, Turn, option

EVENTS = claude.EVENTS


def _options(turn: Turn) -> list[str]:
    mode = "yolo" if turn.full_access else "auto-edit"
    words = [f"--approval-mode={mode}", *option("--model", turn.model)]
    words += option("--include-directories", turn.top)
    words += turn.extra_words
    if turn.continues:
        words += option("--resume", turn.session) or ["--continue"]
    return words


def _headless(turn: Turn) -> Invocation:
    return Invocation(["qwen", "--output-format=stream-json", *_options(turn)])


def _on_screen(turn: Turn) -> list[str]:
    prompt = option("--prompt-interactive", turn.prompt)
    return ["qwen", *_options(turn), *prompt]


def _hear(event: Event, heard: Heard) -> None:
    claude.hear_messages(event, heard)
    if event["type"] != "result":
        return
    if (heard.answer or "").startswith("[API Error:"):  # older versions call that a success
        heard.error, heard.answer = heard.answer, None
    heard.set_tokens(event["usage"].get("total_tokens", 0))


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
