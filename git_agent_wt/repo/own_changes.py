"""Where a worktree's own changes begin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.repo import trees
from git_agent_wt.repo.git import Git, line_joined
from git_agent_wt.repo.worktree import Worktree

CARRIED = "agentwt: uncommitted work, carried over"


class Span(NamedTuple):
    start: str
    """The commit that the changes are measured from."""
    commits: list[str]
    """The worktree's own commits, oldest first."""


def landed_tip(git: Git, worktree: Worktree, *on: str) -> str | None:
    """The tip that `merge` squashed or replayed, as long as one of these revisions has the result."""
    if not worktree.record.rewritten:
        return None
    tip, result = worktree.record.rewritten
    alive = len(git.ids(tip, result)) == len({tip, result})
    return tip if alive and not git("rev-list", "-1", result, "--not", *on).raw else None


def span(
    git: Git, worktree: Worktree, head: str, target: str | None, tree: str | None = None
) -> Span:
    """Since the base, or after a rebase or sync since the merge base with the commit `target`. `tree` is the
    worktree's snapshot, where it may differ from `head`."""
    # A worktree that is not ours has no base on record.
    base = worktree.base or git("merge-base", head, target or head, ok=(0, 1)).text or str(target)
    if target and (landed := landed_tip(git, worktree, target)) and git.is_ancestor(landed, head):
        base = landed
    if head == base:
        return Span(base, [])
    others = [base, target] if target else [base]
    listed = git(
        "rev-list", "--boundary", "--topo-order", "--reverse", head, "--not", *others
    ).lines
    commits = [line for line in listed if not line.startswith("-")]
    if [line for line in listed if line.startswith("-")] == [f"-{base}"]:
        return Span(base, commits)
    fork = target and git("merge-base", head, target, ok=(0, 1)).text
    if not fork or git.is_ancestor(fork, base):
        start = _kept_of(git, base, head)
        if worktree.record.carried and start != base == worktree.base:
            start = _with_carried(git, start, base, tree or head)
        return Span(start, commits)
    if git.is_ancestor(base, fork):
        return Span(fork, commits)
    # The base holds something that the target lacks. If the worktree still has that too, it began
    # from both.
    replayed = (
        git("rev-list", "-F", f"--grep={CARRIED}", head, f"^{fork}").lines
        if worktree.record.carried
        else []
    )
    if not replayed and not git.is_ancestor(base, head):
        return Span(fork, commits)
    both = trees.three_way(git, git("merge-base", base, fork).text, fork, base)
    start = git.private_commit(
        trees.settled_for(git, both, fork), [fork, base], "agentwt: start of changes"
    )
    return Span(start, [commit for commit in commits if commit not in replayed])


def _kept_of(git: Git, base: str, head: str) -> str:
    """The base, unless the worktree has gone back behind it. What it left there is not a change of its own,
    which a merge would undo on the target. An amended base is still there in content."""
    older = git("merge-base", base, head, ok=(0, 1)).text
    if older in ("", base) or trees.three_way(git, older, head, base).tree == trees.tree_of(
        git, head
    ):
        return base
    return older


def _with_carried(git: Git, start: str, base: str, tree: str) -> str:
    """After the carried commit was amended or reset, a file still builds on its carried version if it is
    nearer to that than to the one in `start`."""
    from_start, from_base = (trees.distances(git, each, tree) for each in (start, base))
    carried = trees.differences(git, f"{base}^", base)
    kept = [each for each in carried if from_base.get(each.path, 0) < from_start.get(each.path, 0)]
    return git.private_commit(trees.overlay(git, start, kept), [start], CARRIED) if kept else start


def straight_spans(git: Git, heads: Sequence[tuple[Worktree, str]], target: str) -> dict[str, Span]:
    """The usual case of `span`, for many worktrees in one call: a line of commits from the base to the head,
    none of them on the target. By record id."""
    asked = line_joined([*(head for _, head in heads), f"^{target}"])
    parents = {
        commit: rest
        for commit, *rest in map(
            str.split, git("rev-list", "--parents", "--stdin", input=asked).lines
        )
    }
    found = {}
    for worktree, head in heads:
        line = [head]
        while line[-1] != worktree.base and len(parents.get(line[-1], ())) == 1:
            line += parents[line[-1]]
        if line.pop() == worktree.base and not worktree.record.rewritten:
            found[worktree.id] = Span(worktree.base, line[::-1])
    return found


def made_here(git: Git) -> set[str]:
    """The commits that a worktree's reflog shows being made in it, as against brought into it."""
    making = [f"--grep-reflog=^{verb}" for verb in ("commit", "cherry-pick", "revert")]
    return set(
        git(
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "-E",
            *making,
            "--format=%H",
            "HEAD",
            "--",
        ).lines
    )


def target_tip(git: Git, worktree: Worktree) -> str | None:
    return git.ids(worktree.target_ref).get(worktree.target_ref) if worktree.target_ref else None


def as_concluded(git: Git, head: str) -> str:
    """A stand-in for HEAD that has the parents which a paused merge will give it."""
    merging = git.ids("MERGE_HEAD").values()
    return (
        git.private_commit(f"{head}^{{tree}}", [head, *merging], "agentwt: paused merge")
        if merging
        else head
    )


def start_of(worktree: Worktree, head: str, tree: str) -> str:
    """Where the changes in a live worktree's snapshot begin."""
    if (worktree.admin / "MERGE_HEAD").exists():
        head = as_concluded(worktree.admin_git, head)
    return span(
        worktree.repo.git, worktree, head, target_tip(worktree.repo.git, worktree), tree
    ).start
