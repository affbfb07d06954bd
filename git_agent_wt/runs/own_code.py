"""Makes a test load the worktree's code and not the main checkout's, or warns that it may not.

Python is redirected here, where an editable install leads to the main checkout. For JavaScript,
see `workspace/packages.py`, and for compiled code, `runs/build_folders.py`.
"""

from __future__ import annotations

import ast
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.runs import build_folders
from git_agent_wt.state import admins
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.wording import Hint, some
from git_agent_wt.workspace import installed, packages

_PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_USUAL_VIRTUALENVS = (".venv", "venv", "env")
_PRINT_SITES = "import site; print(*site.getsitepackages(), site.getusersitepackages(), sep='\\n')"


@contextmanager
def ensured(worktree: Worktree) -> Iterator[dict[str, str]]:
    """Surrounds a test, and yields the variables that it must be given."""
    _warn_of_what_is_not_its_own(worktree)
    python = _redirection(worktree)
    with packages.kept_apart(worktree) as javascript:
        if ways_to_main := [*javascript, *python.ways_to_main]:
            risk = f"the test in '{worktree.name}' may load the main checkout's code"
            why = f"{risk}, through {some(ways_to_main)}; give each worktree its own dependencies"
            worktree.repo.reporter.tell("warning", Hint(why, "init"))
        yield python.variables | build_folders.variables(worktree)


def _warn_of_what_is_not_its_own(worktree: Worktree) -> None:
    tell = worktree.repo.reporter.tell
    test = f"the test in '{worktree.name}'"
    for doubt in installed.doubts(worktree):
        tell("warning", f"{test} may use the wrong dependencies: {doubt}")
    if shared := build_folders.linked(worktree):
        tell("warning", f"{test} may run another checkout's build: agentwt.link has {some(shared)}")


class _Redirection(NamedTuple):
    """How a command's imports are kept in the worktree."""

    variables: dict[str, str]
    ways_to_main: list[str]
    """The installs that may import from the main checkout even so."""


def _redirection(worktree: Worktree) -> _Redirection:
    """Puts the worktree's counterpart of each such folder on PYTHONPATH, which outranks them."""
    inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    folders = [place for place in inherited if _path_in_main(worktree, place)]
    ways_to_main: list[str] = []
    for site in _site_folders(worktree):
        leading_to_main = [
            place for place in _import_folders(site) if _path_in_main(worktree, place)
        ]
        folders += leading_to_main
        ways_to_main += _unexplained(worktree, site, leading_to_main)
    if not folders:
        return _Redirection({}, ways_to_main)
    own = [worktree.folder / str(_path_in_main(worktree, place)) for place in folders]
    ways_to_main += [
        place for place, ours in zip(folders, own, strict=True) if _has_more(place, ours)
    ]
    others = [place for place in inherited if place and place not in folders]
    search_path = os.pathsep.join(dict.fromkeys([*map(str, own), *others]))
    return _Redirection({"PYTHONPATH": search_path}, ways_to_main)


def _path_in_main(worktree: Worktree, place: str) -> str | None:
    """That folder's path within the main checkout, if it is part of its sources."""
    main = worktree.repo.main
    if not main or not os.path.isabs(place) or "site-packages" in place:
        return None
    real = os.path.realpath(place)
    if not files.is_within(real, main):
        return None
    linked = filter(None, map(admins.registered_folder, admins.listed(worktree.repo)))
    if any(files.is_within(real, folder) for folder in linked):
        return None
    return os.path.relpath(real, main)


def _site_folders(worktree: Worktree) -> set[Path]:
    """The `site-packages` of each Python that a test is likely to start."""
    main = worktree.repo.main
    patterns = [f":(glob)**/{name}" for name in _PROJECT_FILES]
    if not main or not (listed := worktree.git("ls-files", "-z", "--", *patterns).fields):
        return set()
    projects = {os.path.dirname(path) for path in listed}
    homes = {
        (top / project / name).resolve()
        for top in (main, worktree.folder)
        for project in projects
        for name in _USUAL_VIRTUALENVS
        # The main checkout's is not used where the worktree has its own.
        if top != main or not files.is_folder(worktree.folder / project / name)
    }
    if active := os.environ.get("VIRTUAL_ENV"):
        homes.add(Path(active))
    sites = {site for home in homes for site in home.glob("lib/python*/site-packages")}
    return sites | set(_sites_of_default_python())


def _sites_of_default_python() -> list[Path]:
    if not (python := shutil.which("python3")):
        return []
    with SPAWNING:
        asked = subprocess.run([python, "-I", "-c", _PRINT_SITES], capture_output=True, input=b"")
    return [Path(line) for line in os.fsdecode(asked.stdout).splitlines()]


def _import_folders(site: Path) -> Iterator[str]:
    """The folders that `.pth` files add, and those that setuptools' import hooks map packages to."""
    for path in site.glob("*.pth"):
        yield from (files.read_line(path) or "").splitlines()
    for path in site.glob("__editable__*finder.py"):
        if mapping := re.search(r"(?m)^MAPPING\b.*?= (\{.*\})$", files.read_line(path) or ""):
            for name, place in ast.literal_eval(mapping[1]).items():
                yield str(Path(place).parents[name.count(".")])


def _unexplained(worktree: Worktree, site: Path, folders: list[str]) -> Iterator[str]:
    """The editable installs of the main checkout that lead there in some other way."""
    from urllib.parse import unquote

    for path in site.glob("*.dist-info/direct_url.json"):
        match = re.search(r'"file://([^"]*)"', files.read_line(path) or "")
        project = unquote(match[1]) if match else ""
        is_redirected = any(files.is_within(folder, project) for folder in folders)
        if _path_in_main(worktree, project) and not is_redirected:
            yield str(path.parent)


def _has_more(theirs: str, ours: Path) -> bool:
    """Whether the main checkout's folder has a module that the worktree's lacks."""
    return any(
        name.endswith(".py") or os.path.exists(f"{theirs}/{name}/__init__.py")
        for name in set(files.names_in(Path(theirs))) - set(files.names_in(ours))
    )
