"""Which commits in a worktree's history are not its own, though its target does not have them.

The target may have been amended, reset or squashed since the worktree took them in.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from git_agent_wt.git import ancestry, commits
from git_agent_wt.git.ancestry import Graph
from git_agent_wt.git.calls import Git
from git_agent_wt.state.worktree import Worktree

_MAKING = re.compile(
    r"commit|cherry-pick|revert|am:|agentwt: (commit|merge)"
    r"|(rebase|pull).*\((pick|continue|squash|fixup|reword)\)"
)
_ARRIVING = re.compile(r"(merge|pull).*: Fast-forward|(rebase|pull).*\(start\)")
_MOST_FORMER_TIPS = 1000


class _Reflog(NamedTuple):
    """The commits that were made in a worktree, and those that git moved it to from elsewhere."""

    made: set[str]
    arrived: set[str]
    synced: set[str]
    """Those that a `sync` ended at."""


def landed_tips(git: Git, worktree: Worktree, *on: str) -> list[str]:
    """The worktree's tips that `merge` landed under other ids, where one of these has the result."""
    landings = worktree.record.landings or []
    if not landings:
        return []
    alive = git.ids(*(commit for landing in landings for commit in landing))
    landings = [(tip, result) for tip, result in landings if tip in alive and result in alive]
    results = [result for _, result in landings]
    absent = set(git("rev-list", *results, "--not", *on, "--").lines) if results else set()
    return [tip for tip, result in landings if result not in absent]


def former_tips(git: Git, worktree: Worktree, ref: str | None) -> list[str]:
    """Where that branch has been, and where the landed worktrees below this one were."""
    tips = list(worktree.record.former_tips or ()) if ref == worktree.target_ref else []
    if ref:
        most = f"--max-count={_MOST_FORMER_TIPS}"
        tips += git("rev-list", "--walk-reflogs", "--ignore-missing", most, ref, "--").lines
    return list(dict.fromkeys(tips))


def tips(git: Git, worktree: Worktree, graph: Graph, known: list[str]) -> list[str]:
    """The tips that were brought in from elsewhere, for a `graph` of what `known` lacks.

    A tip that holds a commit which was made in the worktree does not count, so that work which
    has landed on one branch, or was taken off it again, is still the worktree's.
    """
    merged = {parent for parents in graph.values() for parent in parents[1:]}
    candidates = [*(worktree.record.brought_in or ())]
    if not (merged or candidates or may_have_arrived(worktree)):
        return []
    reflog = _read_reflog(git, worktree)
    if by_plain_git := (merged | reflog.arrived) & graph.keys():
        candidates += by_plain_git.intersection(former_tips(git, worktree, worktree.target_ref))
        # When it lands on another branch, its usual target is foreign too.
        candidates += _on_usual_target(git, worktree, by_plain_git, known)
    if not candidates:
        return []
    theirs = ancestry.read(git, candidates, known)
    return [
        tip
        for tip in candidates
        if tip in theirs and reflog.made.isdisjoint(ancestry.reached(theirs, tip))
    ]


def made_in(git: Git, worktree: Worktree) -> set[str]:
    """The commits that were made in the worktree, as far as its reflog tells."""
    return _read_reflog(git, worktree).made


def are_all_its_own(git: Git, worktree: Worktree, ids: list[str]) -> bool:
    """Whether each was made in the worktree, or is the copy that `sync --rebase` made of such a one."""
    reflog = _read_reflog(git, worktree)
    others = [commit for commit in ids if commit not in reflog.made]
    if not others:
        return True
    if not ancestry.read(git, others, list(reflog.synced)).keys().isdisjoint(others):
        return False
    originals = {(each.author, each.subject) for each in commits.read(git, list(reflog.made))}
    return all((each.author, each.subject) in originals for each in commits.read(git, others))


def may_have_arrived(worktree: Worktree) -> bool:
    """Whether plain git may have moved HEAD to a commit from elsewhere, judging by the reflog's file."""
    try:
        reflog = (worktree.admin / "logs" / "HEAD").read_text(errors="replace")
    except OSError:  # refs may be in a reftable
        return True
    return any(_ARRIVING.match(line.partition("\t")[2]) for line in reflog.split("\n"))


def copies(git: Git, graph: Graph, others: list[str], known: list[str]) -> dict[str, str]:
    """The originals of the commits that are foreign ones again, as a rebase or an amend makes them."""
    if not graph or not known:
        return {}
    left_behind = ancestry.read(git, others, [*known, *ancestry.boundary(graph)])
    originals = {
        (commit.author, commit.subject): commit.id
        for commit in commits.read(git, list(left_behind))
        if len(commit.parents) == 1
    }
    if not originals:
        return {}
    return {
        commit.id: originals[commit.author, commit.subject]
        for commit in commits.read(git, list(graph))
        if len(commit.parents) == 1 and (commit.author, commit.subject) in originals
    }


def _on_usual_target(git: Git, worktree: Worktree, among: set[str], known: list[str]) -> set[str]:
    if not worktree.target_ref:
        return set()
    return among & ancestry.read(git, git.ids(worktree.target_ref).values(), known).keys()


def _read_reflog(git: Git, worktree: Worktree) -> _Reflog:
    flags = ("--walk-reflogs", "--ignore-missing", "--no-show-signature", "--format=%H %gs")
    reflog = _Reflog(set(), set(), set())
    for line in git("log", *flags, f"worktrees/{worktree.admin.name}/HEAD", "--").lines:
        commit, _, action = line.partition(" ")
        if _MAKING.match(action):
            reflog.made.add(commit)
        elif _ARRIVING.match(action):
            reflog.arrived.add(commit)
        elif action.startswith("agentwt: sync"):
            reflog.synced.add(commit)
    return reflog
