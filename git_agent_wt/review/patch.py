"""The diff that a review shows. Each of its rows knows what a comment under it is about."""

from __future__ import annotations

import os
import re
from collections.abc import Container, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import NamedTuple

from git_agent_wt.changes import trials
from git_agent_wt.changes.own_changes import OwnChanges
from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, nul_joined
from git_agent_wt.review.comments import Comment, code_of, printable
from git_agent_wt.workspace import ecosystems

_GENERATED = ("*.min.js", "*.min.css", "*.js.map", "*.css.map", "*_pb2.py", "*.pb.go")
_LOCK_FILES = ("*.lock", "*.lockfile", "*.lock.json", "go.sum")
_SETTINGS = ("core.bigFileThreshold=1m", "core.quotePath=false", "diff.suppressBlankEmpty=false")
_HUNK = re.compile(rb"@@ -([0-9]+)(?:,[0-9]+)? \+([0-9]+)")


class Row(NamedTuple):
    """A line that is shown, and a comment on it that lacks only its text."""

    shown: str
    about: Comment


def since(then: OwnChanges, now: OwnChanges) -> str:
    """The earlier work on top of all that a sync has brought since. The rest of `now` is new.

    A file in which those two conflict has none of the earlier work, so all of it is shown again.
    """
    if then.start == now.start:
        return then.tree
    merged = trees.three_way(now.git, then.start, now.start, then.tree)
    return trees.settled_for(now.git, merged, now.start)


def rows(changes: OwnChanges, old: str, first: Container[str] = ()) -> list[Row]:
    """The diff from the tree `old` to the worktree's files, starting with those in `first`."""
    git = changes.git.with_config(*_SETTINGS)
    patches = sorted(_patches(git, old, changes.tree), key=lambda each: each[0] not in first)
    declared = _declared_generated(changes, [path for path, _ in patches])
    found = []
    for path, lines in patches:
        body = next((at for at, line in enumerate(lines) if _HUNK.match(line)), len(lines))
        head, hunks = lines[:body], lines[body:]
        shown = [code_of(line).rstrip() for line in head if not line.startswith(b"index ")]
        if hunks and (kind := _kind_not_shown(path, declared.get(path))):
            added = sum(line.startswith(b"+") for line in hunks)
            removed = sum(line.startswith(b"-") for line in hunks)
            shown.append(f"# {printable(path)}: {kind}, +{added} -{removed} lines, not shown")
            hunks = []
        found += [Row(line, Comment(path)) for line in shown]
        found += _numbered(path, hunks)
    return found


def _patches(git: Git, old: str, new: str) -> Iterator[tuple[str, list[bytes]]]:
    """Each file's latest path and the lines of its patch. Only git's `-z` list has exact paths."""
    fields = iter(git(*trees.DIFF, "-M", "--name-status", "-z", old, new).fields)
    paths = []
    for status in fields:
        if status.startswith("R"):
            next(fields)
        # A change of type, as from a file to a link, is a deletion and an addition.
        paths += [next(fields)] * (2 if status == "T" else 1)
    whole = git(*trees.DIFF, "-M", "-p", old, new).raw
    patches = re.split(rb"(?m)^(?=diff --git )", whole)[1:]
    for path, patch in zip(paths, patches, strict=True):
        yield path, patch.split(b"\n")[:-1]


def _numbered(path: str, hunks: Sequence[bytes]) -> Iterator[Row]:
    old = new = 0
    about = Comment(path)
    for line in hunks:
        sign, code = line[:1].decode(), code_of(line[1:])
        if start := _HUNK.match(line):
            old, new = int(start[1]), int(start[2])
            about = Comment(path, new or None)
        elif sign == "-":
            about = Comment(path, old, code=code, removed=True)
        elif sign in "+ ":
            about = Comment(path, new, code=code)
        yield Row(sign + code, about)
        old += sign in "- "
        new += sign in "+ "


def _declared_generated(changes: OwnChanges, paths: Sequence[str]) -> dict[str, bool]:
    """What the target says with `linguist-generated`. Work that said so itself could hide."""
    worktree = changes.worktree
    with trials.with_attribute_files(worktree.repo, changes.target or worktree.base) as git:
        asking = ("check-attr", "-z", "--stdin", "linguist-generated")
        fields = git(*asking, input=nul_joined(paths)).fields
    values = dict(zip(fields[::3], fields[2::3], strict=True))
    return {path: each in ("set", "true") for path, each in values.items() if each != "unspecified"}


def _kind_not_shown(path: str, is_generated: bool | None) -> str | None:
    name = os.path.basename(path)
    if is_generated is False:
        return None
    if ecosystems.of_lock_file(name) or any(fnmatchcase(name, each) for each in _LOCK_FILES):
        return "a lock file"
    if is_generated or any(fnmatchcase(name, each) for each in _GENERATED):
        return "generated"
    return None
