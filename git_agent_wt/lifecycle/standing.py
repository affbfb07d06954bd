"""What can be said of a worktree without asking git."""

from __future__ import annotations

import os
from dataclasses import replace

from git_agent_wt.guard import activity, leases
from git_agent_wt.lifecycle import report
from git_agent_wt.lifecycle.report import Attention, Changes, State
from git_agent_wt.repo import registry
from git_agent_wt.repo.worktree import Worktree

FAILURES = ("failed", "timed-out", "test-failed", "setup-failed")
"""The endings of a run that count against its work."""


def state_of(worktree: Worktree) -> State:
    """The stored state, corrected by what has become of its run and its folder."""
    record = worktree.record
    if record.state == "running" and not leases.has_crashed(worktree):
        return "running"
    is_away = not record.intent and not os.path.lexists(worktree.folder)
    if is_away and registry.link_state(worktree) == "missing":
        return "missing"
    if record.state == "running":
        return "crashed"
    if record.state == "preserved" and record.keep:
        return "kept"
    return record.state


def from_record(worktree: Worktree, state: State) -> report.Worktree:
    """What the record alone says. The facts that need git are unknown."""
    record = worktree.record
    described = report.Worktree(
        name=worktree.name,
        path=worktree.folder,
        branch=worktree.branch,
        base=worktree.base,
        target=worktree.target,
        state=state,
        owner=leases.owner_of(worktree),
        group=record.group,
        port=record.port,
        created=report.moment(record.created),
        command=tuple(record.command) if record.command else None,
        exit_code=record.exit_code,
        changes=Changes(None, None),
        behind=None,
        landed=None,
        title=record.title,
        agent=agent_of(worktree),
        activity=activity_of(worktree),
        git_dir=worktree.admin,
        common_dir=worktree.repo.common,
        ours=worktree.is_ours,
    )
    return with_attention(worktree, described)


def with_attention(
    worktree: Worktree, described: report.Worktree, is_readable: bool = True
) -> report.Worktree:
    """Adds what follows from the other facts: whether it is `wiped`, and its `attention`."""
    is_unchanged = described.changes == Changes(0, 0) and not described.landed
    described = replace(described, wiped=worktree.record.lost_work and is_unchanged)
    attention = _of_its_agent(worktree, described, is_readable) or _of_its_work(worktree, described)
    return replace(described, attention=attention)


def _of_its_agent(
    worktree: Worktree, described: report.Worktree, is_readable: bool
) -> Attention | None:
    """None if it is sound, and nobody is at work in it."""
    record = worktree.record
    doing = described.activity and described.activity.state
    is_running = described.state == "running"
    if described.state == "removed":
        return None
    if record.intent in ("creating", "restoring") or (is_running and record.owes_setup):
        return "setting-up"
    if doing == "waiting":
        return "waiting"
    if described.state in ("missing", "crashed") or not is_readable:
        return "broken"
    if is_running or doing == "working" or (described.state == "active" and described.owner):
        return "working"
    return None


def _of_its_work(worktree: Worktree, described: report.Worktree) -> Attention:
    """A failed run is outweighed by what someone has since done with its work."""
    if described.landed:
        return "landed"
    is_vouched_for = described.test == "passed" or described.pushed
    if described.test == "failed" or (worktree.record.ending in FAILURES and not is_vouched_for):
        return "failed"
    if described.wiped:
        return "failed"
    if described.conflicts or described.target_conflicts:
        return "conflicts"
    if described.pushed:
        return "pushed"
    return "ready" if described.changes.files or described.changes.commits else "idle"


def agent_of(worktree: Worktree) -> report.Agent | None:
    """The agent that was asked to work there, if one was."""
    if not (said := worktree.conversation):
        return None
    return report.Agent(
        said.name, said.prompt, said.answer, said.session, said.tokens, said.cost_usd
    )


def activity_of(worktree: Worktree, last_change: float = 0) -> report.Activity:
    """`last_change` is when its files or its HEAD changed, if the caller knows."""
    note = activity.read(worktree.admin)
    latest = report.moment(max(worktree.record.used, last_change, note.time if note else 0))
    if note and note.is_current:
        return report.Activity(latest, note.state, note.label)
    return report.Activity(latest, None, None)
