"""Makes a JavaScript workspace's own packages resolve to the worktree's copies.

Node looks upwards for `node_modules`, so a worktree inside the main checkout finds the main
checkout's. That is welcome for third-party packages, and wrong for the project's own.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some

_MODULES = "node_modules"


def link(worktree: Worktree) -> None:
    """Links each workspace package that the worktree lacks, and its programs, as an installer would.

    Where a merge is tested, a package that the merge deletes is made to fail.
    """
    main = worktree.repo.main
    if not main or not (packages := dict(_workspace_packages(main))):
        return
    folder = worktree.folder
    if (folder / _MODULES).is_symlink():
        warning = f"{_MODULES} is a link, so {some(list(packages))} load from the main checkout"
        worktree.repo.reporter.tell("warning", warning)
        return
    if not files.is_within(folder, main) or not _is_ignored(worktree):
        return
    for name, path in packages.items():
        if (folder / path).is_dir():
            _link_to(folder, name, path)
        elif worktree.record.scratch and _is_deleted(worktree, main, path):
            _block(folder, name)
    for name, path in _links_into(main, ".bin"):
        _link_to(folder, name, path)


def _link_to(folder: Path, name: str, path: Path) -> None:
    if (folder / path).exists() and (place := _free_place(folder, name)):
        place.symlink_to(os.path.relpath(folder / path, place.parent))


def _block(folder: Path, name: str) -> None:
    """Makes a package fail to load. With nothing there, Node would look further up."""
    if place := _free_place(folder, name):
        files.write_atomically(place / "package.json", '{"exports": {}}\n')


def _free_place(folder: Path, name: str) -> Path | None:
    """That path in `node_modules`, with its parents made, unless something is there."""
    place = folder / _MODULES / name
    if os.path.lexists(place) or files.obstacle(folder, f"{_MODULES}/{name}"):
        return None
    place.parent.mkdir(parents=True, exist_ok=True)
    return place


def _is_deleted(worktree: Worktree, main: Path, path: Path) -> bool:
    """Whether the main checkout's commit has that folder, and the worktree's lacks it."""
    in_head = f"HEAD:{path}"
    return bool(Git.at(main).ids(in_head)) and not worktree.git.ids(in_head)


def _workspace_packages(main: Path) -> Iterator[tuple[str, Path]]:
    scopes = [name for name in files.names_in(main / _MODULES) if name.startswith("@")]
    for scope in ("", *scopes):
        yield from _links_into(main, scope)


def _links_into(main: Path, subfolder: str) -> Iterator[tuple[str, Path]]:
    """The links in that part of the main checkout's `node_modules` that lead to its own files."""
    folder = main / _MODULES / subfolder
    for name in files.names_in(folder):
        if (folder / name).is_symlink():
            target = Path(os.path.realpath(folder / name))
            if target.is_relative_to(main) and _MODULES not in target.relative_to(main).parts:
                yield os.path.join(subfolder, name), target.relative_to(main)


def _is_ignored(worktree: Worktree) -> bool:
    return not worktree.git("check-ignore", "--quiet", f"{_MODULES}/", ok=(0, 1)).status
