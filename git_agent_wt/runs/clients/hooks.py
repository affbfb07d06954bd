"""The hooks by which a client tells us what its agent is doing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from git_agent_wt.wording import last_question

# Outside our worktrees this starts no Python, and it never fails.
COMMAND = (
    'case "$(git rev-parse --git-dir 2>/dev/null)" in '
    "*/worktrees/agentwt-*) git agentwt hook agent || true ;; esac"
)
BEFORE_TOOL = ("PreToolUse", "BeforeTool")
WORKING = (*BEFORE_TOOL, "PostToolUse", "AfterTool", "UserPromptSubmit", "BeforeAgent")
WAITING = ("PermissionRequest", "Notification", "Stop", "StopFailure", "Interrupt", "AfterAgent")
_TELLING_ARGUMENTS = ("command", "file_path", "path", "pattern", "description")
_LAST_WORDS = ("last_assistant_message", "prompt_response", "error", "message")
_LONGEST_LABEL = 200


def group(command: str, **more: object) -> dict[str, Any]:
    """An entry of a client's list for one event."""
    return {"hooks": [{"type": "command", "command": command, **more}]}


def groups(events: Sequence[str]) -> dict[str, list[dict[str, Any]]]:
    """Our hook for each of these events, as a client's settings give it."""
    return {event: [group(COMMAND)] for event in events}


def wish(fields: Mapping[str, object]) -> str | None:
    """What a waiting agent asks for, as far as its hook says: a tool call, or its question."""
    if tool := fields.get("tool_name"):
        return label(tool, fields.get("tool_input"))
    match fields.get("details"):  # Gemini CLI's
        case {"title": title} as details:
            return label(title, details)
    said = next((fields[key] for key in _LAST_WORDS if fields.get(key)), "")
    return last_question(str(said)) or None


def label(tool: object, arguments: object) -> str:
    """A tool call in a few words, such as `Bash: make test`."""
    match arguments:
        case {"questions": [{"question": question}, *_]}:
            return f"{tool}: {question}"[:_LONGEST_LABEL]
    if isinstance(arguments, dict):
        for key in _TELLING_ARGUMENTS:
            if arguments.get(key):
                return f"{tool}: {arguments[key]}"[:_LONGEST_LABEL]
    return str(tool)[:_LONGEST_LABEL]
