"""Makes a JavaScript workspace's own packages resolve to the worktree's copies.

Node looks upwards for `node_modules`, so a worktree inside the main checkout finds the main
checkout's. That is welcome for third-party packages, and wrong for the project's own.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from git_agent_wt.repo import files
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some

_MODULES = "node_modules"


def link(worktree: Worktree) -> None:
    """Links each workspace package that the worktree lacks, as the installer would."""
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
        place = folder / _MODULES / name
        is_free = not os.path.lexists(place) and not files.obstacle(folder, f"{_MODULES}/{name}")
        if is_free and (folder / path).is_dir():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(os.path.relpath(folder / path, place.parent))


def _workspace_packages(main: Path) -> Iterator[tuple[str, Path]]:
    """The links in the main checkout's `node_modules` that lead to its own folders."""
    modules = main / _MODULES
    scopes = [name for name in files.names_in(modules) if name.startswith("@")]
    for scope in ("", *scopes):
        for name in files.names_in(modules / scope):
            if (modules / scope / name).is_symlink():
                target = (modules / scope / name).resolve()
                if target.is_relative_to(main) and _MODULES not in target.relative_to(main).parts:
                    yield os.path.join(scope, name), target.relative_to(main)


def _is_ignored(worktree: Worktree) -> bool:
    return not worktree.git("check-ignore", "--quiet", f"{_MODULES}/", ok=(0, 1)).status
