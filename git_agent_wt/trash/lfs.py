"""Keeps the git-lfs objects that only a trash entry needs. `git lfs prune` does not see its pins."""

from __future__ import annotations

import os
import re
from pathlib import Path

from git_agent_wt.repo import files
from git_agent_wt.repo.git import line_joined
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.trash.store import Entry

_ONLY_SMALL_BLOBS = (
    "--objects",
    "--no-object-names",
    "--filter=object:type=blob",
    "--filter=blob:limit=1024",  # no pointer is larger
    "--filter-provided-objects",
    "--missing=allow-any",
)
_POINTER = rb"(?m)^oid sha256:([0-9a-f]{64})$"


def save(worktree: Worktree, entry: Entry) -> None:
    """Links into the entry each object that its pins reach, and no lasting branch does."""
    repo = worktree.repo
    if not _store(repo).is_dir():
        return
    elsewhere = ("--remotes", f"--exclude={worktree.branch}", "--branches")
    # A damaged history must not stop a forced removal, so this takes what git can list.
    blobs = repo.git(
        "rev-list", *_ONLY_SMALL_BLOBS, *entry.pins, "--not", *elsewhere, ok=None
    ).lines
    if not blobs:
        return
    contents = repo.git("cat-file", "--batch", input=line_joined(blobs), ok=None).raw
    for oid in map(bytes.decode, re.findall(_POINTER, contents)):
        _share(_place(repo, oid), _saved(repo, entry) / oid)


def put_back(repo: Repo, entry: Entry) -> None:
    """Gives git-lfs those of the saved objects that it has pruned."""
    saved = _saved(repo, entry)
    for oid in files.names_in(saved):
        _share(saved / oid, _place(repo, oid))


def _store(repo: Repo) -> Path:
    return repo.common / (repo.config.get("lfs.storage") or "lfs") / "objects"


def _place(repo: Repo, oid: str) -> Path:
    return _store(repo) / oid[:2] / oid[2:4] / oid


def _saved(repo: Repo, entry: Entry) -> Path:
    return entry.folder(repo) / "lfs"


def _share(source: Path, destination: Path) -> None:
    """Links or copies an object, if the one place has it and the other lacks it."""
    if destination.exists() or not source.is_file():
        return
    destination.parent.mkdir(parents=True, exist_ok=True)
    try:
        os.link(source, destination)
    except OSError:
        partial = destination.with_name(f".{files.token()}.tmp")
        files.copy_file(source, partial)
        partial.rename(destination)
