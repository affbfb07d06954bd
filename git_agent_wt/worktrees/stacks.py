"""What becomes of the worktrees that are stacked on one which goes, or comes back."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from git_agent_wt.changes import own_changes
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import refs_without
from git_agent_wt.state.worktree import Worktree, our_branches
from git_agent_wt.trash import store
from git_agent_wt.trash.store import Entry


def let_children_outlive(parent: Worktree, entry: Entry) -> None:
    """Gives the worktrees that were stacked on a removed one its target."""
    children = [each for each in Worktree.load_all(parent.repo) if each.target == parent.branch]
    _let_outlive(children, parent, entry)


def take_children_back(parent: Worktree) -> None:
    """Stacks on a restored worktree those that were stacked on it before."""
    for child in Worktree.load_all(parent.repo):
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
    for entry in reversed(store.load_all(repo, since=since)):
        parent = Worktree(repo, entry.stored)
        if _was_below(parent, child, since):
            child.follow_target(parent.branch)
            _let_outlive([child], parent, entry)
    below = [each for each in live if _was_below(each, child, since)]
    if below and child.target not in [each.branch for each in below]:
        child.follow_target(below[0].branch)


def discarded_commits(child: Worktree, head: str) -> list[str]:
    """What `head` has of worktrees below it that were removed without landing, newest first."""
    if not child.record.former_parents:
        return []
    git = child.repo.git
    target = own_changes.target_tip(git, child)
    lasting = [*refs_without(our_branches(child.repo)), *(child.record.former_tips or ())]
    if target:
        lasting.append(target)
    only_here = git("rev-list", "--ignore-missing", "--topo-order", head, "--not", *lasting, "--")
    own = set(own_changes.span(git, child, head, target).commits)
    return [commit for commit in only_here.lines if commit not in own]


def _was_below(parent: Worktree, child: Worktree, then: float) -> bool:
    """A later worktree with a branch of the same name is another."""
    branches = (parent.branch, *(parent.record.former_branches or ()))
    return parent.record.created < then and child.target in branches


def _let_outlive(children: Sequence[Worktree], parent: Worktree, entry: Entry) -> None:
    """A branch that stays behind is still their target, unless it has landed."""
    has_served = entry.reason in ("merged", "landed") and parent.target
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

    if entry.reason in ("merged", "landed"):
        return True
    return landed.has_landed(parent.repo.git, parent, tip, landed.targets(parent))


@contextmanager
def _unless_removed() -> Iterator[None]:
    try:
        yield
    except AgentwtError as error:
        if error.code != "not-found":
            raise
