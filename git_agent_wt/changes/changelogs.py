"""Resolves the conflicts of a changelog to which lines were only added."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Sequence
from posixpath import basename

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.trees import Difference, Merged
from git_agent_wt.system import files

_NAME = re.compile(
    r"(?i)(change_?log|changes|history|news|releases|release[-_]?notes)(\.(md|rst|txt|adoc|markdown))?"
)


def is_one(path: str) -> bool:
    """Whether the file is a changelog, by its name."""
    return bool(_NAME.fullmatch(basename(path)))


def keep_both(git: Git, merged: Merged) -> Merged:
    """The merge, where a changelog in conflict keeps the lines of both sides."""
    return _resolved(git, merged, _union)


def take_out(git: Git, merged: Merged) -> Merged:
    """A revert, where a changelog in conflict loses just the lines that the reverted work had added."""
    return _resolved(git, merged, _without_added)


def _resolved(
    git: Git, merged: Merged, resolve: Callable[[Git, str, Sequence[str]], Difference | None]
) -> Merged:
    """The merge, less the conflicts in changelogs that `resolve` can settle."""
    resolved = [
        change
        for path, stages in merged.stages.items()
        if is_one(path) and (change := resolve(git, path, stages))
    ]
    return without_conflicts(git, merged, resolved)


def _without_added(git: Git, path: str, stages: Sequence[str]) -> Difference | None:
    if not (sides := sides_of(git, stages)):
        return None
    mode, landed, now, before = sides
    if not _only_adds(before, landed):
        return None
    landed_lines, lines = landed.splitlines(keepends=True), now.splitlines(keepends=True)
    older = _places(landed_lines, before.splitlines(keepends=True))
    places = _places(landed_lines, lines)
    added = {places.get(number) for number in range(len(landed_lines)) if number not in older}
    if None in added:  # such a line has been edited since
        return None
    return stored(git, path, mode, b"".join(each for n, each in enumerate(lines) if n not in added))


def _places(lines: Sequence[bytes], other: Sequence[bytes]) -> dict[int, int]:
    """Where each of the lines is in the other version, if it is there."""
    blocks = difflib.SequenceMatcher(None, lines, other, autojunk=False).get_matching_blocks()
    return {ours + n: theirs + n for ours, theirs, size in blocks for n in range(size)}


def without_conflicts(git: Git, merged: Merged, resolved: Sequence[Difference]) -> Merged:
    """The merge, with these versions in place of their conflicts."""
    if not resolved:
        return merged
    paths = {each.path for each in resolved}
    return Merged(
        trees.overlay(git, merged.tree, resolved),
        [path for path in merged.conflicts if path not in paths],
        {path: stages for path, stages in merged.stages.items() if path not in paths},
    )


def sides_of(git: Git, stages: Sequence[str]) -> tuple[str, bytes, bytes, bytes] | None:
    """A text conflict's mode, and its base, our side and theirs. None if a side has no such file."""
    entries = {number: (mode, oid) for mode, oid, number in map(str.split, stages)}
    if not {"2", "3"} <= entries.keys() or not all(
        m.startswith("100") for m, _ in entries.values()
    ):
        return None
    blobs = trees.blobs(git, [oid for _, oid in entries.values()])
    base, ours, theirs = (blobs[entries[each][1]] if each in entries else b"" for each in "123")
    return None if b"\0" in ours + theirs else (entries["2"][0], base, ours, theirs)


def stored(git: Git, path: str, mode: str, content: bytes) -> Difference:
    """The change that gives the path this content."""
    oid = git("hash-object", "-w", "--stdin", input=content).text
    return Difference(path, mode, mode, oid, oid)


def _union(git: Git, path: str, stages: Sequence[str]) -> Difference | None:
    if not (sides := sides_of(git, stages)):
        return None
    mode, base, ours, theirs = sides
    if not _only_adds(base, ours) or not _only_adds(base, theirs):
        return None
    with files.scratch_folder() as scratch:
        for name, content in (("ours", ours), ("base", base), ("theirs", theirs)):
            (scratch / name).write_bytes(content)
        # With diff3, git leaves a line that both entries have, such as a bullet's second, in each.
        versions = (scratch / "ours", scratch / "base", scratch / "theirs")
        both = git("merge-file", "--stdout", "--union", "--diff3", *versions).raw
    return stored(git, path, mode, both)


def _only_adds(base: bytes, side: bytes) -> bool:
    remaining = iter(side.splitlines())
    return all(line in remaining for line in base.splitlines())
