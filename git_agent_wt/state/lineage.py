"""Which worktree is stacked on which, and what was discarded. Both outlast names and rewrites.

`parent_among` is the one definition of a stack.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from git_agent_wt.git.calls import Git
from git_agent_wt.state import tables
from git_agent_wt.state.records import Lineage
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree


def on_top_of(parent: Worktree) -> Lineage:
    """The lineage of a worktree that is stacked on this one."""
    below = parent.record.lineage
    trunk = below.trunk if below.parents else parent.target
    return Lineage([parent.id, *below.parents], trunk, sources(parent), below.start)


def sources(worktree: Worktree) -> list[str]:
    """The commits that the worktree may have content from, whatever has become of its history since."""
    return [worktree.base, *(worktree.record.brought_in or ()), *worktree.record.lineage.sources]


def parent_ids(child: Worktree) -> list[str]:
    """The ids of the worktrees below `child` whose removal it has not outlived, the nearest first."""
    outlived = child.record.former_parents or ()
    return [each for each in child.record.lineage.parents if each not in outlived]


def parent_among(child: Worktree, candidates: Iterable[Worktree]) -> Worktree | None:
    """The worktree whose branch is the child's target, under its name of now or an earlier one.

    A name may have been reused, so the id decides. Where none was stored, as by release 1.1 or
    for a worktree of plain git, it is the last to have had that name.
    """
    ids = parent_ids(child)

    def is_below(each: Worktree) -> bool:
        if child.target not in (each.branch, *(each.record.former_branches or ())):
            return False
        if not each.is_ours or each.record.borrows_branch:
            return each.id != child.id
        return each.id in ids if ids else each.record.created < child.record.created

    def likelihood(each: Worktree) -> tuple[bool, float]:
        return each.branch == child.target, each.record.created

    return max(filter(is_below, candidates), key=likelihood, default=None)


def children(parent: Worktree) -> list[Worktree]:
    """The live or planned worktrees that are stacked directly on this one."""
    everyone = [*Worktree.load_all(parent.repo), *Worktree.load_planned(parent.repo)]
    aiming = [each for each in everyone if each.target == parent.branch]
    return [each for each in aiming if parent_among(each, [parent])]


def live_parents(child: Worktree) -> list[Worktree]:
    """A worktree's live parent, the parent of that, and so on."""
    return _parents(child, {each.branch: each for each in Worktree.load_all(child.repo)})


def stacks_below(
    worktrees: Iterable[Worktree], among: Iterable[Worktree], into: str | None = None
) -> dict[str, list[Worktree]]:
    """The worktrees that must land before each worktree, by its id, the nearest first.

    A stack ends at `into`, and at a branch that outlives its worktree.
    """
    lower = {each.branch: each for each in among if not each.record.branch_stays}
    lower.pop(into or "", None)
    return {each.id: _parents(each, lower) for each in worktrees}


def _parents(child: Worktree, by_branch: Mapping[str, Worktree]) -> list[Worktree]:
    found = {child.id: child}
    while (parent := by_branch.get(child.target or "")) and parent.id not in found:
        if not parent_among(child, [parent]):
            break
        found[parent.id] = child = parent
    return list(found.values())[1:]


def discarded(repo: Repo) -> dict[str, str]:
    """For each commit that went with a removed worktree without landing, that worktree's name."""
    removed = tables.with_discarded_commits(repo.database)
    return {
        commit: each.name for each in removed if each.removal for commit in each.removal.discarded
    }


def target_tip(git: Git, worktree: Worktree) -> str | None:
    """The commit that the worktree's target is at, if it has a target."""
    return git.ids(worktree.target_ref).get(worktree.target_ref) if worktree.target_ref else None
