"""The hook that a client runs before each tool call: a snapshot, labelled with that call."""

from __future__ import annotations

import json
from contextlib import suppress
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import select, session
from git_agent_wt.repo.reporter import Reporter
from git_agent_wt.timeline import snapshots

EVENTS = ("PreToolUse", "BeforeTool")
_LONGEST_LABEL = 200
_TELLING_ARGUMENTS = ("command", "file_path", "path")


def snapshot(request: bytes, reporter: Reporter) -> None:
    """Never fails, since that would stop the agent. Outside a worktree it does nothing."""
    fields = _fields(request)
    place = Path(str(fields.get("cwd") or "."))
    with suppress(AgentwtError, OSError, ValueError), session.opened(place, reporter) as repo:
        snapshots.try_to_take(select.one(repo, None), "tool", _label(fields))


def _fields(request: bytes) -> dict[str, object]:
    with suppress(ValueError, TypeError):
        return dict(json.loads(request))
    return {}


def _label(fields: dict[str, object]) -> str | None:
    if not (tool := fields.get("tool_name")):
        return None
    arguments = fields.get("tool_input")
    if isinstance(arguments, dict):
        for key in _TELLING_ARGUMENTS:
            if arguments.get(key):
                return f"{tool}: {arguments[key]}"[:_LONGEST_LABEL]
    return str(tool)[:_LONGEST_LABEL]
