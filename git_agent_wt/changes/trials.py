"""Merges that are only tried: they write objects, and change no ref and no checkout."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import PRIVATE_EMAIL, Git, line_joined, nul_joined
from git_agent_wt.git.uncommitted import Status
from git_agent_wt.state import admins
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files


class Footprint(NamedTuple):
    """The paths that one side of a merge has changed."""

    paths: frozenset[str] = frozenset()
    deleted: frozenset[str] = frozenset()
    """Those of them that may be gone, and so may have been renamed."""

    @classmethod
    def between(cls, git: Git, old: str, new: str) -> Footprint:
        """The footprint of the changes from one tree or commit to another."""
        changes = trees.differences(git, old, new) if old != new else []
        deleted = (each.path for each in changes if each.new_mode == trees.ABSENT)
        return cls(frozenset(each.path for each in changes), frozenset(deleted))

    @classmethod
    def uncommitted(cls, folder: Path, status: Status) -> Footprint:
        """The footprint of what is uncommitted in a checkout, found without staging it."""
        unlisted = (each.path for each in status.changes if not each.blob.strip("0"))
        absent = (each.path for each in status.changes if not os.path.isfile(folder / each.path))
        paths = (path.rstrip("/") for path in status.paths)
        return cls(frozenset(paths), frozenset((*unlisted, *absent)))

    def meets(self, other: Footprint) -> bool:
        """Whether the two sides may conflict. False only if they are sure to merge cleanly."""
        return self._reaches(other) or other._reaches(self)

    def _reaches(self, other: Footprint) -> bool:
        folders = _folders_of(other.paths)
        shares_a_path = self.paths & other.paths
        has_a_file_for_a_folder = self.paths & folders
        may_have_renamed_a_folder = _folders_of(self.deleted) & folders
        return bool(shares_a_path or has_a_file_for_a_folder or may_have_renamed_a_folder)


def _folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder on the way to these paths, but the top one."""
    folders = set()
    for path in paths:
        while (path := os.path.dirname(path)) and path not in folders:
            folders.add(path)
    return folders


class MergeSide(NamedTuple):
    """One side of a merge."""

    head: str
    tree: str | None = None
    """Its files, if they are not those of that commit."""


def merge_each(git: Git, pairs: Sequence[tuple[MergeSide, MergeSide]]) -> list[trees.Merged | None]:
    """Git's own merge of each pair, in two calls for them all. None for a merge that fails."""
    sides = {side for pair in pairs for side in pair}
    commits = {side: side.head for side in sides}
    commits |= _commit_each(git, [side for side in sides if side.tree])
    return trees.merge_each(git, [(commits[ours], commits[theirs]) for ours, theirs in pairs])


def _commit_each(git: Git, sides: Sequence[MergeSide]) -> dict[MergeSide, str]:
    if not sides:
        return {}
    maker = f"git agentwt <{PRIVATE_EMAIL}> {int(time.time())} +0000"
    rest = f"author {maker}\ncommitter {maker}\n\nagentwt: trial merge\n"
    with files.scratch_folder() as scratch:
        paths = [scratch / str(number) for number in range(len(sides))]
        for path, side in zip(paths, sides, strict=True):
            path.write_text(f"tree {side.tree}\nparent {side.head}\n{rest}")
        flags = ("-t", "commit", "-w", "--no-filters", "--stdin-paths")
        made = git("hash-object", *flags, input=line_joined(map(str, paths))).lines
    return dict(zip(sides, made, strict=True))


@contextmanager
def with_attributes_at(repo: Repo, ref: str | None, tip: str) -> Iterator[Git]:
    """Git for merging into a commit, which may be the tip of `ref`, under its `.gitattributes`.

    It runs in the branch's checkout, or else in a folder that holds only the attribute files.
    A broken checkout counts as none.
    """
    for each in admins.checkouts(repo):
        if each.branch and f"refs/heads/{each.branch}" == ref:
            git_dir = repo.common if each.path == repo.main else files.linked_git_dir(each.path)
            if git_dir:
                yield Git.at(each.path, git_dir, each.path)
                return
    with with_attribute_files(repo, tip) as git:
        yield git


@contextmanager
def with_attribute_files(repo: Repo, tip: str) -> Iterator[Git]:
    """Git in a folder that holds only the commit's attribute files."""
    rows = repo.git("ls-tree", "-r", "-z", tip).fields
    rows = [row for row in rows if os.path.basename(row.partition("\t")[2]) == ".gitattributes"]
    with files.scratch_folder() as scratch:
        folder = scratch / "files"
        folder.mkdir()
        git = Git.at(folder, repo.common, folder).with_index(scratch / "index")
        if rows:
            git("update-index", "-z", "--index-info", input=nul_joined(rows))
            git("checkout-index", "--all")
        yield git
