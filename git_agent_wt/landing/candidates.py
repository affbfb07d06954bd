"""Which worktrees one `land` takes, in which order, and onto which branch."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state import lineage, registry, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, reasons, report
from git_agent_wt.wording import landing_hint, some
from git_agent_wt.worktrees import select

MOST = 256


class Candidates(NamedTuple):
    """The worktrees to land, parents before their children, and those that are left out."""

    worktrees: list[Worktree]
    into: str | None
    """None if there is no worktree to land."""
    parents: dict[str, str]
    """The name of the parent that each stacked worktree must wait for."""
    skipped: dict[str, str]
    """The reason, by name."""


def named(repo: Repo, worktrees: Sequence[Worktree], into: str | None) -> Candidates:
    """The named worktrees, in their order as far as their stacks allow.

    If they all have one target, or `into` is given, they land there though a parent stays.
    """
    require_few(len(worktrees))
    targets = {worktree.target for worktree in worktrees}
    if into is None and len(targets) == 1:
        into = targets.pop()
    return _in_order(worktrees, worktrees if into else select.settled(repo), into, {})


def finished(repo: Repo, among: Sequence[Worktree], into: str | None) -> Candidates:
    """The worktrees among these that have unlanded work and nobody at it, oldest first."""
    everyone = [each for each in select.settled(repo) if not each.record.scratch]
    known = describe.quick_statuses(
        [each for each in everyone if registry.link_state(each) == "sound"]
    )
    statuses = [known.get(each.id) for each in everyone]
    described = describe.Describer(repo, everyone).describe_each(everyone, statuses)
    states = {each.subject.worktree.id: each.seen for each in described}
    with_work = [each for each in everyone if _may_have_work(states[each.id])]
    contenders = with_work + _landed_attempts(repo, everyone, states)
    asked = {each.id for each in among}
    taken = []
    skipped = {}
    for worktree in (each for each in with_work if each.id in asked):
        if why := _why_not(worktree, states[worktree.id], contenders, into):
            skipped[worktree.name] = why
        else:
            taken.append(worktree)
    require_few(len(taken))
    return _in_order(taken, with_work, into, skipped)


def require_few(number: int) -> None:
    """Refuses more worktrees than one call takes."""
    if number > MOST:
        message = f"land takes at most {MOST} worktrees in one call, and these are {number}"
        raise AgentwtError("usage", message, "name some of them, or a --group")


def _may_have_work(seen: report.Worktree) -> bool:
    return seen.state == "running" or not (seen.landed or reasons.has_nothing(seen))


def _landed_attempts(
    repo: Repo, live: Sequence[Worktree], states: dict[str, report.Worktree]
) -> list[Worktree]:
    """The winners of groups. Their rivals have lost, and must not land after them."""
    groups = {each.record.group for each in live if each.record.group}
    removed = [each for group in groups for each in tables.removed_ever(repo.database, group)]
    gone = [Worktree(repo, each) for each in removed if each.removal and each.removal.is_a_landing]
    return gone + [each for each in live if states[each.id].landed]


def _why_not(
    worktree: Worktree, seen: report.Worktree, contenders: Sequence[Worktree], into: str | None
) -> str | None:
    if why := describe.why_unfinished(worktree, seen):
        return why
    if seen.state == "active":
        return "it is entered"
    if worktree.record.borrows_branch:
        return f"it is on your branch {worktree.branch}"
    if rivals := [other.name for other in contenders if worktree.is_rival_of(other)]:
        return f"it is a rival of {some(rivals, 3)}"
    if not worktree.target and not into:
        return f"it has no target: {worktree.why_no_target}"
    return None


def _in_order(
    worktrees: Sequence[Worktree],
    awaited: Sequence[Worktree],
    into: str | None,
    skipped: dict[str, str],
) -> Candidates:
    """A child waits for the nearest of the `awaited` below it."""
    if not worktrees:
        return Candidates([], into, {}, skipped)
    below = lineage.stacks_below(worktrees, Worktree.load_all(worktrees[0].repo), into)
    awaited_names = {each.name for each in awaited}
    parents = {}
    for child in worktrees:
        if waits_for := [each.name for each in below[child.id] if each.name in awaited_names]:
            parents[child.name] = waits_for[0]
    by_name = {each.name: each for each in worktrees}
    ordered = dict.fromkeys(
        each.name
        for worktree in worktrees
        for each in (*reversed(below[worktree.id]), worktree)
        if each.name in by_name
    )
    bottoms = [(below[each.id] or [each])[-1] for each in worktrees]
    into = into if into is not None else _one_target(bottoms)
    return Candidates([by_name[name] for name in ordered], into, parents, skipped)


def require_target(worktree: Worktree, verb: str) -> None:
    """Refuses a worktree that has no target. `verb` is the command for the hint."""
    if not worktree.target:
        message = f"worktree '{worktree.name}' has no target: {worktree.why_no_target}"
        hint = landing_hint("name one", verb, worktree.name, None)
        raise AgentwtError("no-target", message, hint)


def _one_target(bottoms: Sequence[Worktree]) -> str:
    for worktree in bottoms:
        require_target(worktree, "land")
    first = {str(each.target): each.name for each in reversed(bottoms)}
    if len(first) > 1:
        listed = some([f"{name} has {target}" for target, name in sorted(first.items())])
        message = f"the worktrees have different targets: {listed}"
        raise AgentwtError("no-target", message, "name those of one target, or give --into BRANCH")
    return next(iter(first))
