"""Keeps alive every object that a removed worktree needs.

Git's gc knows nothing of a trashed index, reflog or paused rebase. So one commit is made that
reaches them all, and a ref, the pin, points at it. `git lfs prune` does not see the pins, so the
entry keeps its own git-lfs objects.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git.calls import Call, Git, GitError, Object, line_joined, nul_joined
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash.store import Entry

_PSEUDO_REFS = (
    "HEAD",
    "ORIG_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "REBASE_HEAD",
    "BISECT_HEAD",
    "AUTO_MERGE",
    "MERGE_AUTOSTASH",
)
_PRIVATE_REFS = ("refs/worktree", "refs/bisect", "refs/rewritten")
_STATE_FILES = (*_PSEUDO_REFS, "MERGE_HEAD", "BISECT_LOG", "BISECT_START", "logs/HEAD")
_STATE_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer", "refs")
# A full id anywhere, or a short one after a word such as `pick`.
_OBJECT_ID = r"\b[0-9a-f]{40,64}\b|(?<=[a-z] )[0-9a-f]{4,39}\b"
_REFLOG_LINE = r"(\w+) (.*?)@\{(.*?)\} ?(.*)"
_ONLY_SMALL_BLOBS = (
    "--objects",
    "--no-object-names",
    "--filter=object:type=blob",
    "--filter=blob:limit=1024",  # no pointer is larger
    "--filter-provided-objects",
    "--missing=allow-any",
)
_POINTER = rb"(?m)^oid sha256:([0-9a-f]{64})$"


class KnownToGit(NamedTuple):
    """What git knew of a worktree at its removal."""

    to_pin: list[str]
    """What the pins must point at: one commit, and any tag objects."""
    head: str | None
    tip: str | None
    reflog: list[list[str]]
    """The branch's, oldest first: commit, time, message."""


class _ReflogLine(NamedTuple):
    commit: str
    ref: str
    time: str
    message: str


def gather(worktree: Worktree, with_index: bool, damaged: bool) -> KnownToGit:
    """Finds what the worktree needs, and makes the commit that reaches it.

    With `damaged`, it takes what can still be read instead of failing.
    """
    has_admin = _has_usable_admin(worktree, damaged)
    git = worktree.admin_git if has_admin else worktree.repo.git
    logged_refs = [worktree.ref, "HEAD"] if has_admin else [worktree.ref]
    reading_reflogs = _start_reading_reflogs(git, logged_refs, damaged)
    named = git.objects(_revisions(worktree, has_admin))
    reflog = _parse_reflog(reading_reflogs.wait().fields)

    objects = {*named.values(), *(Object(line.commit, "commit", 0) for line in reflog)}
    index_tree = _index_tree_if_any(worktree, damaged) if with_index else None
    commit = _commit_reaching(worktree, objects, index_tree)
    ids = {name: each.id for name, each in named.items()}
    return KnownToGit(
        to_pin=[commit, *_ids_of(objects, "tag")],
        head=ids.get(f"{_private_prefix(worktree)}HEAD"),
        tip=ids.get(worktree.ref),
        reflog=_oldest_first(reflog, worktree.ref),
    )


def _has_usable_admin(worktree: Worktree, damaged: bool) -> bool:
    if not worktree.admin.is_dir():
        return False
    return not damaged or worktree.admin_git("rev-parse", "--git-dir", ok=None).status == 0


def _start_reading_reflogs(git: Git, refs: list[str], damaged: bool) -> Call:
    flags = ("--walk-reflogs", "--ignore-missing", "--no-show-signature", "--date=raw", "-z")
    ok = None if damaged else (0,)
    return git.start("log", *flags, "--format=%H %gD %gs", *refs, "--", ok=ok)


def _parse_reflog(lines: list[str]) -> list[_ReflogLine]:
    matches = (re.match(_REFLOG_LINE, line) for line in lines)
    return [_ReflogLine(*match.groups()) for match in matches if match]


