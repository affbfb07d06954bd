"""Writes a registered worktree's tracked files, its index and its submodules.

Submodules come from a checkout that has them, without the network.
"""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git, GitError, line_joined
from git_agent_wt.git.index import Entries, is_submodule, parse
from git_agent_wt.git.uncommitted import LOOKING, TRUST_NOTHING, Reading
from git_agent_wt.state.repository import Repo, in_parallel
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import Hint, shell, some

_SLOW_SECONDS = 3.0
_LARGE_INDEX = 200_000


def write_files(repo: Repo, git: Git, tree: str) -> None:
    """Makes the files and the index that `git` is bound to match the tree."""
    git = in_parallel(repo, git).with_config(*TRUST_NOTHING)
    git("read-tree", "-u", "--reset", "--no-recurse-submodules", tree)


def fill(worktree: Worktree, sparse: Sequence[str], tree: str = "HEAD") -> None:
    """Checks out the tree and the submodules, starting from a spare if the pool has one that fits."""
    repo = worktree.repo
    started = time.monotonic()
    if sparse:
        _make_sparse(worktree, sparse)
    elif repo.config.pool_size:
        from git_agent_wt.workspace import spares

        spares.claim(worktree)
        repo.background_tasks.add("refill")
    with repo.reporter.progress(f"checking out {worktree.name}"):
        write_files(repo, worktree.git, tree)
    settle_later(worktree)
    was_slow = time.monotonic() - started > _SLOW_SECONDS
    if was_slow and not sparse and not repo.config.pool_size:
        hint = Hint("spare checkouts make this much quicker", "pool", ["--size", "2"])
        repo.suggest_once("pool", hint)
    add_submodules(worktree)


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
        worktree.repo.background_tasks.add(f"settle:{worktree.key}")


def _settle_index(worktree: Worktree) -> None:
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
    """The background task that `settle_later` leaves. It passes over a worktree that is being changed."""
    if lock := repo.try_lock_name(name):
        with lock:
            worktree = Worktree.load(repo, name)
            if worktree and not worktree.record.intent:
                _settle_index(worktree)


class _Submodule(NamedTuple):
    section: str
    """The submodule's part of `.gitmodules`: `submodule.NAME`."""
    path: str
    source_git_dir: Path
    """The git dir that the submodule is cloned from."""
    git_dir: Path


def add_submodules(worktree: Worktree) -> None:
    """Checks out each submodule that the caller's checkout has, at any depth."""
    repo = worktree.repo
    if repo.caller and repo.config.submodules:
        _add_within(repo, repo.caller, worktree.folder.resolve(), worktree.admin)


def _add_within(repo: Repo, source: Path, folder: Path, git_dir: Path) -> None:
    if not (folder / ".gitmodules").is_file():
        return
    git = Git.at(folder, git_dir, folder)
    for module in _declared(git, source, git_dir):
        place = Path(f"{folder}/{module.path}")
        # `.gitmodules` is the project's text, and may point anywhere.
        is_inside = ".." not in module.git_dir.parts and place.resolve() == place != folder
        if not is_inside or not place.is_dir() or not (module.source_git_dir / "HEAD").exists():
            continue
        if module.git_dir.exists():  # the folder is being rebuilt, and its submodule may hold work
            _reattach(place, module.git_dir)
        elif not _clone(repo, git, module):
            hint = shell("git", "-C", folder, "submodule", "update", "--init", "--", module.path)
            repo.reporter.tell("hint", f"to fetch it: {hint}")
            (place / ".git").unlink(missing_ok=True)
            continue
        _add_within(repo, source / module.path, place, module.git_dir)


def _declared(git: Git, source: Path, git_dir: Path) -> list[_Submodule]:
    listing = git("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$", ok=None)
    modules = []
    for field in listing.fields:
        key, _, path = field.partition("\n")
        section = key.removesuffix(".path")
        name = section.removeprefix("submodule.")
        source_git_dir = files.linked_git_dir(source / path) or source / path / ".git"
        modules.append(_Submodule(section, path, source_git_dir, Path(f"{git_dir}/modules/{name}")))
    return modules


