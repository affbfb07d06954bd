"""Where a worktree's own changes begin after its agent has amended or reset its base away."""

from __future__ import annotations

from git_agent_wt.repo import commits, trees
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.worktree import Worktree


def start_behind(
    git: Git, worktree: Worktree, older: str, own: list[str], head: str, tree: str
) -> str:
    """The start of a worktree whose history has only `older`, an ancestor of its base.

    What it left behind is no change of its own, which a merge would undo on the target. But an
    base that was amended or squashed into one of its `own` commits still counts.
    """
    if _has_changes_of(git, worktree.base, older, head):
        return worktree.base
    if own and _is_amended_base(git, worktree.base, older, own[0]):
        return worktree.base
    if worktree.record.carried:
        return _with_carried_files(git, older, worktree.base, tree)
    return older


def _has_changes_of(git: Git, base: str, older: str, commit: str) -> bool:
    return trees.three_way(git, older, commit, base).tree == trees.tree_of(git, commit)


def _is_amended_base(git: Git, base: str, older: str, commit: str) -> bool:
    original, amended = commits.read(git, [base, commit])
    is_copy = (original.author, original.subject) == (amended.author, amended.subject)
    return is_copy or _has_changes_of(git, base, older, commit)


def _with_carried_files(git: Git, older: str, carried: str, tree: str) -> str:
    """A file still builds on its carried version if it is nearer to that than to the older one."""
    from_older = trees.distances(git, older, tree)
    from_carried = trees.distances(git, carried, tree)
    kept = [
        change
        for change in trees.differences(git, f"{carried}^", carried)
        if from_carried.get(change.path, 0) < from_older.get(change.path, 0)
    ]
    if not kept:
        return older
    return git.private_commit(trees.overlay(git, older, kept), [older], "agentwt: start of changes")
