"""`apply`: a worktree's changes as uncommitted edits in the caller's checkout, all or nothing."""

from __future__ import annotations

import os
from collections.abc import Sequence

from git_agent_wt.changes import own_changes, staging
from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.trees import Difference
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import from_tree, journal, recording, room, writer
from git_agent_wt.history.edits import Place, Side
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing import checks, queue
from git_agent_wt.landing import work as works
from git_agent_wt.landing.publish import MergeResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.verbs.landing import ApplyRequest
from git_agent_wt.wording import Hint, landing_hint, shell
from git_agent_wt.worktrees import locking, permission, versions


def apply(repo: Repo, request: ApplyRequest) -> MergeResult:
    """Applies the changes of `NAME[:WHEN]`, or those to `paths`. The caller's index stays as it is."""
    caller = Caller(request.owner)
    worktree, when = versions.find(repo, request.name)
    if not repo.caller or repo.caller == worktree.folder:
        message = f"run apply from the checkout that is to get the changes of '{worktree.name}'"
        raise AgentwtError("usage", message)
    place = Place(repo.caller, repo.caller_git_dir)
    with queue.turn(repo):
        changes = _changes(worktree, when, caller)
        tree = changes.tree
        if request.paths:
            tree = _limited(worktree, changes.start, tree, request.paths)
        concerned = [
            worktree,
            *(each for each in Worktree.load_all(repo) if each.folder == place.folder),
        ]
        with recording.recorded(
            repo, journal.new_entry("apply", concerned, caller.owner)
        ) as operation:
            changed = _apply(operation, worktree, place, changes.start, tree)
        worktree.touch()
    warnings = tuple(repo.reporter.warnings)
    return MergeResult(None, changed, None, (), (), warnings, operation.public_id, worktree.name)


def _changes(worktree: Worktree, when: str | None, caller: Caller) -> OwnChanges:
    """A snapshot is complete even while a run goes on."""
    if worktree.removal or when is not None:
        if not worktree.removal:
            permission.require_owner(worktree, "applied", caller)
        return versions.read(worktree, when)
    with locking.held(worktree) as worktree:
        staged = works.take(worktree, "applied", caller).staged
        changes = own_changes.live(worktree.repo.git, worktree, staged)
        checks.require_no_bare_links(worktree, staged, changes.start, "applied")
        return changes


def _limited(worktree: Worktree, start: str, tree: str, paths: Sequence[str]) -> str:
    """The start, with just the changes to those paths, which are relative to the caller."""
    repo = worktree.repo
    here = Git.at(repo.cwd, repo.caller_git_dir, repo.caller)
    changes = []
    for path in paths:
        if not path or not files.is_within(os.path.normpath(repo.cwd / path), str(repo.caller)):
            raise AgentwtError("usage", f"{shell(path)} is not a path in your checkout")
        if not (matching := trees.differences(here, start, tree, [path])):
            hint = Hint("see what it has changed", "diff", [worktree.name, "--stat"])
            message = f"worktree '{worktree.name}' has no changes in {shell(path)}"
            raise AgentwtError("not-found", message, hint)
        changes += matching
    return trees.overlay(repo.git, start, changes)


def _apply(operation: Operation, worktree: Worktree, place: Place, start: str, tree: str) -> int:
    """Merges the changes with the checkout's files, and returns how many of those it wrote."""
    repo = worktree.repo
    touched = {change.path for change in trees.differences(repo.git, start, tree)}
    ours = staging.of_checkout(repo, place.folder, place.git_dir, only=touched)
    merged = trees.three_way(place.git, start, ours.tree, tree)
    if merged.conflicts:
        raise _conflict(worktree, merged.conflicts)
    if not (changes := trees.differences(repo.git, ours.tree, merged.tree)):
        return 0
    paths = {change.path for change in changes}
    wanted = from_tree.checked_out(place, merged.tree, changes, operation.store, paths)
    edit = writer.prepare(operation, place, Side(), wanted)
    # With the entries on both sides, undo notices if the user has staged or committed the files.
    edit = edit._replace(after=wanted._replace(entries=edit.before.entries))
    _require_plain_edits(worktree, changes, edit.before)
    on_disk = [change for change in changes if os.path.lexists(place.folder / change.path)]
    unresolved = [
        each.path for each in ours.status.changes if each.conflicted and each.path in paths
    ]
    if blocked := [*unresolved, *room.modified(place, on_disk), *room.occupied(place, changes)]:
        raise _conflict(worktree, sorted(set(blocked)))
    writer.write(operation, edit, decisive=True)
    return len(changes)


def _require_plain_edits(worktree: Worktree, changes: Sequence[Difference], present: Side) -> None:
    """Some changes could show only in the caller's index, which is left alone."""
    unfit = []
    for change in changes:
        is_left_out = any(
            entry[0] == index.OUTSIDE_SPARSE for entry in present.entries[change.path]
        )
        is_deleted = change.new_mode == trees.ABSENT
        if trees.GITLINK in (change.old_mode, change.new_mode) or (is_deleted and is_left_out):
            unfit.append(change.path)
    if unfit:
        why = "a change of a submodule, or a deletion outside a sparse checkout, can only be merged"
        hint = landing_hint("land it", worktree.repo.landing_verb, worktree.name, worktree.target)
        raise ConflictError(f"worktree '{worktree.name}' was not applied: {why}", unfit, hint)


def _conflict(worktree: Worktree, paths: Sequence[str]) -> ConflictError:
    message = f"worktree '{worktree.name}' was not applied: it conflicts with your checkout"
    return ConflictError(message, paths, Hint("see its changes", "diff", [worktree.name]))