def _reattach(place: Path, git_dir: Path) -> None:
    files.write_atomically(place / ".git", f"gitdir: {os.path.relpath(git_dir, place)}\n")
    Git.at(place, git_dir, place)("checkout-index", "--all", "--index")


def _clone(repo: Repo, git: Git, module: _Submodule) -> bool:
    """Clones the submodule without changing the shared config, and says whether that worked."""
    settings = {
        f"{module.section}.url": str(module.source_git_dir),
        f"{module.section}.active": "true",
        "protocol.file.allow": "always",
    }
    cloning = _with_settings(git, settings).with_env(GIT_LITERAL_PATHSPECS="1")
    try:
        with repo.reporter.progress(f"checking out submodule {module.path}"):
            cloning("submodule", "--quiet", "update", "--checkout", "--no-fetch", "--", module.path)
    except GitError as error:
        warning = f"submodule {module.path} was left empty: {error.stderr.strip()}"
        repo.reporter.tell("warning", warning)
        files.delete_tree(module.git_dir)  # half a clone would look like work
        return False
    if not module.git_dir.exists():
        return False
    source_config = module.source_git_dir / "config"
    if url := git("config", "--file", source_config, "remote.origin.url", ok=(0, 1)).text:
        git("config", "--file", module.git_dir / "config", "--", "remote.origin.url", url)
    return True


def _with_settings(git: Git, settings: dict[str, str]) -> Git:
    """Like `with_config`, whose `-c` would split a submodule's name at any `=` in it."""
    flags = [f"--config-env={key}=AGENTWT_SETTING_{n}" for n, key in enumerate(settings)]
    values = {f"AGENTWT_SETTING_{n}": value for n, value in enumerate(settings.values())}
    return Git((*git.prefix, *flags), {**git.env, **values})


def follow_submodules(worktree: Worktree, before: str) -> None:
    """Moves each clean submodule whose gitlink has moved since the commit `before`.

    The objects come from the main checkout. One that cannot follow stays, and `merge` says so.
    """
    if worktree.repo.source and (worktree.admin / "modules").is_dir():
        _follow_within(worktree.repo.source, worktree.folder, worktree.git, before)


def follow_entries(worktree: Worktree, before: Entries, after: Entries) -> None:
    """Moves each submodule that stood where the index had it to where the index has it now."""
    source = worktree.repo.source or worktree.repo.home
    for path, entries in after.items():
        place = worktree.folder / path
        is_gitlink = is_submodule(entries) and is_submodule(before[path])
        if not is_gitlink or not (git_dir := files.linked_git_dir(place)):
            continue
        old = parse(before[path][0]).oid
        new = parse(entries[0]).oid
        git = Git.at(place, git_dir, place)
        if old != new and git("rev-parse", "HEAD", ok=None).text == old:
            with suppress(GitError):
                _move_if_clean(source / path, place, git_dir, new)
        if old != new and git("rev-parse", "HEAD", ok=None).text != new:
            warning = f"submodule {path} was left where it is, which now counts as a change"
            worktree.repo.reporter.tell("warning", warning)


def _follow_within(source: Path, folder: Path, git: Git, before: str) -> None:
    flags = ("--cached", "--ignore-submodules=none", "--diff-filter=M", "-z")
    for move in trees.parse_differences(git("diff-index", *flags, before, "--").fields):
        place = folder / move.path
        if move.new_mode == trees.GITLINK and (git_dir := files.linked_git_dir(place)):
            with suppress(GitError):
                _move_if_clean(source / move.path, place, git_dir, move.new_id)


def _move_if_clean(source: Path, place: Path, git_dir: Path, commit: str) -> None:
    status = Reading(place, git_dir).wait()
    if not status.head or status.paths:
        return
    git = Git.at(place, git_dir, place).with_config("protocol.file.allow=always")
    flags = ("--quiet", "--no-recurse-submodules")
    if git("cat-file", "-e", commit, ok=None).status:
        git("fetch", *flags, "--no-tags", "--no-auto-maintenance", "--", source, commit)
    git("checkout", *flags, "--detach", "--no-overwrite-ignore", commit, uninterruptible=True)
    _follow_within(source, place, git, status.head)
