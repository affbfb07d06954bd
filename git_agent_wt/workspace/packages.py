"""Makes a JavaScript workspace's own packages resolve to the worktree's copies.

Node looks upwards for `node_modules`, so a worktree inside the main checkout finds the main
checkout's. That is welcome for third-party packages, and wrong for the project's own.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from git_agent_wt.git.calls import Git
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.workspace.ecosystems import MODULES

_BLOCK = '{"exports": {}}'
# The files by which an installer knows its own work.
_INSTALLED = (".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml")
# Where pnpm links every workspace package, for third-party packages to find.
_HOISTED = ".pnpm/node_modules"


def link(worktree: Worktree) -> None:
    """Links each workspace package that the worktree lacks, and its programs, as an installer would."""
    main = worktree.repo.main
    if not main or not (packages := _reachable(worktree)) or not _is_ignored(worktree):
        return
    for name, path in [*packages.items(), *_links_into(main, main / MODULES, ".bin")]:
        _link_to(worktree.folder, name, path)


@contextmanager
def kept_apart(worktree: Worktree) -> Iterator[list[str]]:
    """Surrounds a test, in which a package that the worktree has deleted fails to load.

    Yields the ways in which Node may reach the main checkout's packages even so.
    """
    link(worktree)
    packages = _reachable(worktree)
    with ExitStack() as blocks:
        for name, path in packages.items():
            if not (worktree.folder / path).exists() and _is_deleted(worktree, path):
                blocks.enter_context(_blocked(worktree.folder, name))
        yield list(_ways_to_main(worktree, packages))


def _ways_to_main(worktree: Worktree, packages: dict[str, Path]) -> Iterator[str]:
    folder = worktree.folder
    if not (main := worktree.repo.main):
        return
    for path in worktree.repo.config.link:
        if (folder / path).is_symlink() and _workspace_packages(main, main / path):
            yield path
    if not files.is_within(folder, main):
        return
    yield from (name for name in packages if not (folder / MODULES / name).exists())
    # A tool from the main checkout's installation finds the packages that lie beside itself.
    has_own_tools = any((folder / MODULES / name).exists() for name in _INSTALLED)
    if not has_own_tools and (packages or _workspace_packages(main, main / MODULES / _HOISTED)):
        yield f"the tools in {main / MODULES}"


def _reachable(worktree: Worktree) -> dict[str, Path]:
    """The main checkout's own packages that Node finds from the worktree, by name."""
    main = worktree.repo.main
    if not main or not files.is_within(worktree.folder, main):
        return {}
    return _workspace_packages(main, main / MODULES)


def _link_to(folder: Path, name: str, path: Path) -> None:
    place = folder / MODULES / name
    is_free = not os.path.lexists(place) and not files.obstacle(folder, f"{MODULES}/{name}")
    if is_free and (folder / path).exists():
        place.parent.mkdir(parents=True, exist_ok=True)
        place.symlink_to(os.path.relpath(folder / path, place.parent))


@contextmanager
def _blocked(folder: Path, name: str) -> Iterator[None]:
    """Makes a package fail to load. Past a dead link, or nothing, Node would look further up."""
    place = folder / MODULES / name
    if place.exists() or files.obstacle(folder, f"{MODULES}/{name}"):
        yield
        return
    dead_link = os.readlink(place) if place.is_symlink() else None
    place.unlink(missing_ok=True)
    files.write_atomically(place / "package.json", f"{_BLOCK}\n")
    try:
        yield
    finally:
        # The test may have put a real package there, or a link to one.
        if files.read_line(place / "package.json") == _BLOCK:
            (place / "package.json").unlink()
        files.remove_if_empty(place)
        if dead_link and not os.path.lexists(place):
            place.symlink_to(dead_link)


def _is_deleted(worktree: Worktree, path: Path) -> bool:
    """Whether the main checkout tracks that absent folder, and no sparse checkout leaves it out."""
    is_tracked = bool(Git.at(worktree.repo.home).ids(f"HEAD:{path}"))
    listed = worktree.git.with_env(GIT_LITERAL_PATHSPECS="1")("ls-files", "-tz", "--", path)
    return is_tracked and not any(entry.startswith("S ") for entry in listed.fields)


def _workspace_packages(main: Path, modules: Path) -> dict[str, Path]:
    scopes = [name for name in files.names_in(modules) if name.startswith("@")]
    return dict(each for scope in ("", *scopes) for each in _links_into(main, modules, scope))


def _links_into(main: Path, modules: Path, subfolder: str) -> Iterator[tuple[str, Path]]:
    """The links in that part of a `node_modules` that lead to the main checkout's own files."""
    folder = modules / subfolder
    for name in files.names_in(folder):
        if (folder / name).is_symlink():
            target = Path(os.path.realpath(folder / name))
            if target.is_relative_to(main) and MODULES not in target.relative_to(main).parts:
                yield os.path.join(subfolder, name), target.relative_to(main)


def _is_ignored(worktree: Worktree) -> bool:
    if (worktree.folder / MODULES).is_symlink():
        return False
    return not worktree.git("check-ignore", "--quiet", f"{MODULES}/", ok=(0, 1)).status
