"""Claude Code's `WorktreeCreate` and `WorktreeRemove` hooks."""

from __future__ import annotations

import json
import os
from pathlib import Path

from git_agent_wt.actions import enter, exit, session
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.repo import staging
from git_agent_wt.repo.reporter import Reporter


def serve(request: bytes, reporter: Reporter) -> Path | None:
    """The new worktree's path, for a creation. An error makes Claude Code keep the worktree."""
    try:
        fields = {
            key: value
            for key, value in json.loads(request).items()
            if isinstance(value, str) and "\0" not in value
        }
    except (ValueError, AttributeError):
        raise AgentwtError(
            "usage", "this hook reads a JSON object from Claude Code on stdin, and got none"
        ) from None
    event = fields.get("hook_event_name") or (
        "WorktreeRemove" if "worktree_path" in fields else "WorktreeCreate"
    )
    cwd = Path(fields.get("cwd") or ".")
    if event == "WorktreeCreate" and ("name" in fields or "hook_event_name" in fields):
        return _create(cwd, fields.get("name") or fields.get("worktree_name") or None, reporter)
    if event == "WorktreeRemove" and fields.get("worktree_path"):
        _remove(cwd / fields["worktree_path"], reporter)
        return None
    raise AgentwtError(
        "usage",
        "this hook serves WorktreeCreate, with a name, and WorktreeRemove, with a worktree_path",
    )


def _create(cwd: Path, name: str | None, reporter: Reporter) -> Path:
    """With no owner: Claude Code may never ask for the removal, and then `gc` must be free to."""
    with session.opened(cwd, reporter) as repo:
        exists = bool(name and session.named(repo, name))
        return enter.enter(repo, name, enter.Start(resume=exists)).path.resolve()


def _remove(path: Path, reporter: Reporter) -> None:
    """The call may come from anywhere, and for a folder that is already gone."""
    is_there = os.path.lexists(path)
    nearest = next(place for place in (path.absolute(), *path.absolute().parents) if place.is_dir())
    try:
        with session.opened(nearest, reporter) as repo:
            record = session.find(repo, str(path.absolute()))
            try:
                exit.exit_one(repo, record, True, exit.Policy())
            except RefusedError:
                if is_there and record.state == "active" and not record.owner:
                    # Like the end of a run, so that `gc` clears it away once it has landed.
                    session.update(repo, record, state="preserved")
                    staging.checkpoint(repo, record)
                raise
    except AgentwtError:
        if is_there:
            raise
