"""Whether commits have landed, also under other ids: by squash, rebase or cherry-pick.

Two tests are trusted. Either some commit on the target's first-parent line equals the tip on every
path that the work touched, or the target has the very same patch, whitespace included. Git's patch ids
ignore indentation, and "a merge would change nothing" overlooks a later commit that undoes a part.
"""

from __future__ import annotations

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from git_agent_wt.repo import own_changes, trees
from git_agent_wt.repo.git import Git, GitError, line_joined
from git_agent_wt.repo.worktree import Worktree, our_branches

_MOST_PATHSPECS = 1000


class Patch(NamedTuple):
    after: dict[bytes, tuple[bytes, bytes]]
    """Mode and blob, by path."""
    digest: bytes


def targets(worktree: Worktree, anywhere: bool = False) -> list[str]:
    """The tips of the target and its upstream; failing those, or with `anywhere`, of the main lines."""
    repo = worktree.repo
    upstream = None
    if worktree.target:
        remote, merge = (
            repo.config.get(f"branch.{worktree.target}.{key}") for key in ("remote", "merge")
        )
        if remote and merge:
            upstream = (
                merge
                if remote == "."
                else f"refs/remotes/{remote}/{merge.removeprefix('refs/heads/')}"
            )
    # Another worktree's branch may go at any time, so it is no home.
    stacked = worktree.target and (worktree.target in our_branches(repo))
    own = [] if stacked else [name for name in (worktree.target_ref, upstream) if name]
    tips = list(repo.git.ids(*own).values())
    if anywhere or not tips:
        main = repo.git("symbolic-ref", "--quiet", "HEAD", ok=(0, 1)).text
        is_home = main and main.removeprefix("refs/heads/") not in our_branches(repo)
        tips += repo.git.ids(*[main] * bool(is_home), "refs/remotes/origin/HEAD").values()
    return list(dict.fromkeys(tips))


def has_landed(git: Git, worktree: Worktree, tip: str, on: Iterable[str]) -> bool:
    return any(
        _has_landed(git, own_changes.span(git, worktree, tip, target), tip, target) for target in on
    )


def _has_landed(git: Git, span: own_changes.Span, tip: str, target: str) -> bool:
    if not span.commits:
        return True
    # With no protocol allowed, a partial clone cannot fetch what it lacks.
    git = git.with_env(GIT_LITERAL_PATHSPECS="1", GIT_ALLOW_PROTOCOL="none")
    newer = git("rev-list", "--first-parent", "--parents", "--reverse", target, f"^{tip}").lines
    if not newer:
        return False
    # The whole comes last: from then on, git takes the start for the tip's parent.
    asked = [*span.commits, f"{tip} {span.start}"]
    paths = set(
        git(
            *trees.DIFF, "--stdin", "--no-commit-id", "--name-only", "-z", input=line_joined(asked)
        ).fields
    )
    *own, net = _patches(git, asked, ())
    if not net.after:
        return False
    # Past that many, matching is slower than diffing everything.
    pathspecs = sorted(paths) if len(paths) <= _MOST_PATHSPECS else []
    pairs = [" ".join(line.split()[:2]) for line in newer]
    try:
        theirs = _patches(git, pairs, pathspecs)
    except GitError:  # blob ids are enough for the first test
        return _reaches(net, own, _patches(git, pairs, pathspecs, text=()))
    digests = Counter(patch.digest for patch in theirs)
    if net.digest in digests or _reaches(net, own, theirs):
        return True
    # A merge has no patch of its own here, and may hide changes in its resolution.
    has_merges = git(
        "rev-list", "--merges", "--no-walk", "--stdin", input=line_joined(span.commits)
    ).raw
    return not has_merges and Counter(patch.digest for patch in own if patch.after) <= digests


def _reaches(net: Patch, own: Sequence[Patch], theirs: Sequence[Patch]) -> bool:
    """Whether the target, after one of its commits, equals the tip on every path that was touched."""
    wanted = {path: state for patch in (*own, net) for path, state in patch.after.items()}
    differing = set(net.after)
    for patch in theirs:
        for path in patch.after.keys() & wanted.keys():
            (differing.discard if patch.after[path] == wanted[path] else differing.add)(path)
        if not differing:
            return True
    return False


def _patches(
    git: Git, commits: Sequence[str], pathspecs: Sequence[str], text: Sequence[str] = ("-p", "-U1")
) -> list[Patch]:
    """Each item is a commit, or a commit and the parent to compare it with."""
    flags = ("--stdin", "--always", "--root", "--raw", *text, "--no-renames", "--full-index")
    output = git(
        *trees.DIFF, *flags, "--format=%x00", "--", *pathspecs, input=line_joined(commits)
    ).raw
    return [_patch(each) for each in re.split(rb"(?m)^\0\n", output)[1:]]


def _patch(text: bytes) -> Patch:
    raw = re.findall(rb"(?m)^:\d+ (\d+) \w+ (\w+) \w+\t(.*)$", text)
    # Line numbers and blob ids differ when the target has edited the same file elsewhere.
    body = re.sub(rb"(?m)^(:.*|index .*(?!.|\nBinary )|@@ .*|)\n", b"", text)
    return Patch({path: (mode, blob) for mode, blob, path in raw}, hashlib.sha256(body).digest())
