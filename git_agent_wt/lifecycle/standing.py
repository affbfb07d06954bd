"""What can be said of a worktree without asking git."""

from __future__ import annotations

from git_agent_wt.guard import activity, leases
from git_agent_wt.lifecycle import report
from git_agent_wt.lifecycle.report import Changes, State
from git_agent_wt.repo import registry
from git_agent_wt.repo.worktree import Worktree


def state_of(worktree: Worktree) -> State:
    """The stored state, corrected by what has become of its run and its folder."""
    record = worktree.record
    if record.state == "running" and not leases.has_crashed(worktree):
        return "running"
    if not record.intent and registry.link_state(worktree) == "missing":
        return "missing"
    if record.state == "running":
        return "crashed"
    if record.state == "preserved" and record.keep:
        return "kept"
    return record.state


def from_record(worktree: Worktree, state: State) -> report.Worktree:
    """What the record alone says. The facts that need git are unknown."""
    record = worktree.record
    return report.Worktree(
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
        activity=_activity(worktree),
        git_dir=worktree.admin,
        common_dir=worktree.repo.common,
    )


def agent_of(worktree: Worktree) -> report.Agent | None:
    """The agent that was asked to work there, if one was."""
    if not (said := worktree.conversation):
        return None
    return report.Agent(
        said.name, said.prompt, said.answer, said.session, said.tokens, said.cost_usd
    )


def _activity(worktree: Worktree) -> report.Activity:
    note = activity.read(worktree.admin)
    latest = report.moment(max(worktree.record.used, note.time if note else 0))
    if note and note.is_current:
        return report.Activity(latest, note.state, note.label)
    return report.Activity(latest, None, None)
