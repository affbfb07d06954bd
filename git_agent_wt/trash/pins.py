"""Keeps alive every object that a removed worktree needs. Git's gc knows nothing of a trashed index,
reflog or paused rebase, so one commit is made that reaches them all."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git, GitError, line_joined, nul_joined
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree

_PSEUDO_REFS = (
    *("HEAD", "ORIG_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD", "BISECT_HEAD"),
    *("AUTO_MERGE", "MERGE_AUTOSTASH"),
)
_STATE_FILES = (*_PSEUDO_REFS, "MERGE_HEAD", "BISECT_LOG", "BISECT_START", "logs/HEAD")
_STATE_FOLDERS = ("rebase-merge", "rebase-apply", "sequencer", "refs")


class Held(NamedTuple):
    objects: list[str]
    """What the pin refs must point at: one commit, and any tag objects."""
    head: str | None
    tip: str | None
    checkpoint: str | None
    reflog: list[list[str]]
    """The branch's, oldest first: commit, time, message."""


def gather(worktree: Worktree, with_index: bool, damaged: bool) -> Held:
    """With `damaged`, takes what can still be read instead of failing."""
    repo = worktree.repo
    admin = worktree.admin
    usable = admin.is_dir()
    if usable and damaged:
        usable = worktree.admin_git("rev-parse", "--git-dir", ok=None).status == 0
    git = worktree.admin_git if usable else repo.git
    logs = git.start(
        *("log", "--walk-reflogs", "--ignore-missing", "--no-show-signature", "--date=raw", "-z"),
        *("--format=%H %gD %gs", worktree.ref, *["HEAD"] * usable, "--"),
        ok=None if damaged else (0,),
    )
    names = [
        worktree.ref,
        worktree.checkpoint_ref,
        worktree.base,
        *_mentioned(admin),
        *_PSEUDO_REFS * usable,
    ]
    if usable and repo.reftable:
        private = ("refs/worktree", "refs/bisect", "refs/rewritten")
        names += git("for-each-ref", "--format=%(objectname)", *private).lines
    found = git.objects(names)
    rows = [
        match
        for field in logs.wait().fields
        if (match := re.match(r"(\w+) (.*?)@\{(.*?)\} ?(.*)", field))
    ]
    commits = {row[1] for row in rows} | {
        each.id for each in found.values() if each.type == "commit"
    }
    others = {each for each in found.values() if each.type in ("tree", "blob")}
    entries = [
        f"{'040000' if kind == 'tree' else '100644'} {kind} {oid}\t{oid}" for oid, kind in others
    ]
    if with_index and (admin / "index").exists():
        with suppress(*[GitError] * damaged):
            entries.append(f"040000 tree {_index_tree(repo, admin)}\tindex")
    if entries or len(commits) != 1:
        tree = repo.git("mktree", input=line_joined(entries)).text
        commits = {
            repo.git.private_commit(tree, sorted(commits), f"agentwt: trashed {worktree.name}")
        }
    ids = {name: each.id for name, each in found.items()}
    return Held(
        [*commits, *{each.id for each in found.values() if each.type == "tag"}],
        ids.get("HEAD"),
        ids.get(worktree.ref),
        ids.get(worktree.checkpoint_ref),
        [[row[1], row[3], row[4]] for row in reversed(rows) if row[2] == worktree.ref],
    )


def _mentioned(admin: Path) -> Iterator[str]:
    """Whatever looks like an object id in git's state files: to-do lists, autostashes, private refs."""
    paths = [f"{admin}/{name}" for name in _STATE_FILES]
    for folder in _STATE_FOLDERS:
        if (admin / folder).is_dir():
            paths += [entry.path for _, entries in files.walk(admin / folder) for entry in entries]
    for path in paths:
        for word in re.findall(
            r"\b[0-9a-f]{40,64}\b|(?<=[a-z] )[0-9a-f]{4,39}\b", files.read_line(path) or ""
        ):
            if word.strip("0"):
                yield word


def _index_tree(repo: Repo, admin: Path) -> str:
    """Each stage as a folder, since `write-tree` refuses conflicts. Folder 0 has the very trees that the
    index caches, which a later commit relies on."""
    with files.scratch_folder() as scratch:
        listed = (admin / "HEAD").exists() and Git.at(repo.home, admin, repo.home)
        reader = (listed or repo.git).with_index(admin / "index")
        rows = []
        for flag, folder in (("--stage", ""), ("--resolve-undo", "undo")):
            for row in reader("ls-files", flag, "-z").fields:
                header, _, path = row.partition("\t")
                mode, oid, stage = header.split()
                rows.append(f"{mode} {oid} 0\t{folder}{stage}/{path}")
        writer = repo.git.with_index(scratch / "index").with_config("core.sparseCheckout=false")
        writer("update-index", "-z", "--index-info", input=nul_joined(rows))
        return writer("write-tree", "--missing-ok").text
