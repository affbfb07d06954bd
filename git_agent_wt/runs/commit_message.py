"""Stores the commit message that an agent has given for its work."""

from __future__ import annotations

from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import commits
from git_agent_wt.git.uncommitted import Reading
from git_agent_wt.state import provided
from git_agent_wt.state.worktree import Worktree


def keep(worktree: Worktree, message: str) -> None:
    """Stores the agent's commit message in place of the earlier one, with the state of the work it describes."""
    last = worktree.last_turn
    former = list(last.former_subjects)
    if last.message and last.message_is_for_uncommitted:
        former.append(commits.subject_of(last.message))
    with suppress(AgentwtError, OSError):  # the verdict says what is wrong with the worktree
        status = Reading(worktree.folder, worktree.admin, False).wait()
        status = provided.without_provided(status, worktree.folder, worktree.admin)
        is_merging = (worktree.admin / "MERGE_HEAD").exists()  # that has git's own message
        worktree.note_turn(
            message=message,
            message_head=status.head,
            message_is_for_uncommitted=bool(status.paths) and not is_merging,
            former_subjects=former,
        )
