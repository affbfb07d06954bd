"""Stand-ins for the clients, which write what the real ones were seen to write, less what we ignore."""

import json
import os
import shlex

from tests.scratch import executable

SESSION = "5e551011"
FINISHED = "\n<commit-message>Make it</commit-message>"
DENIAL = {"tool_name": "Bash", "tool_use_id": "t", "tool_input": {"command": "make test"}}


def _messages(usage, **result):
    call = {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make test"}}
    return [
        {"type": "system", "subtype": "init", "session_id": SESSION},
        {"type": "assistant", "message": {"content": [call]}, "session_id": SESSION},
        {"type": "result", "subtype": "success", "session_id": SESSION, "usage": usage, **result},
    ]


def _codex(last):
    command = {"id": "i", "type": "command_execution", "command": "make test"}
    return [
        {"type": "thread.started", "thread_id": SESSION},
        {"type": "item.completed", "item": {"id": "e", "type": "error", "message": "No metadata"}},
        {"type": "item.started", "item": {**command, "status": "in_progress"}},
        {"type": "item.completed", "item": {**command, "status": "completed"}},
        *last,
    ]


def _gemini(last):
    call = {"tool_name": "run_shell_command", "parameters": {"command": "make test"}}
    return [
        {"type": "init", "session_id": SESSION},
        {"type": "message", "role": "user", "content": "the prompt"},
        {"type": "message", "role": "assistant", "content": "Let me see.", "delta": True},
        {"type": "tool_use", **call},
        {"type": "tool_result", "status": "error", "error": {"type": "tool_not_registered"}},
        *last,
    ]


CLAUDE_USAGE = {"input_tokens": 60, "cache_read_input_tokens": 10, "output_tokens": 7}
ANSWERED = {"is_error": False, "result": f"I made it.{FINISHED}", "permission_denials": [DENIAL]}
SUCCESSES = {
    "claude": _messages(CLAUDE_USAGE, total_cost_usd=0.25, **ANSWERED),
    "qwen": _messages({"total_tokens": 77}, **ANSWERED),
    "codex": _codex(
        [
            {
                "type": "item.completed",
                "item": {"type": "agent_message", "text": f"I made it.{FINISHED}"},
            },
            {"type": "turn.completed", "usage": {"input_tokens": 70, "output_tokens": 7}},
        ]
    ),
    "gemini": _gemini(
        [
            {"type": "message", "role": "assistant", "content": "I made", "delta": True},
            {"type": "message", "role": "assistant", "content": f" it.{FINISHED}", "delta": True},
            {"type": "result", "status": "success", "stats": {"total_tokens": 77}},
        ]
    ),
}
# Each with its exit status.
API_ERRORS = {
    "claude": (
        _messages(CLAUDE_USAGE, total_cost_usd=0, is_error=True, result="API Error: out of order"),
        1,
    ),
    "qwen": (_messages({}, is_error=False, result="[API Error: 400 out of order]"), 0),
    "codex": (_codex([{"type": "turn.failed", "error": {"message": "out of order"}}]), 1),
    "gemini": (
        _gemini([{"type": "result", "status": "error", "error": {"message": "out of order"}}]),
        144,
    ),
}
# Each with what it writes to stderr.
LOGGED_OUT = {
    "claude": (_messages({}, is_error=True, result="Not logged in · Please run /login")[2:], ""),
    "qwen": (_messages({}, is_error=True, error={"message": "Missing API key for OpenAI"})[2:], ""),
    "codex": ([], "Error: Not logged in. Run `codex login` or set CODEX_API_KEY."),
    "gemini": (
        [],
        "When using Gemini API, you must specify the GEMINI_API_KEY environment variable.",
    ),
}
# What each writes to stderr when it is to resume a conversation that it does not have.
LOST = {
    "claude": f"No conversation found with session ID: {SESSION}",
    "codex": f"Error: thread/resume: thread/resume failed: no rollout found for thread id {SESSION}",
    "gemini": "Error resuming session: No previous sessions found for this project.",
    "qwen": f"No saved session found with ID {SESSION}.",
}


def answering(client, text):
    """The events of a turn that is denied nothing, and ends with that reply."""
    *events, last = SUCCESSES[client]
    if client == "codex":
        said = {"type": "item.completed", "item": {"type": "agent_message", "text": text}}
        return [*events, said, last]
    if client == "gemini":
        return [events[0], {"type": "message", "role": "assistant", "content": text}, last]
    return [*events, {**last, "result": text, "permission_denials": []}]


def background(*commands):
    """What Claude Code writes when the commands that are open in the background change."""
    tasks = [{"task_type": "local_bash", "description": each} for each in commands]
    return {"type": "system", "subtype": "background_tasks_changed", "tasks": tasks}


def printing(*events):
    """Shell code that writes these events."""
    return shlex.join(["printf", "%s\\n", *map(json.dumps, events)])


def stand_in(repo, client, events=None, script="echo made >>made", status=0):
    """Puts the client on PATH. It leaves its arguments in ~/arguments, and its stdin in ~/prompt."""
    events = SUCCESSES[client] if events is None else events
    (repo.home / f"{client}.out").write_text("".join(f"{json.dumps(each)}\n" for each in events))
    lines = [
        'printf "%s\\n" "$@" >~/arguments',
        "cat >~/prompt",
        f"cat ~/{client}.out",
        script,
        f"exit {status}",
    ]
    executable(repo.home / "bin" / client, "\n".join(lines))
    return {"PATH": f"{repo.home}/bin:{os.environ['PATH']}"}
