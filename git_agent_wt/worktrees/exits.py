"""What a caller allows when it finishes with a worktree, what came of that, and how a refusal reads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard import findings
from git_agent_wt.guard.findings import Finding, Kind, RefusedError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.trash.store import how_long_restorable
from git_agent_wt.wording import Hint, count, landing_hint, shell
from git_agent_wt.worktrees import select

ExitOutcome = Literal["kept", "removed", "refused"]


class Policy(NamedTuple):
    """Who asks, and which kinds of finding they override."""

    allow: frozenset[str] = frozenset()
    caller: Caller = Caller()
    dry_run: bool = False


@dataclass(frozen=True)
class ExitResult:
    """What became of one worktree."""

    name: str
    outcome: Literal["kept", "removed", "refused"]
    path: Path
    branch: str
    trash_id: str | None = None
    findings: tuple[Finding, ...] = ()
    """What refused the removal, or what was overridden."""
    ignored: tuple[str, ...] = ()
    """Ignored files that went to the trash with it, other than caches and unchanged copies."""
    untouched: bool = False
    """Nothing was made there, so its trash entry is about to disappear."""


def result(worktree: Worktree, outcome: ExitOutcome, found: Sequence[Finding] = ()) -> ExitResult:
    """A result with no trash entry."""
    return ExitResult(
        worktree.name, outcome, worktree.folder, worktree.branch, findings=tuple(found)
    )


def failure(worktree: Worktree, error: Exception) -> ExitResult:
    """An error as a refusal, where it must not stop the rest of a command."""
    return result(worktree, "refused", [Finding("unknown", explain(error).message)])


def for_each(
    worktrees: Sequence[Worktree], act: Callable[[Worktree], ExitResult]
) -> list[ExitResult]:
    """Acts on each worktree. Where there are several, trouble with one stops no other."""
    results = []
    for worktree in worktrees:
        try:
            results.append(act(worktree))
        except (AgentwtError, OSError) as error:
            if len(worktrees) == 1:
                raise
            if explain(error).code != "not-found":
                results.append(failure(worktree, error))
    return results


def raise_if_refused(
    repo: Repo, results: Sequence[ExitResult], removing: bool, policy: Policy
) -> None:
    """Raises RefusedError if any of the results is a refusal."""
    refused = [result for result in results if result.outcome == "refused"]
    if not refused:
        return
    verb = "removed" if removing else "released"
    found = [finding for result in refused for finding in result.findings]
    kinds = {finding.kind for finding in found}
    first = refused[0]
    if len(refused) == 1:
        message = f"worktree '{first.name}' was not {verb}: {findings.summary(found)}"
        hints = _ways_to_save(repo, first, kinds)
        hints.append(_way_to_override(repo, first.name, kinds, removing, policy, bool(hints)))
    else:
        message = f"{count(len(refused), 'worktree')} were not {verb}"
        hints = [Hint("see what to do about one", "rm", [first.name])]
        if removing and kinds <= findings.WORK:
            hints.append(f"or drop them all by adding -f   ({how_long_restorable(repo)})")
    raise RefusedError(message, found, *hints)


def _ways_to_save(repo: Repo, refused: ExitResult, kinds: set[Kind]) -> list[str | Hint]:
    from git_agent_wt.status import describe

    name = refused.name
    is_there = refused.path.exists()
    hints: list[str | Hint] = []
    if "running" in kinds:
        hints.append(Hint("wait for it", "wait", [name]))
    elif kinds & findings.CHANGES and not is_there:
        hints.append(Hint("rebuild it", "restore", [name], gap=":  "))
    elif kinds & {"in-progress", "nested-repo", "submodule"} and is_there:
        hints.append(Hint("look at it", "exec", [name, "--", "git", "status"], gap=":  "))
    elif kinds & findings.CHANGES and (worktree := select.live(repo, name)):
        landing = landing_hint("land it", repo.landing_verb, name, worktree.target, ":     ")
        pushing = Hint("push it", "push", [name], ":     ")
        hints.append(pushing if describe.is_on_a_remote(worktree) else landing)
    if "locked" in kinds:
        hints.append(f"unlock it:   {shell('git', 'worktree', 'unlock', refused.path)}")
    return hints


def _way_to_override(
    repo: Repo, name: str, kinds: set[Kind], removing: bool, policy: Policy, follows_a_hint: bool
) -> str | Hint:
    if "foreign" in kinds:
        return Hint("see how to mend it", "doctor")
    if kinds - findings.OVERRIDABLE:
        return "move or unmount what is inside first; no flag overrides this"
    flags = _flags(kinds, policy)
    if not removing:
        return Hint("take it from its owner", "exit", [name, *flags])
    purpose, gap = ("or drop it", ":  ") if follows_a_hint else ("drop it", ":     ")
    return Hint(purpose, "rm", [name, *flags], gap, f"   ({how_long_restorable(repo)})")


def _flags(kinds: set[Kind], policy: Policy) -> list[str]:
    """The flags that override these findings, along with those that the caller gave."""
    flags = []
    force = 0
    if kinds & findings.CLAIMS or findings.overridden(2) <= policy.allow:
        force = 2
        flags.append("-ff")
    elif kinds & findings.WORK or findings.overridden(1) <= policy.allow:
        force = 1
        flags.append("-f")
    if "vetoed" in kinds | policy.allow:
        flags.append("--no-verify")
    for kind in sorted(policy.allow - findings.overridden(force, no_verify=True)):
        flags.append(f"--allow={kind}")
    if policy.caller.keeps_branch:
        flags.append("--keep-branch")
    if policy.caller.owner:
        flags.append(f"--owner={policy.caller.owner}")
    return flags
