"""Whether a worktree's commits have landed, also under other ids: by squash, rebase or cherry-pick.

They have if the target shows them, and merging them would change nothing there. Neither test is
enough alone: the same patch may be in another place, and a merge overlooks a later commit that
undoes a part of what was squashed.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from git_agent_wt.changes import own_changes
from git_agent_wt.changes.own_changes import Span
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, GitError, line_joined
from git_agent_wt.state.repository import REMOTE_HEAD
from git_agent_wt.state.worktree import Worktree, our_branches

_MOST_PATHSPECS = 1000


class Patch(NamedTuple):
    """What one commit changed."""

    after: dict[bytes, tuple[bytes, bytes]]
    """Mode and blob, by path."""
    digest: bytes
    """Of its text, whitespace included. Git's own patch ids ignore indentation."""


def targets(worktree: Worktree, anywhere: bool = False) -> list[str]:
    """The tips of the target and its upstream; failing those, or with `anywhere`, of the main lines."""
    git = worktree.repo.git
    # Another worktree's branch may go at any time, so it is no home.
    passing = {f"refs/heads/{branch}" for branch in our_branches(worktree.repo)}
    tips: list[str] = []
    if worktree.target_ref and worktree.target_ref not in passing:
        upstream = worktree.repo.config.upstream_of(worktree.target)
        tips += git.ids(*filter(None, (worktree.target_ref, upstream))).values()
    if anywhere or not tips:
        main = git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).lines
        tips += git.ids(*set(main) - passing, REMOTE_HEAD).values()
    return list(dict.fromkeys(tips))


def has_landed(git: Git, worktree: Worktree, tip: str, on: Iterable[str]) -> bool:
    """Whether any of these commits has all the worktree's own changes up to `tip`."""
    # With no protocol allowed, a partial clone cannot fetch what it lacks.
    git = git.with_env(GIT_LITERAL_PATHSPECS="1", GIT_ALLOW_PROTOCOL="none")
    for target in on:
        span = own_changes.span(git, worktree, tip, target)
        if not span.commits:
            return True
        if _shows_the_changes(git, span, tip, target) and not _would_add(git, span, tip, target):
            return True
    return False


def _would_add(git: Git, span: Span, tip: str, target: str) -> bool:
    """Whether a merge would change a file that the target has not edited again, as after a revert."""
    try:
        merged = trees.three_way(git, span.start, target, tip)
    except GitError:  # a partial clone lacks the blobs
        return False
    changed = {change.path for change in trees.differences(git, target, merged.tree)}
    return bool(changed.difference(merged.conflicts, merged.stages))


def _shows_the_changes(git: Git, span: Span, tip: str, target: str) -> bool:
    """Whether the target's first-parent line once had the same files, or got the same patches."""
    listed = git("rev-list", "--first-parent", "--parents", "--reverse", target, f"^{tip}").lines
    newer = [line.split()[:2] for line in listed]
    if not newer:
        return False
    # The net change is asked for last, since git goes on treating the start as the tip's parent.
    asked = [*span.commits, f"{tip} {span.start}"]
    *own, net = _patches(git, asked, ())
    if not net.after:
        return False
    pairs = [" ".join(pair) for pair in newer]
    pathspecs = _touched_paths(git, asked)
    try:
        theirs = _patches(git, pairs, pathspecs)
    except GitError:  # a partial clone has the ids of the blobs that it lacks
        return _had_the_same_files(net, own, _patches(git, pairs, pathspecs, text=()))
    if _had_the_same_files(net, own, theirs):
        return True
    wanted = [[net]] if _has_merges(git, span) else [[net], own]
    positions = (_position_of(patches, theirs) for patches in wanted)
    return any(_absorbs(git, newer[at][0], span, tip) for at in positions if at is not None)


def _touched_paths(git: Git, asked: Sequence[str]) -> list[str]:
    """The paths that the commits touch. Empty if matching so many is slower than diffing everything."""
    flags = ("--stdin", "--no-commit-id", "--name-only", "-z")
    paths = set(git(*trees.DIFF, *flags, input=line_joined(asked)).fields)
    return sorted(paths) if len(paths) <= _MOST_PATHSPECS else []


def _has_merges(git: Git, span: Span) -> bool:
    """Whether the span has a merge, which has no patch here and may hide changes in its resolution."""
    return bool(
        git("rev-list", "--merges", "--no-walk", "--stdin", input=line_joined(span.commits)).raw
    )


def _position_of(patches: Sequence[Patch], theirs: Sequence[Patch]) -> int | None:
    """The number of the target's commit with which it has got all these patches."""
    missing = Counter(patch.digest for patch in patches if patch.after)
    for position, patch in enumerate(theirs):
        missing -= Counter([patch.digest])
        if not missing:
            return position
    return None


def _absorbs(git: Git, commit: str, span: Span, tip: str) -> bool:
    merged = trees.three_way(git, span.start, commit, tip)
    return not merged.conflicts and merged.tree == trees.tree_of(git, commit)


def _had_the_same_files(net: Patch, own: Sequence[Patch], theirs: Sequence[Patch]) -> bool:
    """Whether the target, after one of its commits, equals the tip on every path that was touched."""
    wanted = {path: state for patch in (*own, net) for path, state in patch.after.items()}
    differing = set(net.after)
    for patch in theirs:
        for path in patch.after.keys() & wanted.keys():
            if patch.after[path] == wanted[path]:
                differing.discard(path)
            else:
                differing.add(path)
        if not differing:
            return True
    return False


def _patches(
    git: Git, commits: Sequence[str], pathspecs: Sequence[str], text: Sequence[str] = ("-p", "-U1")
) -> list[Patch]:
    """The patch of each item, which is a commit, or a commit and the parent to compare it with."""
    flags = ("--stdin", "--always", "--root", "--raw", *text, "--no-renames", "--full-index")
    result = git(*trees.DIFF, *flags, "--format=%x00", "--", *pathspecs, input=line_joined(commits))
    return [_patch(each) for each in re.split(rb"(?m)^\0\n", result.raw)[1:]]


def _patch(text: bytes) -> Patch:
    raw = re.findall(rb"(?m)^:\d+ (\d+) \w+ (\w+) \w+\t(.*)$", text)
    # Line numbers and blob ids differ when the target has edited the same file elsewhere.
    body = re.sub(rb"(?m)^(:.*|index .*(?!.|\nBinary )|@@ .*|)\n", b"", text)
    return Patch({path: (mode, blob) for mode, blob, path in raw}, hashlib.sha256(body).digest())
