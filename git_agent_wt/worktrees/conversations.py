"""Conversations that have outlived their unchanged worktrees.

Each stays on its worktree's row. A follow-up gets a new worktree of the same name, since the old
one would be out of date, and the conversation moves there.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree

if TYPE_CHECKING:
    from git_agent_wt.verbs.options import Starting
    from git_agent_wt.verbs.running import AskRequest

_SHAPING = ("on", "base", "pr", "carry", "branch", "sparse")


def find(repo: Repo, name: str) -> Worktree | None:
    """The removed worktree whose conversation a follow-up of that name would continue."""
    called = [each for each in tables.removed_as(repo.database, name) if each.is_called(name)]
    return Worktree(repo, called[-1]) if called and called[-1].has_only_a_conversation else None


def waiting(repo: Repo) -> list[Worktree]:
    """The conversations that nobody has answered or removed, oldest first."""

    def is_latest_of_its_name(worktree: Worktree) -> bool:
        latest = Worktree.load(repo, worktree.name) or find(repo, worktree.name)
        return bool(latest and latest.id == worktree.id)

    listed = [Worktree(repo, each) for each in tables.removed_and_listed(repo.database)]
    return [each for each in listed if each.record.waits_because and is_latest_of_its_name(each)]


def note_options(worktree: Worktree, start: Starting) -> None:
    """Stores what a follow-up needs to know, if it should find the worktree cleaned up."""
    options = {field: value for field in _SHAPING if (value := getattr(start, field))}
    if said := worktree.conversation:
        worktree.note_conversation(said._replace(options=options))


def with_earlier_options(earlier: Worktree, request: AskRequest) -> AskRequest:
    """The follow-up with the earlier group, and the earlier start unless it gives its own."""
    request = request.replace(resume=False, group=request.group or earlier.record.group)
    if not earlier.conversation or any(getattr(request, field) for field in _SHAPING):
        return request
    options = earlier.conversation.options or {}
    return request.replace(**{field: options[field] for field in _SHAPING if field in options})


def take_over(worktree: Worktree) -> None:
    """Moves any conversation with a new worktree's name to that worktree: title and log too."""
    if earlier := find(worktree.repo, worktree.name):
        worktree.continue_conversation(earlier)
        with suppress(FileNotFoundError):
            earlier.log.rename(worktree.log)
