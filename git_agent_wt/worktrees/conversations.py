"""Conversations that have outlived their unchanged worktrees.

Each stays on its worktree's row. A follow-up gets a new worktree of the same name, since the old
one would be out of date, and the conversation moves there.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from git_agent_wt.state import tables
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree

if TYPE_CHECKING:
    from git_agent_wt.verbs.options import Starting
    from git_agent_wt.verbs.running import Running

_SHAPING = ("on", "base", "pr", "carry", "branch", "sparse")


def find(repo: Repo, name: str) -> Worktree | None:
    """The removed worktree whose conversation a follow-up of that name would continue."""
    called = [each for each in tables.removed_as(repo.database, name) if each.is_called(name)]
    return Worktree(repo, called[-1]) if called and called[-1].has_only_a_conversation else None


def waiting(repo: Repo) -> list[Worktree]:
    """The conversations that nobody has answered or removed, oldest first."""
    return [each for each in unfinished(repo) if each.record.waits_because]


def unfinished(repo: Repo) -> list[Worktree]:
    """Those conversations, and the tasks that have failed with no change."""

    def is_latest_of_its_name(worktree: Worktree) -> bool:
        latest = Worktree.load(repo, worktree.name) or find(repo, worktree.name)
        return bool(latest and latest.id == worktree.id)

    listed = [Worktree(repo, each) for each in tables.removed_and_listed(repo.database)]
    still_open = [
        each for each in listed if each.record.waits_because or each.record.is_left_paused
    ]
    return list(filter(is_latest_of_its_name, still_open))


def shaping_options(start: Starting) -> dict[str, object]:
    """What a follow-up needs to know, if it should find the worktree cleaned up."""
    return {field: value for field in _SHAPING if (value := getattr(start, field))}


def with_earlier_options(earlier: Worktree, request: Running) -> Running:
    """The follow-up with the earlier group, and the earlier start unless it gives its own."""
    request = request.replace(resume=False, group=request.group or earlier.record.group)
    if not earlier.conversation or any(getattr(request, field) for field in _SHAPING):
        return request
    options = earlier.conversation.options or {}
    return request.replace(**{field: options[field] for field in _SHAPING if field in options})


def inherited(record: Record, earlier: Worktree) -> Record:
    """A new worktree's record, with the conversation and the task of one that has no folder."""
    then = earlier.record
    return record._replace(
        agent=then.agent and then.agent._replace(waits_because=None),
        title=then.title,
        is_a_task=then.is_a_task,
        backlog=then.backlog,
        item=then.item,
    )


def take_over(worktree: Worktree) -> None:
    """Moves any conversation with a new worktree's name to that worktree: title and log too."""
    if earlier := find(worktree.repo, worktree.name):
        with worktree.repo.database.transaction():
            worktree.note_order(lambda record: inherited(record, earlier))
            earlier.hand_on(worktree)
