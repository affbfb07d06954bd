"""`rm`, `exit` and `check`: removing worktrees on request, keeping them, and asking the guard."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import findings, inspection, leases
from git_agent_wt.guard.findings import Finding
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.state.records import Reason
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.cleaning import CheckRequest, RmRequest
from git_agent_wt.wording import Hint
from git_agent_wt.worktrees import conversations, exits, locking, select
from git_agent_wt.worktrees.exits import ExitResult, Policy
from git_agent_wt.worktrees.select import Selection

if TYPE_CHECKING:
    from git_agent_wt.history.journal import Operation

_STOP_SECONDS = 10


def leave(repo: Repo, request: RmRequest, own_run: str | None = None) -> list[ExitResult]:
    """Keeps or removes each worktree. A refusal is a result."""
    selection = Selection(
        request.names,
        request.group,
        request.everything,
        request.older_than,
        request.landed,
        request.only_ours,
    )
    policy = _policy(request, own_run)
    if not request.remove:
        return _keep_each(repo, selection, policy)
    return remove_each(repo, selection, policy, waiting=_waiting_among(repo, selection))


def _waiting_among(repo: Repo, selection: Selection) -> list[Worktree]:
    """The selected conversations and tasks that `list` shows without a worktree."""
    if selection.landed or selection.idle_seconds is not None:
        return []
    return [
        each
        for each in (*Worktree.load_planned(repo), *conversations.unfinished(repo))
        if selection.everything
        or each.name in selection.names
        or (selection.group and each.record.group == selection.group)
    ]


def _means_a_worktree(repo: Repo, selection: Selection) -> bool:
    groups = {each.record.group for each in Worktree.load_all(repo)} - {None}
    return bool(selection.names or selection.everything or selection.group in groups)


def raise_if_refused(repo: Repo, request: RmRequest, results: Sequence[ExitResult]) -> None:
    """Raises RefusedError if any result is a refusal."""
    exits.raise_if_refused(repo, results, request.remove, _policy(request))


def _policy(request: RmRequest, own_run: str | None = None) -> Policy:
    allowed = findings.overridden(request.force, request.allow, request.no_verify)
    caller = Caller(request.owner, own_run, keeps_branch=request.keep_branch)
    return Policy(allowed, caller, request.dry_run)


def remove_each(
    repo: Repo,
    selection: Selection,
    policy: Policy,
    automatic: bool = False,
    waiting: Sequence[Worktree] = (),
) -> list[ExitResult]:
    """Removes the selected worktrees that the guard and the policy let go, and ends those conversations.

    A removal that is `automatic` was asked for by no one, and so is not in the journal.
    """
    # Running a removal again is how an interrupted one is finished, and recovery has done that.
    done = [_finished(repo, name) for name in selection.names if name in repo.finished_removals]
    settled = {*repo.finished_removals, *(each.name for each in waiting)}
    rest = selection._replace(names=[name for name in selection.names if name not in settled])
    has_more = not (done or waiting) or _means_a_worktree(repo, rest)
    worktrees = select.several(repo, rest) if has_more else []
    if not selection.names and worktrees and not worktrees[0].is_ours:
        message = "git agentwt did not make the worktree that you are in, so it must be named"
        raise AgentwtError("usage", message, Hint("if you mean it", "rm", ["."]))
    # The queued ones go first, or they would start in the places of those that are stopped.
    worktrees = sorted([*worktrees, *waiting], key=lambda each: not each.is_planned)
    if automatic or policy.dry_run or not worktrees:
        return done + exits.for_each(worktrees, lambda each: _remove(each, policy, None))
    from git_agent_wt.history import journal, recording

    with recording.recorded(repo, journal.new_entry("rm", [], policy.caller.owner)) as operation:
        return done + exits.for_each(worktrees, lambda each: _remove(each, policy, operation))


def _remove(selected: Worktree, policy: Policy, operation: Operation | None) -> ExitResult:
    from git_agent_wt.worktrees import remove

    repo = selected.repo
    if selected.removal:
        return _end_conversation(selected, operation)
    if selected.is_planned and _cancel(selected, operation):
        return exits.result(selected, "removed")
    with locking.if_present(selected) as worktree:
        if not worktree and selected.name in repo.finished_removals:
            return _finished(repo, selected.name)
        if not worktree:
            raise select.not_found(repo, selected.name)
        seen = inspection.inspect(worktree, policy.caller)
        if leases.is_yet_to_start(worktree):
            policy = policy._replace(allow=policy.allow | {"running"})
        ends_a_run = "running" in seen.kinds and seen.kinds <= policy.allow and not policy.dry_run
        if not ends_a_run:
            reason: Reason = "forced" if seen.findings else "removed"
            return remove.remove_in(operation, worktree, policy, reason, seen)
    from git_agent_wt.workspace import supervisor

    # Outside the lock, which the run needs for its verdict.
    supervisor.stop_runs(repo, [worktree], _STOP_SECONDS)
    with locking.if_present(selected) as worktree:
        if worktree:
            return remove.remove_in(operation, worktree, policy, "forced")
    if (cleaned_up := selected.again()).record.is_left_paused:
        _end_conversation(cleaned_up, operation)
    return exits.result(selected, "removed", seen.findings)


def _cancel(worktree: Worktree, operation: Operation | None) -> bool:
    """Takes a planned worktree out of the queue. False if its run has just started."""
    from git_agent_wt.workspace import supervisor
    from git_agent_wt.worktrees import planned

    if not operation:  # a dry run has none
        return True
    operation.will_remove(worktree)
    if not planned.cancel(worktree):
        supervisor.stop_runs(worktree.repo, [worktree], _STOP_SECONDS)
        if not planned.cancel(worktree) and not worktree.again().removal:
            operation.has_spared(worktree.id)
            return False
        worktree.dismiss()
    if not worktree.conversation:
        operation.left_nothing_of(worktree.id)
    return True


def _end_conversation(worktree: Worktree, operation: Operation | None) -> ExitResult:
    if operation:  # a dry run has none
        operation.will_remove(worktree)
        worktree.dismiss()
    return exits.result(worktree, "removed")


def _finished(repo: Repo, name: str) -> ExitResult:
    finished = repo.finished_removals[name]
    return ExitResult(name, "removed", finished.folder, finished.branch, finished.trash_id)


def _keep_each(repo: Repo, selection: Selection, policy: Policy) -> list[ExitResult]:
    """Releases each worktree from its owner, and shields it from `gc`."""
    worktrees = select.several(repo, selection)
    return exits.for_each(worktrees, lambda worktree: _keep(worktree, policy))


def _keep(selected: Worktree, policy: Policy) -> ExitResult:
    from git_agent_wt.timeline import snapshots

    with locking.held(selected) as worktree:
        claims = inspection.claims(worktree, policy.caller)
        owned = [claim for claim in claims if claim.kind == "owned"]
        if owned and "owned" not in policy.allow:
            return exits.result(worktree, "refused", owned)
        if policy.dry_run:
            return exits.result(worktree, "kept")
        worktree.keep()
        if leases.is_running(worktree):  # the run goes on
            worktree.disown()
        else:
            worktree.preserve()
        snapshots.try_to_take(worktree, "keep")
        return exits.result(worktree, "kept")


def place_of(name_or_path: str | None) -> Path | None:
    """Where to look for the repository: a path names its own, wherever the caller is."""
    if name_or_path and name_or_path.startswith(("/", ".")) and os.path.isdir(name_or_path):
        return Path(name_or_path)
    return None


def check(repo: Repo, request: CheckRequest) -> tuple[str, list[Finding]]:
    """The worktree's name, and what removing it would put at risk."""
    worktree = select.one(repo, request.name)
    caller = Caller(request.owner, may_delete_any_branch=not worktree.is_ours)
    return worktree.name, inspection.inspect(worktree, caller).findings
