"""Gemini CLI."""

from __future__ import annotations

from git_agent_wt.runs.clients.client import Client, Event, Heard, Invocation, Turn, option
from git_agent_wt.runs.clients.hooks import label

EVENTS = ("BeforeAgent", "BeforeTool", "AfterTool", "Notification", "AfterAgent")
# Unattended, it leaves out the tools that would need approval.
_DENIALS = ("tool_not_registered", "policy_violation")


def _options(turn: Turn) -> list[str]:
    mode = "yolo" if turn.full_access else "auto_edit"
    # It does not trust a root outside the checkout, and would exit at once.
    words = ["--skip-trust", f"--approval-mode={mode}", *option("--model", turn.model)]
    words += option("--include-directories", turn.top)
    words += turn.extra_words
    if turn.continues:
        words.append(f"--resume={turn.session or 'latest'}")
    return words


def _headless(turn: Turn) -> Invocation:
    return Invocation(["gemini", "--output-format=stream-json", *_options(turn)])


def _on_screen(turn: Turn) -> list[str]:
    prompt = option("--prompt-interactive", turn.prompt)
    return ["gemini", *_options(turn), *prompt]


def _hear(event: Event, heard: Heard) -> None:
    match event["type"]:
        case "init":
            heard.session = event["session_id"]
        case "message" if event["role"] == "assistant":
            heard.answer = (heard.answer or "") + event["content"]
        case "tool_use":
            heard.answer = None  # what it said before was no answer yet
            heard.doings.append(label(event["tool_name"], event["parameters"]))
        case "tool_result" if event.get("error", {}).get("type") in _DENIALS:
            heard.denied.append(heard.doings[-1])
        case "result":
            heard.has_ended = True
            if event.get("status") == "error":
                heard.error = event.get("error", {}).get("message") or "an error"
            heard.add_tokens(event["stats"]["total_tokens"])


CLIENT = Client(
    "gemini",
    "gemini",
    _headless,
    _on_screen,
    _hear,
    logged_out=r"must specify the GEMINI_API_KEY|set an Auth method|API key not valid",
    lost=r"Error resuming session",
    resuming=("gemini", "--resume", "latest"),
    headless_words=("-p", "--prompt"),
)
