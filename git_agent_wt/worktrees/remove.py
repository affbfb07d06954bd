"""The one way that a worktree is removed: guard, hook, teardown, trash."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git
from git_agent_wt.guard import caches, findings, inspection
from git_agent_wt.guard.findings import Finding
from git_agent_wt.guard.inspection import Inspection
from git_agent_wt.state import git_hooks, provided
from git_agent_wt.state.records import Reason
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import Hint, some
from git_agent_wt.workspace import setup
from git_agent_wt.worktrees import exits, moving
from git_agent_wt.worktrees.exits import ExitResult, Policy

if TYPE_CHECKING:
    from git_agent_wt.history.journal import Operation

REGARDLESS = Policy(findings.OVERRIDABLE)


def remove(
    worktree: Worktree, policy: Policy, reason: Reason, seen: Inspection | None = None
) -> ExitResult:
    """Moves a worktree to the trash, unless something that the policy does not allow refuses.

    The caller holds the worktree, and `seen` is from while it did.
    """
    seen = seen or inspection.inspect(worktree, policy.caller)
    if blocking := [finding for finding in seen.findings if finding.kind not in policy.allow]:
        return exits.result(worktree, "refused", blocking)
    if policy.dry_run:
        return exits.result(worktree, "removed", seen.findings)
    if veto := _veto(worktree, overridden="vetoed" in policy.allow):
        return exits.result(worktree, "refused", [Finding("vetoed", veto)])
    ignored = _ignored_work(worktree, seen.ignored)
    entry = moving.to_trash(worktree, seen, reason, ignored, policy.caller.keeps_branch)
    held_the_only_copy = _warn_if_carried_work_is_gone(worktree, seen)
    return replace(
        exits.result(worktree, "removed", seen.findings),
        trash_id=entry.id,
        ignored=ignored,
        untouched=entry.is_empty and not held_the_only_copy,
    )


def remove_in(
    operation: Operation | None,
    worktree: Worktree,
    policy: Policy,
    reason: Reason,
    seen: Inspection | None = None,
) -> ExitResult:
    """Like `remove`, as a step of an operation if there is one, whose undo brings it back."""
    if not operation:
        return remove(worktree, policy, reason, seen)
    operation.will_remove(worktree)
    try:
        result = remove(worktree, policy, reason, seen)
    except (AgentwtError, OSError):
        if not worktree.record.trash_id:
            operation.has_spared(worktree.id)
        raise
    if result.outcome != "removed":
        operation.has_spared(worktree.id)
    elif result.untouched:
        operation.left_nothing_of(worktree.id)
    return result


def _veto(worktree: Worktree, overridden: bool) -> str | None:
    """Runs the pre-remove hook and teardown. Returns why they forbid the removal, if they do."""
    if not overridden and (objection := _pre_remove_hook(worktree)):
        return objection
    was_set_up = worktree.is_ours and files.is_folder(worktree.folder)
    failure = setup.tear_down(worktree) if was_set_up else None
    # What kept set-up from its end, such as a server that is down, may well stop teardown too.
    if failure and (overridden or worktree.record.owes_setup):
        worktree.repo.reporter.tell("warning", failure)
        return None
    return failure


def _pre_remove_hook(worktree: Worktree) -> str | None:
    repo = worktree.repo
    git = Git.at(repo.main) if repo.main else repo.git
    git = git.with_env(AGENTWT_CHECKED=str(worktree.folder), PWD=str(repo.home))
    if not (result := git_hooks.run(worktree, git, "pre-remove", worktree.folder)):
        return None
    said = result.stderr.strip()
    if result.status:
        return f"the pre-remove hook said no: {said or f'exit status {result.status}'}"
    repo.reporter.tell("output", said)
    return None


def _ignored_work(worktree: Worktree, ignored: Sequence[str]) -> tuple[str, ...]:
    """The ignored paths that are neither caches nor as the tool provided them."""
    folder = worktree.folder
    after_teardown = [path for path in ignored if os.path.lexists(folder / path)]
    paths = caches.outside_caches(worktree.repo, folder, after_teardown)
    if not paths:
        return ()
    known = provided.load(worktree.admin)

    def is_as_provided(path: str) -> bool:
        return all(known.is_unchanged(folder, file) for file in files.leaves(folder, path))

    return tuple(path for path in paths if not is_as_provided(path))


def _warn_if_carried_work_is_gone(worktree: Worktree, seen: Inspection) -> bool:
    """Warns if the user has since dropped what was carried, and says whether that is so.

    What was carried is not the worktree's own work, so it refuses no removal.
    """
    if not worktree.record.carried:
        return False
    from git_agent_wt.changes import staging

    for checkout in seen.checkouts or ():
        if checkout.branch != worktree.target:
            continue
        with suppress(AgentwtError, OSError):
            if gone := staging.dropped_since_carried(worktree, checkout.path):
                warning = f"what was carried of {some(gone)} is now only in the trash"
                worktree.repo.reporter.tell("warning", Hint(warning, "restore", [worktree.name]))
                return True
    return False
