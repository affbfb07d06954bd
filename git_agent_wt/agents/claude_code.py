"""Claude Code's `WorktreeCreate` and `WorktreeRemove` hooks."""

from __future__ import annotations

import json
import os
from pathlib import Path

from git_agent_wt.actions import enter, rm
from git_agent_wt.agents import tool_calls
from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import locking, refusal, select, session
from git_agent_wt.lifecycle.exits import Policy
from git_agent_wt.lifecycle.request import Start
from git_agent_wt.repo.reporter import Reporter
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import snapshots


def serve(request: bytes, reporter: Reporter) -> Path | None:
    """Answers one call. A creation gives the new path; an error makes Claude Code keep a worktree."""
    fields = _text_fields(request)
    event = _event_of(fields)
    cwd = Path(fields.get("cwd") or ".")
    if event in tool_calls.EVENTS:
        tool_calls.snapshot(request, reporter)
        return None
    if event == "WorktreeCreate":
        return _create(cwd, fields.get("name") or fields.get("worktree_name") or None, reporter)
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


def _create(cwd: Path, name: str | None, reporter: Reporter) -> Path:
    """It gets no owner: Claude Code may never ask for the removal, and then `gc` must be free to."""
    with session.opened(cwd, reporter) as repo:
        exists = bool(name and select.named(repo, name))
        return enter.enter(repo, name, Start(resume=exists)).path.resolve()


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
    results = rm.remove_each(repo, select.Selection([path]), Policy(), automatic=True)
    if results[0].outcome == "refused" and is_there:
        _preserve_if_unowned(select.one(repo, path))
    refusal.raise_if_refused(repo, results, removing=True, policy=Policy())


def _preserve_if_unowned(selected: Worktree) -> None:
    """As at the end of a run, so that `gc` clears it away once it has landed."""
    with locking.held(selected) as worktree:
        if worktree.record.state == "active" and not worktree.record.owner:
            worktree.preserve()
            snapshots.try_to_take(worktree, "keep")
