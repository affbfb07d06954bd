"""Gives a worktree a new name, with the checks and the journal entry that `rename` and `undo` share."""

from __future__ import annotations

from contextlib import ExitStack
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard import inspection, processes
from git_agent_wt.guard.findings import Finding, RefusedError, about, summary
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal, recording
from git_agent_wt.state import admins, registry
from git_agent_wt.state.worktree import Worktree, with_branch
from git_agent_wt.system import files
from git_agent_wt.worktrees import locking, name_clashes, permission, renaming, select


class Goal(NamedTuple):
    """What a worktree and its branch are to be called."""

    name: str
    branch: str


def give(
    selected: Worktree,
    goal: Goal,
    caller: Caller,
    entry: journal.JournalEntry,
    dry_run: bool = False,
) -> Worktree:
    """Renames the worktree, and records that as `entry`."""
    repo = selected.repo
    if names.key(goal.name) == names.key(selected.name):
        message = f"'{goal.name}' is its name already, or differs only in letter case"
        raise AgentwtError("name-taken", message)
    with ExitStack() as held:
        for name in sorted((selected.name, goal.name)):
            held.enter_context(locking.name(repo, name))
        if not (worktree := selected.reloaded()):
            raise select.not_found(repo, selected.name)
        _require_movable(worktree, caller)
        _require_free(worktree, goal)
        if dry_run:
            return worktree
        with recording.recorded(repo, entry) as operation:
            operation.will_rename(worktree, goal.name)
            renamed = renaming.rename(worktree, goal.name, goal.branch)
    return renamed


def _require_movable(worktree: Worktree, caller: Caller) -> None:
    registry.require_folder(worktree)
    permission.require_permitted(worktree, "renamed", caller)
    permission.require_at_rest(worktree, "renamed")
    if found := _obstacles(worktree):
        raise RefusedError(f"worktree '{worktree.name}' was not renamed: {summary(found)}", found)


def _obstacles(worktree: Worktree) -> list[Finding]:
    """What would go on using the old path."""
    folder = worktree.folder
    claims = inspection.claims(worktree, Caller())  # not even its own run may do this
    found = [claim for claim in claims if claim.kind != "owned"]
    others = [each.path for each in admins.checkouts(worktree.repo) if each.path != folder]
    inside = [str(path) for path in others if files.is_within(path, folder)]
    found += about("contains-worktree", inside)
    found += about("mount", files.mounts_within(folder), "something is mounted at {}")
    if users := processes.using(folder, spare_caller=True):
        named = processes.named(users)
        found.append(Finding("in-use", f"by {named}", processes=tuple(users)))
    return found


def _require_free(worktree: Worktree, goal: Goal) -> None:
    renamed = worktree.renamed(goal.name)
    renamed = Worktree(worktree.repo, with_branch(renamed.record, goal.branch))
    keeps_its_branch = goal.branch == worktree.branch
    name_clashes.require_free(renamed, keeps_its_branch, hint="choose another name")
    if not keeps_its_branch:
        name_clashes.check_upstream(renamed)
