"""Writes a registered worktree's tracked files and its index."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence

from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.git.uncommitted import LOOKING, TRUST_NOTHING
from git_agent_wt.state.repository import Repo, in_parallel
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import our_command, some
from git_agent_wt.workspace import submodules

_SLOW_SECONDS = 3.0
_LARGE_INDEX = 200_000


def write_files(repo: Repo, git: Git, tree: str) -> None:
    """Makes the files and the index that `git` is bound to match the tree."""
    git = in_parallel(repo, git).with_config(*TRUST_NOTHING)
    git("read-tree", "-u", "--reset", "--no-recurse-submodules", tree)


def fill(worktree: Worktree, sparse: Sequence[str]) -> None:
    """Checks out HEAD and the submodules, starting from a spare if the pool has one that fits."""
    repo = worktree.repo
    started = time.monotonic()
    if sparse:
        _make_sparse(worktree, sparse)
    elif repo.config.pool_size:
        from git_agent_wt.workspace import spares

        spares.claim(worktree)
        repo.chores.add("refill")
    with repo.reporter.progress(f"checking out {worktree.name}"):
        write_files(repo, worktree.git, "HEAD")
    settle_later(worktree)
    was_slow = time.monotonic() - started > _SLOW_SECONDS
    if was_slow and not sparse and not repo.config.pool_size:
        hint = f"spare checkouts make this much quicker: {our_command('pool', '--size', 2)}"
        repo.suggest_once("pool", hint)
    submodules.add(worktree)


def _make_sparse(worktree: Worktree, folders: Sequence[str]) -> None:
    git = worktree.git
    found = git.ids(*(f"HEAD:{folder}" for folder in folders))
    if absent := [folder for folder in folders if f"HEAD:{folder}" not in found]:
        warning = f"the sparse checkout names folders that the base lacks: {some(absent)}"
        worktree.repo.reporter.tell("warning", warning)
    listing = line_joined(folders)
    with worktree.repo.lock_registry():  # the first one turns on extensions.worktreeConfig
        git("sparse-checkout", "set", "--cone", "--skip-checks", "--stdin", input=listing)


def settle_later(worktree: Worktree) -> None:
    """Asks for `settle_index` in the background, if the index is large enough to gain."""
    index = worktree.admin / "index"
    if index.exists() and index.stat().st_size > _LARGE_INDEX:
        worktree.repo.chores.add(f"settle:{worktree.key}")


def settle_index(worktree: Worktree) -> None:
    """Refreshes the index, so that a status need not read every file.

    Until then, git distrusts the files that were written in the same second as the index. The work
    is done on a copy, so that an agent's own git meets `index.lock` for microseconds at most.
    """
    index = worktree.admin / "index"
    before = files.signature(index)
    copy = index.with_name("index.agentwt")
    copy.unlink(missing_ok=True)
    try:
        files.copy_file(index, copy)
        git = worktree.git.with_index(copy).with_env(**{LOOKING: "1"})
        git("update-index", "-q", "--unmerged", "--ignore-submodules", "--refresh", ok=(0, 1))
        lock = index.with_name("index.lock")
        os.link(copy, lock)
        if files.signature(index) == before:
            lock.rename(index)
        else:
            lock.unlink()
    finally:
        copy.unlink(missing_ok=True)


def settle_if_free(repo: Repo, name: str) -> None:
    """The chore that `settle_later` leaves. It passes over a worktree that is being changed."""
    if lock := repo.try_lock_name(name):
        with lock:
            worktree = Worktree.load(repo, name)
            if worktree and not worktree.record.intent:
                settle_index(worktree)
