"""A worktree's own commits again, one by one, on top of another commit: what a rebase does."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from git_agent_wt.changes import changelogs
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.git import commits, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.commits import Commit, Committer

Vet = Callable[[str, str, str], tuple[str, str]]
"""Shows the hooks a tree, its parent and its message. Gives the tree and message that they leave."""


class Pick(NamedTuple):
    """A commit, and the tree that its copy has."""

    original: str
    tree: str
    is_amended: bool = False
    """It has taken in a commit that no hook has seen."""


class Replay(NamedTuple):
    """The copies as far as they apply, and the conflicts of the commit that does not."""

    picks: list[Pick]
    tree: str
    conflicts: list[str]
    is_complete: bool
    """The commits are a line from the start, so no merge holds changes that the copies lack."""


def attempt(git: Git, span: Span, onto: str, joins_changelogs: bool = False) -> Replay:
    """Works the trees out, and makes no commit. Like a rebase, it leaves out merges."""
    own = commits.read(git, span.commits)
    is_complete = [commit.parents for commit in own] == [
        [each] for each in (span.start, *span.commits)[:-1]
    ]
    picks: list[Pick] = []
    tree = trees.tree_of(git, onto)
    for commit in own:
        if len(commit.parents) != 1:
            continue
        parent_tree = trees.tree_of(git, commit.parents[0])
        merged = trees.Merged(commit.tree, [])
        if parent_tree != tree:
            merged = trees.three_way(git, commit.parents[0], tree, commit.id)
        if joins_changelogs:
            merged = changelogs.keep_both(git, merged)
        if merged.conflicts and _was_cherry_picked(git, commit, onto):
            continue
        if merged.conflicts:
            return Replay(picks, tree, merged.conflicts, is_complete)
        was_always_empty = commit.tree == parent_tree
        if merged.tree != tree or was_always_empty:
            picks.append(Pick(commit.id, merged.tree))
            tree = merged.tree
    return Replay(picks, tree, [], is_complete)


def folded(picks: Sequence[Pick], stopgaps: Container[str]) -> list[Pick]:
    """The picks, with each of those commits folded into the one before it, or else the next."""
    kept: list[Pick] = []
    for pick in picks:
        if kept and pick.original in stopgaps:
            kept[-1] = Pick(kept[-1].original, pick.tree, is_amended=True)
        elif kept and kept[-1].original in stopgaps:
            kept[-1] = pick._replace(is_amended=True)
        else:
            kept.append(pick)
    return kept


def make(committer: Committer, picks: Sequence[Pick], onto: str, vet: Vet | None = None) -> str:
    """Makes the copies, and returns the last. A commit that is in its place already stays itself."""
    originals = commits.read(committer.git, [pick.original for pick in picks], committer.encoding)
    for pick, original in zip(picks, originals, strict=True):
        if original.parents == [onto] and original.tree == pick.tree:
            onto = original.id
            continue
        tree, message = pick.tree, original.message
        if vet and pick.is_amended and pick == picks[-1]:
            tree, message = vet(tree, onto, message)
        onto = committer.commit(tree, [onto], message, like=original)
    return onto


def _was_cherry_picked(git: Git, commit: Commit, onto: str) -> bool:
    return git("cherry", onto, commit.id, commit.parents[0]).text.startswith("-")
