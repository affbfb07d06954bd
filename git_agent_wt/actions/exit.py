"""`exit`: finishes with worktrees, and keeps them."""

from __future__ import annotations

from git_agent_wt.guard import inspection, leases
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.worktrees import exits, locking, select
from git_agent_wt.worktrees.exits import ExitResult, Policy
from git_agent_wt.worktrees.select import Selection


def keep_each(repo: Repo, selection: Selection, policy: Policy) -> list[ExitResult]:
    """Releases each worktree from its owner, and shields it from `gc`."""
    worktrees = [found.worktree for found in select.several(repo, selection)]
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
