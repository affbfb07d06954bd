"""Finds where the resolution of a conflict has dropped what the target brought."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git

_CONFLICT = re.compile(
    rb"^<{7,}(?: [^\n]*)?\r?\n.*?^>{7,}(?: [^\n]*)?\r?$", re.MULTILINE | re.DOTALL
)
_MOST_TO_COMPARE = 200


class Versions(NamedTuple):
    """The trees or commits around one merge. The same fields hold a file's content in each."""

    base: str
    ours: str
    """The work as it was."""
    theirs: str
    """The target."""
    merged: str
    """What git made of the two, with markers."""
    resolved: str


def find(git: Git, around: Versions, conflicts: Collection[str]) -> dict[str, str]:
    """The files that lack something of the target's, each with its blob as it was resolved."""
    brought = {each.path for each in trees.differences(git, around.base, around.theirs)}
    edited = {each.path for each in trees.differences(git, around.merged, around.resolved)}
    found = {}
    for path in sorted(brought & {*edited, *conflicts}):
        ids = Versions(*(trees.id_at(git, tree, path) for tree in around))
        if _drops_something(ids, trees.blobs(git, ids), path in conflicts):
            found[path] = ids.resolved
    return found


def _drops_something(ids: Versions, blobs: dict[str, bytes], is_in_conflict: bool) -> bool:
    base, ours, theirs, merged, resolved = (_lines(blobs.get(oid, b"")) for oid in ids)
    if is_in_conflict and ids.resolved == ids.ours:
        has_it_all = theirs - base <= ours and not (base - theirs) & ours
        return not has_it_all
    merged_cleanly = _lines(_CONFLICT.sub(b"", blobs.get(ids.merged, b""))) & (theirs - base)
    rewritten = sorted(resolved - merged - ours - base)[:_MOST_TO_COMPARE]
    lost = merged_cleanly - resolved
    # A line that was adapted, as to a function's new name, is not lost.
    return any(not difflib.get_close_matches(line, rewritten, n=1) for line in lost)


def _lines(content: bytes) -> set[str]:
    """The lines that say something, without their indentation."""
    lines = (line.strip() for line in content.decode(errors="replace").splitlines())
    return {line for line in lines if re.search(r"\w", line)}
