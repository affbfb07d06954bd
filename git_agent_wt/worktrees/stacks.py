"""What becomes of the worktrees that are stacked on one which goes, or comes back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import ancestry
from git_agent_wt.state import lineage, tables
from git_agent_wt.state.records import LANDINGS
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.trash import store
from git_agent_wt.trash.store import Entry


def let_children_outlive(parent: Worktree, entry: Entry) -> None:
    """Gives the worktrees that are stacked on a removed one its target."""
    _let_outlive(lineage.children(parent), parent, entry)


def take_children_back(parent: Worktree) -> None:
    """Stacks on a restored worktree those that were stacked on it before."""
    for child in (*Worktree.load_all(parent.repo), *Worktree.load_planned(parent.repo)):
        if parent.id in (child.record.former_parents or ()):
            with _unless_removed():
                child.rejoin(parent)


def catch_up(child: Worktree, since: float) -> None:
    """Tells a restored worktree what has become of those below it while it was in the trash."""
    repo = child.repo
    live = [each for each in Worktree.load_all(repo) if each.id != child.id]
    for parent in live:
        if parent.id in (child.record.former_parents or ()):
            child.rejoin(parent)
    gone = [Worktree(repo, each) for each in tables.removed(repo.database, since)]
    entries = {entry.record.id: entry for entry in filter(None, map(store.entry_of, gone))}
    removed = {each: Worktree(repo, entry.record) for each, entry in entries.items()}
    while below := lineage.parent_among(child, [*live, *removed.values()]):
        child.follow_target(below.branch)
        if removed.pop(below.id, None):
            _let_outlive([child], below, entries[below.id])
        if child.target == below.branch:
            return
    _leave_forgotten_parent(child, live)


def _leave_forgotten_parent(child: Worktree, live: Sequence[Worktree]) -> None:
    """Retargets a child whose parent has left the trash, and perhaps its name to a stranger."""
    ids = lineage.parent_ids(child)
    is_a_strangers = child.target in [each.branch for each in live]
    if not ids or (lineage.target_tip(child.repo.git, child) and not is_a_strangers):
        return
    branches = {each.id: each.branch for each in live}
    lower = [branches[each] for each in ids if each in branches]
    child.follow_target(lower[0] if lower else child.record.lineage.trunk)


def unlanded_commits(worktree: Worktree, entry: Entry) -> list[str]:
    """The commits that go with its branch, earlier versions of them included."""
    tips = {entry.tip, *(commit for commit, _, _ in entry.reflog)} - {worktree.base}
    if not entry.tip or not tips or entry.keeps_branch or _has_landed(worktree, entry, entry.tip):
        return []
    git = worktree.repo.git
    record = worktree.record
    foreign = [
        worktree.base,
        *(record.brought_in or ()),
        *(tip for tip, _ in record.landings or ()),
    ]
    if target := lineage.target_tip(git, worktree):
        foreign.append(target)
    return list(ancestry.read(git, filter(None, tips), foreign))


def _let_outlive(children: Sequence[Worktree], parent: Worktree, entry: Entry) -> None:
    """Gives children their parent's target, unless its branch stays behind and has not landed."""
    has_served = entry.reason in LANDINGS and parent.target
    if not children or (entry.keeps_branch and not has_served):
        return
    landed_tips = []
    if entry.tip and _has_landed(parent, entry, entry.tip):
        landed_tips = [
            entry.tip,
            *(commit for commit, _, _ in entry.reflog if commit != parent.base),
        ]
    for child in children:
        with _unless_removed():
            child.outlive(parent, entry.tip, landed_tips)


def _has_landed(parent: Worktree, entry: Entry, tip: str) -> bool:
    from git_agent_wt.guard import landed

    if entry.reason in LANDINGS:
        return True
    return landed.has_landed(parent.repo.git, parent, tip, landed.targets(parent))


@contextmanager
def _unless_removed() -> Iterator[None]:
    try:
        yield
    except AgentwtError as error:
        if error.code != "not-found":
            raise
