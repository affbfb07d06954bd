"""Worktrees, as `list` and `status` show them."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.wording import count, our_command, shell, some

if TYPE_CHECKING:
    from git_agent_wt.lifecycle.report import Agent, Worktree


def table(out: Terminal, worktrees: Sequence[Worktree]) -> None:
    """A row for each worktree, and a line that sums them up."""
    if not worktrees:
        out.tell("note", f"no worktrees; start one with: {our_command('run', '--')} CMD")
        return
    rows = [
        (each.name, each.state, _age(each), changes(each), each.title or _command(each))
        for each in worktrees
    ]
    out.table(("NAME", "STATE", "AGE", "CHANGES", "COMMAND"), rows, list(map(_style, worktrees)))
    out.line(_tally(worktrees), "dim")


def details(out: Terminal, worktree: Worktree) -> None:
    """A line for each fact that is known."""
    facts = {
        "name": worktree.name,
        "title": worktree.title,
        "state": worktree.state,
        "path": worktree.path,
        "branch": worktree.branch,
        "base": worktree.base[:12],
        "target": _target(worktree),
        "changes": changes(worktree),
        "created": f"{_age(worktree)} ago",
        "ports": f"{worktree.port}-{worktree.port + 9}" if worktree.port else None,
        "owner": worktree.owner,
        "group": worktree.group,
        "command": _command(worktree) or None,
        "exit": worktree.exit_code,
        "activity": _activity(worktree),
        "agent": worktree.agent and worktree.agent.name,
        "spent": spent(worktree.agent),
    }
    for label, value in facts.items():
        if value is not None:
            out.line(f"{label:8} {value}")
    if worktree.agent and worktree.agent.answer:
        out.lines(f"\n{worktree.agent.answer.strip()}")


def spent(agent: Agent | None) -> str | None:
    """An agent's tokens and cost, as far as its client reports them."""
    parts = []
    if agent and agent.tokens:
        parts.append(f"{agent.tokens:,} tokens")
    if agent and agent.cost_usd:
        parts.append(f"${agent.cost_usd:.2f}")
    return ", ".join(parts) or None


def _activity(worktree: Worktree) -> str | None:
    doing = worktree.activity
    if not doing or not doing.state:
        return None
    return f"{doing.state} ({doing.label})" if doing.label else doing.state


def changes(worktree: Worktree) -> str:
    """How much it has changed, in a few words."""
    if worktree.landed:
        return "landed"
    if worktree.conflicts:
        return f"conflict in {some(worktree.conflicts, 1)}"
    parts = []
    if worktree.changes.commits:
        parts.append(count(worktree.changes.commits, "commit"))
    if worktree.changes.files is None:
        parts.append("? files")
    elif worktree.changes.files:
        parts.append(count(worktree.changes.files, "file"))
    return ", ".join(parts) or "none"


def _has_changes(worktree: Worktree) -> bool:
    return changes(worktree) not in ("none", "landed")


def _style(worktree: Worktree) -> str | None:
    if worktree.state not in ("running", "active") and not _has_changes(worktree):
        return "dim"
    return "warning" if worktree.state in ("crashed", "missing") else None


def _tally(worktrees: Sequence[Worktree]) -> str:
    tallies = {
        "running": sum(each.state == "running" for each in worktrees),
        "with changes": sum(map(_has_changes, worktrees)),
        "landed": sum(bool(each.landed) for each in worktrees),
    }
    parts = [f"{number} {what}" for what, number in tallies.items() if number]
    return ", ".join([count(len(worktrees), "worktree"), *parts])


def _age(worktree: Worktree) -> str:
    return text.age(time.time() - worktree.created.timestamp())


def _target(worktree: Worktree) -> str | None:
    if worktree.target and worktree.behind:
        return f"{worktree.target} ({count(worktree.behind, 'commit')} ahead of this worktree)"
    return worktree.target


def _command(worktree: Worktree) -> str:
    """Its command line. A task's shell code is shown as it was given."""
    words = worktree.command or ()
    if words[:-1] == ("/bin/sh", "-c", "--"):
        return words[-1]
    return shell(*words)
