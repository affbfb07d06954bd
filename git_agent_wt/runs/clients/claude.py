"""Claude Code."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.runs.clients import hooks
from git_agent_wt.runs.clients.client import Client, ClientOutput, Event, Invocation, Turn, option
from git_agent_wt.runs.clients.hooks import label
from git_agent_wt.runs.clients.permissions import AllowedTest
from git_agent_wt.system import files

EVENTS = (
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "PostToolUse",
    "Notification",
    "Stop",
    "StopFailure",
)
_TOKENS = (
    "input_tokens",
    "cache_creation_input_tokens",
    "cache_read_input_tokens",
    "output_tokens",
)


def _options(turn: Turn) -> list[str]:
    settings = turn.worktree.admin / "agentwt" / "claude-hooks.json"
    allowed = {"permissions": {"allow": _rules(turn.test)}} if turn.test else {}
    files.write_json(settings, {"hooks": hooks.groups(EVENTS), **allowed})
    words = ["--permission-mode=acceptEdits", f"--settings={settings}"]
    words += [*option("--add-dir", turn.top), *option("--model", turn.model)]
    if turn.full_access:
        words.append("--allowedTools=Bash")
    words += turn.extra_words
    if turn.continues:
        words += option("--resume", turn.session) or ["--continue"]
    return words


def _rules(test: AllowedTest) -> list[str]:
    return [f"Bash({rule})" for rule in (*test.first_parts, f"{test.last_part}:*")]


def _headless(turn: Turn) -> Invocation:
    return Invocation(["claude", "-p", "--output-format=stream-json", "--verbose", *_options(turn)])


def _on_screen(turn: Turn) -> list[str]:
    prompt = ["--", turn.prompt] if turn.prompt else []
    return ["claude", *_options(turn), *prompt]


def hear_messages(event: Event, output: ClientOutput) -> None:
    """Takes in all but the figures. Qwen Code writes the same."""
    output.session = event.get("session_id", output.session)
    if event["type"] == "assistant":
        output.has_ended = False
        calls = [each for each in event["message"]["content"] if each["type"] == "tool_use"]
        output.tool_calls += [label(each["name"], each["input"]) for each in calls]
    if event["type"] != "result":
        return
    output.has_ended = True
    if event["is_error"]:
        output.error = _error_in(event)
    else:
        output.answer, output.error = event["result"], None
    denials = event.get("permission_denials", ())
    output.denied += [label(each["tool_name"], each["tool_input"]) for each in denials]


def _error_in(result: Event) -> str:
    listed = "; ".join(map(str, result.get("errors", ())))
    said = result.get("result") or listed or result.get("error", {}).get("message")
    status = result.get("api_error_status")
    words = str(said or result.get("subtype", "an error"))
    return f"{words} (status {status})" if status and str(status) not in words else words


def _hear(event: Event, output: ClientOutput) -> None:
    hear_messages(event, output)
    if event.get("subtype") == "background_tasks_changed":
        output.has_commands_open = bool(event["tasks"])
    if event["type"] == "rate_limit_event":
        limit = event["rate_limit_info"]
        output.resets = float(limit["resetsAt"]) if limit["status"] == "rejected" else None
    if event["type"] == "result":
        output.will_go_on = output.has_commands_open
        output.add_tokens(*(event["usage"].get(kind, 0) for kind in _TOKENS))
        # Of the whole conversation, but an error's result may say 0.
        output.cost_usd = max(output.cost_usd or 0.0, round(float(event["total_cost_usd"]), 6))


def _escape(words: Sequence[str]) -> str | None:
    if not {"--bg", "--background"}.intersection(words):
        return None
    return (
        "claude --bg returns at once and works in a shared daemon, so its worktree may be cleaned "
        "up before it starts; use ask --detach instead"
    )


CLIENT = Client(
    "claude",
    "claude",
    _headless,
    _on_screen,
    _hear,
    logged_out=r"run /login|Failed to authenticate",
    lost=r"No conversation found",
    resuming=("claude", "--continue"),
    headless_words=("-p", "--print"),
    escape=_escape,
)
