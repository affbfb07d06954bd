"""What `exit` and `rm` share: their options become a selection and a policy, and results a reply."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from git_agent_wt.actions import exit, rm
from git_agent_wt.cli.render import exits
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.guard import findings
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.worktrees.exits import Policy, raise_if_refused
from git_agent_wt.worktrees.select import Selection


def leave(out: Terminal, removing: bool, names: Sequence[str], **given: Any) -> None:
    """Removes or keeps the worktrees. `given` has the values of `options.removing`."""
    selection = Selection(
        names, given["group"], given["everything"], given["older_than"], given["landed"]
    )
    policy = Policy(
        findings.overridden(given["force"], given["allow"], given["no_verify"]),
        Caller(given["owner"], keeps_branch=given["keep_branch"]),
        given["dry_run"],
    )
    act = rm.remove_each if removing else exit.keep_each
    with out.repo() as repo:
        out.reply["results"] = results = act(repo, selection, policy)
        if not results:
            out.tell("note", "no worktree matches")
        # A lone refusal is left for the error to describe.
        if [result.outcome for result in results] != ["refused"]:
            exits.show(out, repo, results, policy.dry_run)
            out.listed_findings = True
        raise_if_refused(repo, results, removing, policy)
