"""Who may change a worktree, and when."""

from __future__ import annotations

import os

from git_agent_wt.git.uncommitted import paused_operation
from git_agent_wt.guard import inspection, processes
from git_agent_wt.guard.findings import Finding, RefusedError, summary
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import Hint


def require_owner(worktree: Worktree, verb: str, caller: Caller) -> None:
    """Refuses a worktree that has another owner.

    A caller that names no owner is the person at the keyboard, and may act on anyone's.
    """
    if caller.owner and (owned := _claims(worktree, caller, "owned")):
        raise RefusedError(f"worktree '{worktree.name}' was not {verb}: {summary(owned)}", owned)


def require_permitted(worktree: Worktree, verb: str, caller: Caller) -> None:
    """Like `require_owner`, and also refuses while someone else's run is alive there."""
    require_owner(worktree, verb, caller)
    caller = caller._replace(run=caller.run or os.environ.get(processes.RUN_MARK))
    if running := _claims(worktree, caller, "running"):
        raise RefusedError(
            f"worktree '{worktree.name}' was not {verb}: it is still running",
            running,
            Hint("wait for it", "wait", [worktree.name]),
            Hint("or stop it", "stop", [worktree.name], gap=":  "),
        )


def _claims(worktree: Worktree, caller: Caller, kind: str) -> list[Finding]:
    return [claim for claim in inspection.claims(worktree, caller) if claim.kind == kind]


def require_at_rest(worktree: Worktree, verb: str) -> bool:
    """Refuses while git has an operation paused there, except a merge. Says whether there is one."""
    operation = paused_operation(worktree.admin_git, worktree.admin)
    if operation not in (None, "merge"):
        raise RefusedError(
            f"worktree '{worktree.name}' was not {verb}: git is in the middle of something there",
            [Finding("in-progress", f"a paused {operation}")],
            Hint("see how to finish or abort it", "exec", [worktree.name, "--", "git", "status"]),
        )
    return operation == "merge"
