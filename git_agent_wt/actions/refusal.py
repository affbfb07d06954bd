"""Words a refused `exit`, with the commands that would resolve it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import findings
from git_agent_wt.guard.findings import Kind, RefusedError
from git_agent_wt.repo import records
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import count, our_command, shell

if TYPE_CHECKING:
    from git_agent_wt.actions.exit import ExitResult, Policy


def restorable(repo: Repo) -> str:
    try:
        days = repo.config.trash_days
    except AgentwtError:  # no reason to fail a removal; gc and doctor name the setting
        return "restorable"
    return (
        f"restorable for {days:g} day{'s' * (days != 1)}"
        if days
        else "restorable until the next gc"
    )


def landing(name: str, target: str | None) -> str:
    return our_command("merge", name, *([] if target else ["--into", "BRANCH"]))


def error_for(
    repo: Repo, results: Sequence[ExitResult], removing: bool, policy: Policy
) -> RefusedError | None:
    verb = "removed" if removing else "released"
    refused = [result for result in results if result.outcome == "refused"]
    found = [finding for result in refused for finding in result.findings]
    if len(refused) > 1:
        look = f"see what to do about one: {our_command('rm', refused[0].name)}"
        only_work = removing and {finding.kind for finding in found} <= findings.WORK
        force = [f"or drop them all by adding --force   ({restorable(repo)})"] * only_work
        return RefusedError(
            f"{count(len(refused), 'worktree')} were not {verb}", found, look, *force
        )
    if not refused:
        return None
    name, kinds = refused[0].name, {finding.kind for finding in found}
    hints = []
    if "running" in kinds:
        hints.append(f"wait for it: {our_command('wait', name)}")
    elif kinds & findings.CHANGES and not refused[0].path.exists():
        hints.append(f"rebuild it:  {our_command('restore', name)}")
    elif kinds & {"in-progress", "nested-repo", "submodule"} and refused[0].path.exists():
        hints.append(f"look at it:  {our_command('exec', name, '--', 'git', 'status')}")
    elif kinds & findings.CHANGES and (record := records.load(repo, name)):
        hints.append(f"land it:     {landing(name, record.target)}")
    if "locked" in kinds:
        hints.append(f"unlock it:   {shell('git', 'worktree', 'unlock', refused[0].path)}")
    if "foreign" in kinds:
        hints.append(f"see how to mend it: {our_command('doctor')}")
    elif kinds - findings.OVERRIDABLE:
        hints.append("move or unmount what is inside first; no flag overrides this")
    else:
        flags = _flags(kinds, policy)
        if not removing:
            hints.append(f"take it from its owner: {our_command('exit', name, *flags)}")
        else:
            drop = our_command("exit", name, "--remove", *flags)
            hints.append(
                f"{'or drop it:' if hints else 'drop it:':12} {drop}   ({restorable(repo)})"
            )
    return RefusedError(
        f"worktree '{name}' was not {verb}: {findings.summary(found)}", found, *hints
    )


def _flags(kinds: set[Kind], policy: Policy) -> list[str]:
    """Those that override the findings, and those that the caller gave."""
    force = 2 if kinds & findings.CLAIMS else int(bool(kinds & findings.WORK))
    force = max(force, *(n for n in range(3) if findings.overridden(n) <= policy.allow))
    flags = [[], ["--force"], ["-ff"]][force] + ["--no-verify"] * ("vetoed" in kinds | policy.allow)
    flags += [
        f"--allow={kind}"
        for kind in sorted(policy.allow - findings.overridden(force, no_verify=True))
    ]
    flags += ["--keep-branch"] * policy.caller.keeps_branch
    return flags + [f"--owner={policy.caller.owner}"] * bool(policy.caller.owner)
