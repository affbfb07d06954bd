"""Reads and writes single entries of a checkout's index, with their stages and flags.

An entry is the text "FLAG MODE OBJECT STAGE". The flag is the letter of `git ls-files -v`, or
`N` for a file that was given to `git add -N`.
"""

from __future__ import annotations

import hashlib
import stat
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, GitError, nul_joined
from git_agent_wt.system import files

Entries = Mapping[str, list[str]]
PLAIN = "H"
OUTSIDE_SPARSE = "S"
CONFLICTED = "M"
_INTENDED = "N"
_FLAGS = {"--skip-worktree": "Ss", "--assume-unchanged": "hs"}
_MOST_PATHSPECS = 100
_EMPTY_TREES = {
    algorithm(b"blob 0\0").hexdigest(): algorithm(b"tree 0\0").hexdigest()
    for algorithm in (hashlib.sha1, hashlib.sha256)
}
"""The id of the empty tree by that of the empty blob, in each of git's object formats."""


class IndexEntry(NamedTuple):
    """The fields of an entry's text."""

    flag: str
    mode: str
    oid: str
    stage: str


def parse(text: str) -> IndexEntry:
    """Splits an entry's text into its fields."""
    return IndexEntry(*text.split())


def entry(mode: str, oid: str, flag: str = PLAIN) -> list[str]:
    """The entries of a path that is not in conflict. The mode of an absent file gives none."""
    return [] if mode == trees.ABSENT else [f"{flag} {mode} {oid} 0"]


def without_flags(entries: list[str]) -> list[str]:
    """The entries as `update-index --index-info` takes them."""
    return [each.partition(" ")[2] for each in entries]


def is_submodule(entries: list[str]) -> bool:
    """Whether a path's entries are those of a submodule."""
    return any(parse(each).mode == trees.GITLINK for each in entries)


def is_outside_sparse(entries: list[str]) -> bool:
    """Whether git expects no file for a path with these entries."""
    return _flag(entries) == OUTSIDE_SPARSE


def read(git: Git, paths: Collection[str]) -> dict[str, list[str]]:
    """The entries of each of these paths."""
    listed = read_around(git, paths)
    return {path: listed.get(path, []) for path in paths}


def read_around(git: Git, paths: Collection[str]) -> dict[str, list[str]]:
    """The entries at these paths, below them, and at their folders."""
    if not paths:
        return {}
    folders = {folder for path in paths for folder in files.ancestors(path)}
    git = git.with_env(GIT_LITERAL_PATHSPECS="1")
    listing = git("ls-files", "--stage", "-v", "-z", "--", *_pathspecs(paths))
    found: dict[str, list[str]] = {}
    wanted = set(paths)
    tops = tuple({f"{path}/" for path in paths}) if len(paths) <= _MOST_PATHSPECS else None
    for row in listing.fields:
        text, _, path = row.partition("\t")
        is_below = path.startswith(tops) if tops else not wanted.isdisjoint(files.ancestors(path))
        if is_below or path in wanted or path in folders:
            found.setdefault(path, []).append(text)
    _mark_intended(git, found)
    return found


def write(git: Git, wanted: Entries) -> None:
    """Gives each path exactly those entries."""
    if not wanted:
        return
    no_object = "0" * _id_length(git, wanted)
    rows = [f"0 {no_object}\t{path}" for path in wanted]
    for path, entries in wanted.items():
        rows += [
            f"{each}\t{path}" for each in without_flags(entries) if _flag(entries) != _INTENDED
        ]
    git("update-index", "-z", "--index-info", input=nul_joined(rows), uninterruptible=True)
    for option, letters in _FLAGS.items():
        if flagged := _paths_flagged(wanted, letters):
            git("update-index", option, "-z", "--stdin", input=flagged, uninterruptible=True)
    if intended := {
        path: parse(each[0]).mode for path, each in wanted.items() if _flag(each) == _INTENDED
    }:
        _add_intended(git, intended)


def refresh(git: Git) -> None:
    """Lets git see that the new entries match their files. Any later status would do that too."""
    with suppress(GitError):
        git("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", ok=None)


def _add_intended(git: Git, modes: Mapping[str, str]) -> None:
    """`git add -N` needs a file, and the real one may be gone. So it gets stand-ins."""
    with files.scratch_folder() as scratch:
        for path, mode in modes.items():
            (scratch / path).parent.mkdir(parents=True, exist_ok=True)
            if stat.S_ISLNK(int(mode, 8)):
                (scratch / path).symlink_to("nowhere")
            else:
                (scratch / path).touch(stat.S_IMODE(int(mode, 8)))
        git = Git((*git.prefix, "-C", str(scratch), f"--work-tree={scratch}"), git.env)
        flags = (
            "--intent-to-add",
            "--force",
            "--sparse",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
        )
        git.with_env(GIT_LITERAL_PATHSPECS="1")(
            "add", *flags, input=nul_joined(modes), uninterruptible=True
        )


def _pathspecs(paths: Collection[str]) -> Collection[str]:
    """The top folders of these paths. Matching many is slower than listing everything."""
    tops = {path.partition("/")[0] for path in paths}
    return tops if len(tops) <= _MOST_PATHSPECS else ()


def _mark_intended(git: Git, found: dict[str, list[str]]) -> None:
    """Flags intent-to-add entries. They look like empty files, except that a diff of the index omits them."""
    empty = [path for path, entries in found.items() if parse(entries[0]).oid in _EMPTY_TREES]
    if not empty:
        return
    nothing = _EMPTY_TREES[parse(found[empty[0]][0]).oid]
    flags = ("--cached", "--ita-invisible-in-index", "--name-only", "-z")
    staged = git("diff-index", *flags, nothing, "--", *_pathspecs(empty)).fields
    for path in set(empty).difference(staged):
        found[path] = [_INTENDED + found[path][0][1:]]


def _flag(entries: list[str]) -> str:
    return entries[0][0] if entries else PLAIN


def _paths_flagged(wanted: Entries, letters: str) -> bytes:
    return nul_joined(path for path, entries in wanted.items() if _flag(entries) in letters)


def _id_length(git: Git, wanted: Entries) -> int:
    for entries in wanted.values():
        if entries:
            return len(parse(entries[0]).oid)
    return len(git("hash-object", "--stdin").text)
