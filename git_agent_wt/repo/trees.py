"""Comparing and merging trees in the object store, with no checkout involved."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git, GitError, line_joined, nul_joined

GITLINK = "160000"
ABSENT = "000000"
DIFF = ("diff-tree", "-r", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")


class Merged(NamedTuple):
    tree: str
    conflicts: list[str]


class Difference(NamedTuple):
    path: str
    old_mode: str
    new_mode: str
    new_id: str


class Size(NamedTuple):
    paths: list[str]
    insertions: int
    deletions: int


def tree_of(git: Git, revision: str) -> str:
    return git("rev-parse", "--verify", f"{revision}^{{tree}}").text


def three_way(git: Git, base: str, ours: str, theirs: str) -> Merged:
    """Merges two trees or commits as changes to the commit `base`, whatever their real history."""
    if base == ours:
        return Merged(tree_of(git, theirs), [])
    # `merge-tree --merge-base` needs git 2.40; two children of the base do the same.
    sides = [
        git.private_commit(f"{side}^{{tree}}", [base], "agentwt: merge side")
        for side in (ours, theirs)
    ]
    result = git(
        "merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", *sides, ok=(0, 1)
    )
    if not result.fields:
        raise GitError("merge-tree", result.stderr)
    tree, *paths = result.fields
    for side in sides:  # a file in the way of a folder is reported as PATH~SIDE
        paths = [path.removesuffix(f"~{side}") for path in paths]
    conflicts = sorted(set(filter(None, paths)))
    return Merged(tree, conflicts or ["(a renamed folder)"] * result.status)


def overlay(git: Git, tree: str, changes: Iterable[Difference]) -> str:
    with files.scratch_folder() as scratch:
        git = git.with_index(scratch / "index")
        git("read-tree", "--no-sparse-checkout", tree)
        rows = (f"{each.new_mode} {each.new_id}\t{each.path}" for each in changes)
        git("update-index", "-z", "--index-info", input=nul_joined(rows))
        return git("write-tree").text


def settled_for(git: Git, merged: Merged, side: str) -> str:
    """The merged tree, with that side's version of each file that conflicts."""
    if not merged.conflicts:
        return merged.tree
    return overlay(
        git,
        merged.tree,
        (each for each in differences(git, merged.tree, side) if each.path in merged.conflicts),
    )


def differences(git: Git, old: str, new: str) -> list[Difference]:
    return parse_differences(git(*DIFF, "--no-renames", "-z", old, new).fields)


def parse_differences(fields: Sequence[str]) -> list[Difference]:
    headers = (header[1:].split() for header in fields[::2])
    return [
        Difference(path, row[0], row[1], row[3])
        for row, path in zip(headers, fields[1::2], strict=True)
    ]


def paths_between(git: Git, pairs: Sequence[tuple[str, str]]) -> list[set[str]]:
    """The paths that differ between each old and new commit, in one call."""
    asked = line_joined(f"{new} {old}" for old, new in pairs)
    fields = iter(
        git(*DIFF, "--no-renames", "-z", "--stdin", "--always", input=asked).fields if pairs else ()
    )
    found: list[set[str]] = []
    for field in fields:
        if field.startswith(":"):
            found[-1].add(next(fields))
        else:
            found.append(set())
    return found


def distances(git: Git, old: str, new: str) -> dict[str, int]:
    """For each path that differs, one more than the number of lines that do."""
    rows = (
        field.split("\t", 2)
        for field in git(*DIFF, "--no-renames", "--numstat", "-z", old, new).fields
    )
    return {path: 1 + sum(int(lines) for lines in counts if lines != "-") for *counts, path in rows}


def size(git: Git, old: str, new: str) -> Size:
    """A renamed file has both its paths listed, but only its edited lines counted."""
    fields = iter(git(*DIFF, "-M", "--numstat", "-z", old, new).fields)
    paths, insertions, deletions = [], 0, 0
    for field in fields:
        added, removed, path = field.split("\t", 2)
        paths += [path] if path else [next(fields), next(fields)]
        if added != "-":
            insertions, deletions = insertions + int(added), deletions + int(removed)
    return Size(paths, insertions, deletions)
