"""Comparing and merging trees in the object store, with no checkout involved."""

from __future__ import annotations

import hashlib
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import IO, NamedTuple

from git_agent_wt.git.calls import Git, GitError, line_joined, nul_joined
from git_agent_wt.git.reader import DIFF as DIFF
from git_agent_wt.system import files

GITLINK = "160000"
ABSENT = "000000"
_SHA1_DIGITS = 40
_BLOCK_BYTES = 1 << 20


class Merged(NamedTuple):
    """The result of a merge. The tree has conflict markers where git would write them."""

    tree: str
    conflicts: list[str]
    stages: Mapping[str, list[str]] = {}
    """What the index would have for each path in conflict, as "MODE OBJECT STAGE"."""


class Difference(NamedTuple):
    """One path that differs between two trees. `ABSENT` is the mode of a side that lacks it."""

    path: str
    old_mode: str
    new_mode: str
    old_id: str
    new_id: str


class Size(NamedTuple):
    """How much two trees differ."""

    paths: list[str]
    insertions: int
    deletions: int


def tree_of(git: Git, revision: str) -> str:
    """The id of a commit's tree."""
    name = f"{revision}^{{tree}}"
    return git.ids(name).get(name) or git("rev-parse", "--verify", name).text  # which says why not


def empty(git: Git) -> str:
    """The id of the tree that has no files."""
    return git("hash-object", "-t", "tree", "--stdin", input=b"").text


def id_at(git: Git, tree: str, path: str) -> str:
    """The id of what a tree or commit has at that path. Empty if it has nothing there."""
    if "\n" in path:  # which a batch would read as two questions
        return git("rev-parse", "-q", "--verify", f"{tree}:{path}", ok=None).text
    return next(iter(git.ids(f"{tree}:{path}").values()), "")


def blobs(git: Git, ids: Iterable[str]) -> dict[str, bytes]:
    """The content of those of these objects that exist, by id."""
    asked = [oid for oid in dict.fromkeys(ids) if oid.strip("0")]
    answers = io.BytesIO(git("cat-file", "--batch", input=line_joined(asked)).raw if asked else b"")
    found = {}
    for oid in asked:
        size = answers.readline().split()[-1]
        if size.isdigit():
            found[oid] = answers.read(int(size) + 1)[:-1]
    return found


def blob_hasher(oid: str, size: int) -> hashlib._Hash:
    """A hash that, fed a blob of this size, gives its id in the same format as `oid`."""
    header = b"blob %d\0" % size
    return hashlib.sha1(header) if len(oid) == _SHA1_DIGITS else hashlib.sha256(header)


def is_blob(source: IO[bytes], oid: str) -> bool:
    """Whether a stream's bytes, with no filter applied, are the blob with that id."""
    hasher = blob_hasher(oid, source.seek(0, os.SEEK_END))
    source.seek(0)
    while block := source.read(_BLOCK_BYTES):
        hasher.update(block)
    return hasher.hexdigest() == oid


def merge(git: Git, ours: str, theirs: str) -> Merged:
    """Git's own merge of two commits, under the attributes of the checkout that `git` is in."""
    flags = ("--write-tree", "--no-messages", "-z")
    result = git("merge-tree", *flags, ours, theirs, ok=(0, 1))
    if not result.fields:
        raise GitError("merge-tree", result.stderr)
    return _parse_merge(result.fields, ours, theirs, is_clean=not result.status)


def merge_each(git: Git, pairs: Sequence[tuple[str, str]]) -> list[Merged | None]:
    """`merge` for each pair of commits, in one call if git can. None for a merge that fails."""
    if not pairs:
        return []
    asked = line_joined(f"{ours} {theirs}" for ours, theirs in pairs)
    result = git("merge-tree", "--write-tree", "--no-messages", "--stdin", input=asked, ok=None)
    if result.status:  # git 2.38 lacks `--stdin`, and a later one gives up at the first failure
        return [_try_to_merge(git, *pair) for pair in pairs]
    fields = iter(result.fields)
    merged: list[Merged | None] = []
    for ours, theirs in pairs:
        status, *answer = takewhile(bool, fields)  # an empty field ends each answer
        merged.append(_parse_merge(answer, ours, theirs, is_clean=status == "1"))
    return merged


