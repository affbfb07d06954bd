"""The hook that a client runs as its agent works: it notes what that does, and takes snapshots."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path

from git_agent_wt.guard import activity
from git_agent_wt.runs.clients import hooks
from git_agent_wt.system import files, process_table
from git_agent_wt.system.reporter import Reporter


def serve(request: bytes, reporter: Reporter) -> None:
    """Never fails, since that could stop the agent. Outside our worktrees it does nothing."""
    fields = _fields(request)
    event = fields.get("hook_event_name")
    with suppress(Exception):
        if not (admin := _admin_around(_place(fields))):
            return
        if event in hooks.WORKING:
            activity.note(admin, "working", _label(fields), process_table.client_of_hook())
        elif event in hooks.WAITING and not _is_a_reminder(event, admin):
            activity.note(admin, "waiting", hooks.wish(fields), process_table.client_of_hook())
        if event in hooks.BEFORE_TOOL:
            snapshot(request, reporter)


def _is_a_reminder(event: object, admin: Path) -> bool:
    """A notification says less than the event that it follows."""
    note = activity.read(admin) if event == "Notification" else None
    return bool(note and note.state == "waiting" and note.label and note.is_current)


def snapshot(request: bytes, reporter: Reporter) -> None:
    """Takes a snapshot of the worktree that the client is in, labelled with the tool call."""
    from git_agent_wt.timeline import snapshots
    from git_agent_wt.worktrees import select, session

    fields = _fields(request)
    with suppress(Exception), session.opened(_place(fields), reporter) as repo:
        if repo.is_writable():  # under --confine it is not, and the run's watcher has to do
            snapshots.try_to_take(select.one(repo, None), "tool", _label(fields))


def _fields(request: bytes) -> dict[str, object]:
    with suppress(ValueError, TypeError, RecursionError):
        return dict(json.loads(request))
    return {}


def _place(fields: dict[str, object]) -> Path:
    return Path(os.path.abspath(str(fields.get("cwd") or ".")))


def _admin_around(place: Path) -> Path | None:
    """The admin folder of the worktree of ours that holds this place, found without starting git."""
    for folder in (place, *place.parents):
        git_dir = files.linked_git_dir(folder)
        if git_dir and git_dir.name.startswith("agentwt-"):
            return git_dir
    return None


def _label(fields: dict[str, object]) -> str | None:
    if not (tool := fields.get("tool_name")):
        return None
    return hooks.label(tool, fields.get("tool_input"))
