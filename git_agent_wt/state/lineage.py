"""What outlasts names and rewrites: whom a worktree was stacked on, and what was discarded.

Release 1.1 drops record keys that it does not know, so these have files of their own.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, stored

_FORMAT = stored.Format(version=1)
_FILE = "agentwt/lineage.json"


class Lineage(NamedTuple):
    """What lay below a worktree when it was made. It never changes."""

    parents: Sequence[str] = ()
    """The ids of the worktrees that it was stacked on, the nearest first."""
    trunk: str | None = None
    """The target of the lowest."""
    sources: Sequence[str] = ()
    """The commits that those had started from or taken in."""
    start: str | None = None
    """The full name of the branch, local or remote, that the lowest was told to start from."""


class Discarded(NamedTuple):
    """A worktree that was removed with commits that had not landed."""

    name: str
    commits: list[str]


_LINEAGE = stored.Schema(Lineage)
_DISCARDED = stored.Schema(Discarded)


def load(worktree: Worktree) -> Lineage:
    """Its lineage, which is empty if it was never stacked, or by release 1.1."""
    path = worktree.admin / _FILE
    found = Lineage(**_LINEAGE.check(path, _FORMAT.read(path) or {}))
    if not stored.are_ids(*found.sources):
        raise stored.damaged(path, "'sources' is wrong")
    return found


def save(worktree: Worktree, lineage: Lineage) -> None:
    """Stores a new worktree's lineage, if it has one."""
    if lineage != Lineage():
        _FORMAT.write(worktree.admin / _FILE, _LINEAGE.as_json(lineage))


def on_top_of(parent: Worktree) -> Lineage:
    """The lineage of a worktree that is stacked on this one."""
    below = load(parent)
    trunk = below.trunk if below.parents else parent.target
    return Lineage([parent.id, *below.parents], trunk, sources(parent), below.start)


def sources(worktree: Worktree) -> list[str]:
    """The commits that it may have content from, whatever has become of its history since."""
    return [worktree.base, *(worktree.record.brought_in or ()), *load(worktree).sources]


def parent_ids(child: Worktree) -> list[str]:
    """The worktrees below it whose removal it has not outlived, the nearest first."""
    outlived = child.record.former_parents or ()
    return [each for each in load(child).parents if each not in outlived]


def parent_among(child: Worktree, candidates: Iterable[Worktree]) -> Worktree | None:
    """The one whose branch is the child's target, under its name of now or an earlier one.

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


def live_parent(child: Worktree) -> Worktree | None:
    """The worktree of ours that it is stacked on, if that is still there."""
    same_branch = [each for each in Worktree.load_all(child.repo) if each.branch == child.target]
    return parent_among(child, same_branch)


def live_parents(child: Worktree) -> list[Worktree]:
    """Its live parent, the parent of that, and so on."""
    found = {child.id: child}
    while (parent := live_parent(child)) and parent.id not in found:
        found[parent.id] = child = parent
    return list(found.values())[1:]


def note_removal(worktree: Worktree, unlanded: list[str]) -> None:
    """Stores which commits went with it. That outlasts its trash entry, as their copies may."""
    path = worktree.repo.state / "discarded" / f"{worktree.id}.json"
    if unlanded:
        _FORMAT.write(path, _DISCARDED.as_json(Discarded(worktree.name, unlanded)))
    else:
        path.unlink(missing_ok=True)


def discarded(repo: Repo) -> dict[str, str]:
    """For each discarded commit, its worktree's name. One that was restored does not count."""
    return {commit: note.name for note in removal_notes(repo).values() for commit in note.commits}


def removal_notes(repo: Repo) -> dict[Path, Discarded]:
    """What `note_removal` has stored, by file, apart from the worktrees that are back."""
    folder = repo.state / "discarded"
    restored = {f"{each.id}.json" for each in Worktree.load_all(repo)}
    found = {}
    for name in files.names_in(folder):
        is_meant = name.endswith(".json") and name not in restored
        if is_meant and (fields := _FORMAT.read(folder / name)):
            found[folder / name] = Discarded(**_DISCARDED.check(folder / name, fields))
    return found


def target_tip(git: Git, worktree: Worktree) -> str | None:
    """The commit that its target is at, if it has a target."""
    return git.ids(worktree.target_ref).get(worktree.target_ref) if worktree.target_ref else None
