"""Claude Code's `WorktreeCreate`, `WorktreeRemove` and `SessionEnd` hooks."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from pathlib import Path

from git_agent_wt.actions import leave, visit
from git_agent_wt.agents import tool_calls
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.runs.clients import hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import process_table
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.timeline import snapshots
from git_agent_wt.verbs.working import EnterRequest
from git_agent_wt.worktrees import exits, locking, select, session
from git_agent_wt.worktrees.exits import Policy

# After these, its subagents may still be at work.
_GOES_ON = ("clear", "resume")
_SUBAGENT = "agent-"


def serve(request: bytes, reporter: Reporter) -> Path | None:
    """Answers one call. A creation gives the new path; an error makes Claude Code keep a worktree."""
    fields = _text_fields(request)
    event = _event_of(fields)
    cwd = Path(fields.get("cwd") or ".")
    if event in hooks.BEFORE_TOOL:
        tool_calls.snapshot(request, reporter)
        return None
    if event == "WorktreeCreate":
        name = fields.get("name") or fields.get("worktree_name") or None
        return _create(cwd, name, fields.get("session_id"), reporter)
    if event == "SessionEnd":
        if fields.get("session_id") and fields.get("reason") not in _GOES_ON:
            _end_session(cwd, fields["session_id"], reporter)
        return None
    if event == "WorktreeRemove" and fields.get("worktree_path"):
        _remove((cwd / fields["worktree_path"]).absolute(), reporter)
        return None
    message = (
        "this hook serves WorktreeCreate, with a name, and WorktreeRemove, with a worktree_path"
    )
    raise AgentwtError("usage", message)


def _text_fields(request: bytes) -> dict[str, str]:
    try:
        fields = json.loads(request).items()
    except (ValueError, AttributeError):
        message = "this hook reads a JSON object from Claude Code on stdin, and got none"
        raise AgentwtError("usage", message) from None
    return {key: value for key, value in fields if isinstance(value, str) and "\0" not in value}


def _event_of(fields: dict[str, str]) -> str | None:
    """The event that the call names, or else the one that its fields imply."""
    if event := fields.get("hook_event_name"):
        return event
    if "worktree_path" in fields:
        return "WorktreeRemove"
    return "WorktreeCreate" if "name" in fields else None


def _create(cwd: Path, name: str | None, session_id: str | None, reporter: Reporter) -> Path:
    """It gets no owner: Claude Code may never ask for the removal, and then `gc` must be free to."""
    with session.opened(cwd, reporter) as repo:
        exists = bool(name and select.named(repo, name))
        # For `claude -w '#7'`, this name is all that we are told.
        pull_request = None if exists else re.fullmatch(r"pr-([1-9]\d{0,8})", name or "")
        number = int(pull_request[1]) if pull_request else None
        entered = visit.enter(repo, EnterRequest(name=name, resume=exists, pr=number))
        if session_id and entered.name.startswith(_SUBAGENT):
            select.one(repo, entered.name).note_client_session(session_id)
        return entered.path.resolve()


def _end_session(cwd: Path, session_id: str, reporter: Reporter) -> None:
    """It never asks for the removal of its subagents' worktrees. Those that hold work stay."""
    with suppress(AgentwtError, OSError), session.opened(cwd, reporter) as repo:
        for worktree in select.settled(repo):
            record = worktree.record
            if record.client_session == session_id and record.state == "active":
                with suppress(AgentwtError):
                    _remove_or_preserve(repo, str(worktree.folder), is_there=True)


def _remove(path: Path, reporter: Reporter) -> None:
    """The call may come from anywhere, and for a folder that is already gone."""
    is_there = os.path.lexists(path)
    nearest = next(place for place in (path, *path.parents) if place.is_dir())
    try:
        with session.opened(nearest, reporter) as repo:
            _remove_or_preserve(repo, str(path), is_there)
    except AgentwtError:
        if is_there:
            raise


def _remove_or_preserve(repo: Repo, path: str, is_there: bool) -> None:
    policy = Policy(caller=Caller(client=process_table.client_of_hook()))
    results = leave.remove_each(
        repo, select.Selection([path], only_ours=True), policy, automatic=True
    )
    if results[0].outcome == "refused" and is_there:
        _preserve_if_unowned(select.one(repo, path))
    exits.raise_if_refused(repo, results, removing=True, policy=Policy())


def _preserve_if_unowned(selected: Worktree) -> None:
    """As at the end of a run, so that `gc` clears it away once it has landed."""
    with locking.held(selected) as worktree:
        if worktree.record.state == "active" and not worktree.record.owner:
            worktree.preserve()
            snapshots.try_to_take(worktree, "keep")
