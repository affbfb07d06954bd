"""Writes a registered worktree's tracked files, and those of its submodules."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from git_agent_wt.repo import files, trees
from git_agent_wt.repo.git import Git, GitError, line_joined
from git_agent_wt.repo.parallel import in_parallel
from git_agent_wt.repo.repository import Repo, linked_git_dir
from git_agent_wt.repo.uncommitted import LOOKING, TRUST_NOTHING, Reading
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import our_command, shell, some

_SLOW_SECONDS = 3.0
_LARGE_INDEX = 200_000


def write_files(repo: Repo, git: Git, tree: str) -> None:
    git = in_parallel(repo, git).with_config(*TRUST_NOTHING)
    git("read-tree", "-u", "--reset", "--no-recurse-submodules", tree)


def fill(worktree: Worktree, sparse: Sequence[str]) -> None:
    repo = worktree.repo
    git, started = worktree.git, time.monotonic()
    if sparse:
        _make_sparse(worktree, sparse)
    elif repo.config.pool_size:
        from git_agent_wt.workspace import spares

        spares.claim(worktree)
        repo.chores.add("refill")
    with repo.reporter.progress(f"checking out {worktree.name}"):
        write_files(repo, git, "HEAD")
    settle_later(worktree)
    if time.monotonic() - started > _SLOW_SECONDS and not sparse and not repo.config.pool_size:
        repo.hint_once(
            "pool", f"spare checkouts make this much quicker: {our_command('pool', '--size', 2)}"
        )
    add_submodules(worktree)


def add_submodules(worktree: Worktree) -> None:
    repo = worktree.repo
    if repo.caller and repo.config.submodules:
        _add_submodules(repo, repo.caller, worktree.folder.resolve(), worktree.admin)


def follow_submodules(worktree: Worktree, before: str) -> None:
    """Moves each clean submodule whose gitlink has moved since that commit, from the main checkout's objects.
    One that cannot follow stays, and `merge` says so."""
    if worktree.repo.source and (worktree.admin / "modules").is_dir():
        _follow(worktree.repo.source, worktree.folder, worktree.git, before)


def _follow(source: Path, folder: Path, git: Git, before: str) -> None:
    moves = git(
        "diff-index", "--cached", "--ignore-submodules=none", "--diff-filter=M", "-z", before, "--"
    ).fields
    for move in trees.parse_differences(moves):
        place = folder / move.path
        if move.new_mode == trees.GITLINK and (git_dir := linked_git_dir(place)):
            inner = Git.at(place, git_dir, place).with_config("protocol.file.allow=always")
            with suppress(GitError):
                if (status := Reading(place, git_dir).wait()).head and not status.paths:
                    fetching = (
                        "fetch",
                        "--quiet",
                        "--no-tags",
                        "--no-recurse-submodules",
                        "--no-auto-maintenance",
                    )
                    inner(*fetching, "--", source / move.path, move.new_id)
                    flags = (
                        "--quiet",
                        "--detach",
                        "--no-overwrite-ignore",
                        "--no-recurse-submodules",
                    )
                    inner("checkout", *flags, move.new_id, uninterruptible=True)
                    _follow(source / move.path, place, inner, status.head)


def _make_sparse(worktree: Worktree, folders: Sequence[str]) -> None:
    git = worktree.git
    found = git.ids(*(f"HEAD:{folder}" for folder in folders))
    if absent := [folder for folder in folders if f"HEAD:{folder}" not in found]:
        worktree.repo.reporter.tell(
            "warning", f"the sparse checkout names folders that the base lacks: {some(absent)}"
        )
    with worktree.repo.lock_registry():  # the first one turns on extensions.worktreeConfig
        git(
            "sparse-checkout",
            "set",
            "--cone",
            "--skip-checks",
            "--stdin",
            input=line_joined(folders),
        )


def _add_submodules(repo: Repo, source: Path, folder: Path, git_dir: Path) -> None:
    """Clones each one that `source` has from there, which needs neither the network nor shared config."""
    if not (folder / ".gitmodules").is_file():
        return
    git = Git.at(folder, git_dir, folder)
    for field in git(
        "config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$", ok=None
    ).fields:
        key, _, path = field.partition("\n")
        section = key.removesuffix(".path")
        local = linked_git_dir(source / path) or source / path / ".git"
        place, clone = (
            Path(f"{folder}/{path}"),
            Path(f"{git_dir}/modules/{section.removeprefix('submodule.')}"),
        )
        # `.gitmodules` is the project's text, and may point anywhere.
        is_inside = ".." not in clone.parts and place.resolve() == place != folder
        if not is_inside or not place.is_dir() or not (local / "HEAD").exists():
            continue
        if clone.exists():  # the folder is being rebuilt, and its submodule may hold work
            files.write_atomically(place / ".git", f"gitdir: {os.path.relpath(clone, place)}\n")
            Git.at(place, clone, place)("checkout-index", "--all", "--index")
        elif not _clone(repo, git, section, path, local, clone):
            hint = shell("git", "-C", folder, "submodule", "update", "--init", "--", path)
            repo.reporter.tell("hint", f"to fetch it: {hint}")
            (place / ".git").unlink(missing_ok=True)
            continue
        _add_submodules(repo, source / path, place, clone)


def _clone(repo: Repo, git: Git, section: str, path: str, local: Path, clone: Path) -> bool:
    settings = {
        f"{section}.url": str(local),
        f"{section}.active": "true",
        "protocol.file.allow": "always",
    }
    try:
        with repo.reporter.progress(f"checking out submodule {path}"):
            cloning = _with_settings(git, settings).with_env(GIT_LITERAL_PATHSPECS="1")
            cloning("submodule", "--quiet", "update", "--checkout", "--no-fetch", "--", path)
    except GitError as error:
        repo.reporter.tell("warning", f"submodule {path} was left empty: {error.stderr.strip()}")
        files.delete_tree(clone)  # half a clone would look like work
        return False
    if clone.exists() and (
        url := git("config", "--file", local / "config", "remote.origin.url", ok=(0, 1)).text
    ):
        git("config", "--file", clone / "config", "--", "remote.origin.url", url)
    return clone.exists()


def _with_settings(git: Git, settings: dict[str, str]) -> Git:
    """`-c` would split a submodule's name at any `=` in it."""
    flags = [f"--config-env={key}=AGENTWT_SETTING_{n}" for n, key in enumerate(settings)]
    values = {f"AGENTWT_SETTING_{n}": value for n, value in enumerate(settings.values())}
    return Git((*git.prefix, *flags), {**git.env, **values})


def settle_later(worktree: Worktree) -> None:
    index = worktree.admin / "index"
    if index.exists() and index.stat().st_size > _LARGE_INDEX:
        worktree.repo.chores.add(f"settle:{worktree.name}")


def settle_index(worktree: Worktree) -> None:
    """Files written in the same second as the index are re-read by every status until it is refreshed.
    That is done on a copy, so that an agent's own git meets `index.lock` for microseconds at most."""
    index = worktree.admin / "index"
    before, copy = files.signature(index), index.with_name("index.agentwt")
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