def _try_to_merge(git: Git, ours: str, theirs: str) -> Merged | None:
    with suppress(GitError):
        return merge(git, ours, theirs)
    return None


def _parse_merge(fields: Sequence[str], ours: str, theirs: str, is_clean: bool) -> Merged:
    tree, *rows = fields
    stages: dict[str, list[str]] = {}
    for row in filter(None, rows):
        stage, _, path = row.partition("\t")
        stages.setdefault(path, []).append(stage)
    # A file in the way of a folder is reported as PATH~SIDE.
    suffixes = [f"~{side.replace('/', '_')}" for side in (ours, theirs)]
    conflicts = {path.removesuffix(suffixes[0]).removesuffix(suffixes[1]) for path in stages}
    if not is_clean and not conflicts:
        conflicts = {"(a renamed folder)"}
    return Merged(tree, sorted(conflicts), stages)


def three_way(git: Git, base: str, ours: str, theirs: str) -> Merged:
    """Merges two trees or commits as changes to the commit `base`, whatever their real history."""
    if base == ours:
        return Merged(tree_of(git, theirs), [])
    # `merge-tree --merge-base` needs git 2.40; two children of the base do the same.
    sides = (f"{ours}^{{tree}}", f"{theirs}^{{tree}}")
    return merge(git, *(git.private_commit(side, [base], "agentwt: merge side") for side in sides))


def overlay(git: Git, tree: str, changes: Iterable[Difference]) -> str:
    """The tree, with the new version of each of these paths."""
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
    conflicted = {*merged.conflicts, *merged.stages}
    changes = differences(git, merged.tree, side)
    return overlay(git, merged.tree, (each for each in changes if each.path in conflicted))


def differences(git: Git, old: str, new: str, pathspecs: Sequence[str] = ()) -> list[Difference]:
    """The files that differ between two trees or commits. A rename counts as two."""
    fields = None
    if (store := git.reader) and not pathspecs:
        fields = store.differences(tree_of(git, old), tree_of(git, new))
    if fields is None:
        fields = git(*DIFF, "--no-renames", "-z", old, new, "--", *pathspecs).fields
    return parse_differences(fields)


def parse_differences(fields: Sequence[str]) -> list[Difference]:
    """Reads git's raw diff format, as `-z` gives it."""
    changes = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = header.removeprefix(":").split()
        changes.append(Difference(path, old_mode, new_mode, old_id, new_id))
    return changes


def line_counts(git: Git, old: str, new: str) -> dict[str, tuple[int, int] | None]:
    """For each path that differs, the lines added and removed. None for a binary file."""
    found = {}
    for field in git(*DIFF, "--no-renames", "--numstat", "-z", old, new).fields:
        added, removed, path = field.split("\t", 2)
        found[path] = None if added == "-" else (int(added), int(removed))
    return found


def distances(git: Git, old: str, new: str) -> dict[str, int]:
    """For each path that differs, one more than the number of lines that do."""
    return {path: 1 + sum(lines or ()) for path, lines in line_counts(git, old, new).items()}


def size(git: Git, old: str, new: str) -> Size:
    """Counts files and lines. A renamed file has both its paths listed, and its edited lines counted."""
    fields = iter(git(*DIFF, "-M", "--numstat", "-z", old, new).fields)
    paths = []
    insertions = deletions = 0
    for field in fields:
        added, removed, path = field.split("\t", 2)
        paths += [path] if path else [next(fields), next(fields)]
        if added != "-":
            insertions += int(added)
            deletions += int(removed)
    return Size(paths, insertions, deletions)
