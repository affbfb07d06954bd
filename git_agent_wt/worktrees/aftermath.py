"""What follows an operation's edits, for a command and for the recovery after its kill.

A command does this before its operation ends, so that a kill leaves it to the next one.
"""

from __future__ import annotations

from git_agent_wt.history.journal import Operation
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import snapshots
from git_agent_wt.workspace import checkout


def follow_submodules(operation: Operation) -> list[Worktree]:
    """Moves submodules to where the edits have put them. Returns the worktrees that were edited."""
    repo = operation.repo
    named = (Worktree.with_id(repo, each) for each in operation.entry.names)
    known = {each.folder: each for each in (*Worktree.load_all(repo), *named) if each}
    edited = {}
    for edit in operation.edits:
        if edit.place and (worktree := known.get(edit.place.folder)):
            checkout.follow_entries(worktree, edit.before.entries, edit.after.entries)
            edited[worktree.id] = worktree
    return list(edited.values())


def catch_up(operation: Operation) -> None:
    """Brings the submodules and the timeline of each edited worktree up to date."""
    for worktree in follow_submodules(operation):
        snapshots.try_to_take(worktree, "after", operation.entry.kind)
