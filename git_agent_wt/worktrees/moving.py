"""All the steps into the trash and out of it, for a command and for the recovery after its kill.

Each step can be repeated, and the record keeps its intent until the last is done.
"""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.guard import inspection
from git_agent_wt.guard.inspection import Inspection
from git_agent_wt.state import git_hooks
from git_agent_wt.state.records import Reason
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.trash import move_in, store
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import some
from git_agent_wt.workspace import setup
from git_agent_wt.worktrees import stacks


def to_trash(
    worktree: Worktree,
    seen: Inspection,
    reason: Reason,
    ignored_work: Sequence[str] = (),
    keep_branch: bool = False,
    formerly: Entry | None = None,
) -> Entry:
    """Moves a worktree that the guard has seen into a new entry."""
    try:
        entry = move_in.to_trash(worktree, seen, reason, ignored_work, keep_branch, formerly)
    except BaseException:
        if worktree.record.trash_id:
            settle_removal(worktree)
        raise
    _finish_removal(worktree, entry)
    return entry


def back_to_trash(worktree: Worktree, entry: Entry) -> None:
    """Takes back the restore of that entry, before anyone has had the worktree."""
    seen = inspection.inspect(worktree, inspection.Caller())
    to_trash(worktree, seen, entry.reason, entry.ignored_work, entry.keeps_branch, formerly=entry)


def settle_removal(worktree: Worktree) -> Entry | None:
    """Finishes an interrupted removal and returns its entry, or undoes it."""
    if entry := move_in.finish_or_undo(worktree):
        _finish_removal(worktree, entry)
    return entry


def _finish_removal(worktree: Worktree, entry: Entry) -> None:
    stacks.let_children_outlive(worktree, entry)
    worktree.finish_removal(entry.removed_record(stacks.unlanded_commits(worktree, entry)))
    worktree.repo.background_tasks.add("shrink")
    _warn_of_hooks_that_need_it(worktree)


def _warn_of_hooks_that_need_it(worktree: Worktree) -> None:
    """A hook manager that was installed from a worktree writes that folder into the shared hooks."""
    if hooks := git_hooks.naming(worktree.repo, worktree.folder):
        warning = f"git hooks still name {worktree.folder}, which is gone: {some(hooks)}"
        worktree.repo.reporter.tell("warning", f"{warning}; install them again from your checkout")


def finish_restore(worktree: Worktree) -> None:
    """Carries out the intent `restoring`. The caller holds the entry's lock."""
    from git_agent_wt.trash import move_out

    repo = worktree.repo
    assert worktree.record.trash_id
    if entry := store.load(repo, worktree.record.trash_id):
        move_out.move_back(worktree, entry)
        if worktree.is_ours:
            stacks.catch_up(worktree, since=entry.removed)
            if setup.is_configured(repo):
                worktree.owe_setup()
        stacks.take_children_back(worktree)
        store.erase(repo, entry)
    worktree.finish()
