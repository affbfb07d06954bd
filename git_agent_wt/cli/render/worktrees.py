"""One worktree in words, as `status` shows it."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from git_agent_wt.cli import text
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.wording import count, shell, some

if TYPE_CHECKING:
    from git_agent_wt.status.report import Agent, Worktree


def details(out: Terminal, worktree: Worktree) -> None:
    """A line for each fact that is known."""
    facts = {
        "name": worktree.name,
        "title": worktree.title,
        "state": worktree.state,
        "attention": worktree.attention,
        "path": worktree.path,
        "branch": worktree.branch or "(detached)",
        "base": worktree.base[:12],
        "target": _target(worktree),
        "changes": changes(worktree),
        "merge": _in_the_way(worktree),
        "test": worktree.test,
        "created": f"{_age(worktree)} ago",
        "ports": f"{worktree.port}-{worktree.port + 9}" if worktree.port else None,
        "owner": worktree.owner,
        "group": worktree.group,
        "command": command_line(worktree.command) or None,
        "exit": worktree.exit_code,
        "activity": activity(worktree),
        "agent": worktree.agent and worktree.agent.name,
        "spent": spent(worktree.agent),
    }
    for label, value in facts.items():
        if value is not None:
            out.line(f"{label:9} {value}")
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


def activity(worktree: Worktree) -> str | None:
    """What its agent says that it is doing."""
    doing = worktree.activity
    if not doing or not doing.state:
        return None
    return f"{doing.state} ({doing.label})" if doing.label else doing.state


def changes(worktree: Worktree) -> str:
    """How much it has changed, in a few words."""
    if worktree.landed:
        return "landed"
    if worktree.wiped:
        return "wiped by its own run"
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


def trouble(worktree: Worktree) -> str:
    """What is wrong with a broken worktree."""
    if worktree.state == "missing":
        return "its folder is missing"
    return "its run was killed" if worktree.state == "crashed" else "git cannot read it"


def _age(worktree: Worktree) -> str:
    return text.age(time.time() - worktree.created.timestamp())


def _target(worktree: Worktree) -> str | None:
    if worktree.target and worktree.behind:
        return f"{worktree.target} ({count(worktree.behind, 'commit')} ahead of this worktree)"
    return worktree.target


def command_line(command: tuple[str, ...] | None) -> str:
    """A run's command. A task's shell code is shown as it was given."""
    words = command or ()
    if words[:-1] == ("/bin/sh", "-c", "--"):
        return words[-1]
    return shell(*words)


def _in_the_way(worktree: Worktree) -> str | None:
    paths = worktree.target_conflicts
    return f"would conflict in {some(paths)}" if paths else None