def _oldest_first(reflog: list[_ReflogLine], ref: str) -> list[list[str]]:
    return [[line.commit, line.time, line.message] for line in reversed(reflog) if line.ref == ref]


def _private_prefix(worktree: Worktree) -> str:
    """What makes a name such as `HEAD` mean the worktree's everywhere, so that the reader can answer.

    Another tool's admin folder may have a name that no ref can hold.
    """
    return f"worktrees/{worktree.admin.name}/" if worktree.is_ours else ""


def _revisions(worktree: Worktree, has_admin: bool) -> list[str]:
    """Every name by which the worktree may refer to an object. Most will not exist."""
    names = [worktree.ref, worktree.base]
    names += _ids_in_state_files(worktree.admin)
    if has_admin:
        names += [_private_prefix(worktree) + name for name in _PSEUDO_REFS]
        if worktree.repo.reftable:  # otherwise these refs are among the state files
            listed = worktree.admin_git("for-each-ref", "--format=%(objectname)", *_PRIVATE_REFS)
            names += listed.lines
    return names


def _ids_in_state_files(admin: Path) -> Iterator[str]:
    """Whatever looks like an object id in git's to-do lists, autostashes and private refs."""
    paths = [f"{admin}/{name}" for name in _STATE_FILES]
    for folder in _STATE_FOLDERS:
        if (admin / folder).is_dir():
            for _, entries in files.walk(admin / folder):
                paths += [entry.path for entry in entries]
    for path in paths:
        for word in re.findall(_OBJECT_ID, files.read_line(path) or ""):
            if word.strip("0"):  # all zeros stand for no object
                yield word


def _ids_of(objects: Iterable[Object], kind: str) -> list[str]:
    return sorted({each.id for each in objects if each.type == kind})


def _commit_reaching(worktree: Worktree, objects: set[Object], index_tree: str | None) -> str:
    """A commit with the commits as its parents, and the trees, blobs and index in its tree.

    A single commit with nothing beside it serves as it is.
    """
    commits = _ids_of(objects, "commit")
    entries = [f"040000 tree {oid}\t{oid}" for oid in _ids_of(objects, "tree")]
    entries += [f"100644 blob {oid}\t{oid}" for oid in _ids_of(objects, "blob")]
    if index_tree:
        entries.append(f"040000 tree {index_tree}\tindex")
    if len(commits) == 1 and not entries:
        return commits[0]
    git = worktree.repo.git
    tree = git("mktree", input=line_joined(entries)).text
    return git.private_commit(tree, commits, f"agentwt: trashed {worktree.name}")


def _index_tree_if_any(worktree: Worktree, damaged: bool) -> str | None:
    if not (worktree.admin / "index").exists():
        return None
    try:
        return _index_tree(worktree.repo, worktree.admin)
    except GitError:
        if not damaged:
            raise
        return None


def _index_tree(repo: Repo, admin: Path) -> str:
    """A tree with all that the index holds.

    Each stage is a folder, since `write-tree` refuses conflicts. Folder 0 has the very trees that
    the index caches, which a later commit relies on.
    """
    is_a_git_dir = (admin / "HEAD").exists()
    git = Git.at(repo.home, admin, repo.home) if is_a_git_dir else repo.git
    reader = git.with_index(admin / "index")
    rows = []
    for flag, prefix in (("--stage", ""), ("--resolve-undo", "undo")):
        for row in reader("ls-files", flag, "-z").fields:
            header, _, path = row.partition("\t")
            mode, oid, stage = header.split()
            rows.append(f"{mode} {oid} 0\t{prefix}{stage}/{path}")
    with files.scratch_folder() as scratch:
        writer = repo.git.with_index(scratch / "index").with_config("core.sparseCheckout=false")
        writer("update-index", "-z", "--index-info", input=nul_joined(rows))
        return writer("write-tree", "--missing-ok").text


def save_lfs_objects(worktree: Worktree, entry: Entry) -> None:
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


def put_lfs_objects_back(repo: Repo, entry: Entry) -> None:
    """Gives git-lfs back the saved objects that it has pruned."""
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
