"""The installations of dependencies that are kept for reuse.

Each has a folder, named after its recipe's key, with `kept.json` and the `original`. A worktree
only ever gets a copy, and an original that has changed is not used.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import DAY
from git_agent_wt.state import provided
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files, stored
from git_agent_wt.system.locks import SPAWNING, Lock
from git_agent_wt.workspace.ecosystems import MODULES

_FORMAT = stored.Format(version=1)
_ABOUT = "kept.json"
_ORIGINAL = "original"
_WAIT_SECONDS = 3600
_INSTALL_SCRIPT = re.compile(rb'"(pre|post)?install"\s*:')
_PACKAGE_FILE = re.compile(rf"(?:^|/){MODULES}/((?:@[^/]+/)?[^/]+)/(package\.json|binding\.gyp)$")
_AS_CLONES = "--reflink=auto" if sys.platform == "linux" else "-c"
_MOST_AT_ONCE = 4


class Unpacking(stored.Value, frozen=True):
    """What is stored of an installation."""

    project: str
    places: list[str]
    """The installation's `node_modules` folders, relative to the checkout."""
    unbuilt: list[str]
    """The packages with install scripts, which have yet to run."""
    bytes: int
    seal: str


class Installation(NamedTuple):
    """A kept installation."""

    folder: Path
    about: Unpacking
    used: float


def lock(repo: Repo, key: str) -> Lock:
    """Lets one caller at a time make or delete that installation."""
    return repo.lock(f"deps-{key}", "these dependencies", _WAIT_SECONDS)


def load(repo: Repo, key: str) -> Installation | None:
    """The installation with that key, if it is complete."""
    return _read(repo.stock_folder("deps") / key)


def load_all(repo: Repo) -> list[Installation]:
    """The complete installations, the latest used first."""
    found = filter(None, map(_read, repo.stocked("deps")))
    return sorted(found, key=lambda each: each.used, reverse=True)


def _read(folder: Path) -> Installation | None:
    path = folder / _ABOUT
    with suppress(AgentwtError, OSError):
        about = _FORMAT.load(path, Unpacking)
        if about and stored.are_inner_paths(*about.places) and stored.are_arguments(*about.unbuilt):
            return Installation(folder, about, path.stat().st_mtime)
    return None


def survey(project: str, top: Path, places: Sequence[str]) -> Unpacking:
    """Describes what an installer has just unpacked in that checkout. It has no seal yet."""
    present = [place for place in places if files.is_folder(top / place)]
    unbuilt = set()
    for place in present:
        for path in files.leaves(top, place):
            match = _PACKAGE_FILE.search(path)
            if match and (
                path.endswith(".gyp") or _INSTALL_SCRIPT.search((top / path).read_bytes())
            ):
                unbuilt.add(match[1])
    size = sum(files.disk_usage(top / place) for place in present)
    return Unpacking(project, present, sorted(unbuilt), size, seal="")


def add(repo: Repo, key: str, about: Unpacking, top: Path) -> None:
    """Keeps a copy of what `survey` has described. The caller holds the key's lock."""
    folder = repo.stock_folder("deps") / key
    files.delete_tree(folder)
    try:
        _copy(top, folder / _ORIGINAL, about.places)
        sealed = about._replace(seal=provided.fingerprint(folder / _ORIGINAL))
        _FORMAT.save(folder / _ABOUT, sealed)
    except BaseException:
        files.delete_tree(folder)
        raise


def provide(repo: Repo, installation: Installation, top: Path) -> bool:
    """Puts a copy in the checkout. If the original is not sound, leaves nothing there."""
    with suppress(OSError):
        os.utime(installation.folder / _ABOUT)
    if _copy_original(repo, installation, top):
        return True
    take_out(top, installation.about.places)
    return False


def take_out(top: Path, places: Sequence[str]) -> None:
    """Deletes the installation that was just put in that checkout."""
    for place in places:
        files.delete_tree(top / place)


def _copy_original(repo: Repo, installation: Installation, top: Path) -> bool:
    """Copies a kept installation. The seal is checked afterwards, and so also shows a deletion during the copy."""
    original = installation.folder / _ORIGINAL
    try:
        with repo.reporter.progress("copying the dependencies"):
            _copy(original, top, installation.about.places)
    except OSError:
        return False
    if provided.fingerprint(original) == installation.about.seal:
        return True
    (installation.folder / _ABOUT).unlink(missing_ok=True)
    return False


def _copy(source: Path, destination: Path, places: Sequence[str]) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for place in places:
        _copy_folder(source / place, destination / place)


def trim(repo: Repo, room: int | None = None) -> None:
    """Deletes the unfinished installations, the idle ones, and the oldest past the room."""
    room = repo.config.deps_size if room is None else room
    oldest = time.time() - repo.config.idle_days * DAY
    wanted = set()
    for installation in load_all(repo):
        if installation.used > oldest and installation.about.bytes < room:
            room -= installation.about.bytes
            wanted.add(installation.folder)
            _delete_strays(installation.folder)
    for folder in repo.stocked("deps"):
        if folder not in wanted:
            _delete(repo, folder)
    files.remove_if_empty(repo.stock_folder("deps"))


def _delete_strays(folder: Path) -> None:
    """Deletes all that is no part of the installation, such as the spare copies of release 1.2."""
    for name in files.names_in(folder):
        if name not in (_ABOUT, _ORIGINAL):
            files.delete_tree(folder / name)


def _delete(repo: Repo, folder: Path) -> None:
    if held := repo.try_lock(f"deps-{folder.name}"):
        with held:
            (folder / _ABOUT).unlink(missing_ok=True)
            files.delete_tree(folder)


def _copy_folder(source: Path, destination: Path) -> None:
    """Makes the destination, with the source's files, modes and links. Raises OSError if it cannot.

    For many small files, several `cp` at once take a fifth of Python's time.
    """
    names = [f"./{name}" for name in os.listdir(source)]
    destination.mkdir(parents=True)
    count = min(os.cpu_count() or 1, _MOST_AT_ONCE, len(names))
    with ExitStack() as running:
        copiers = []
        for first in range(count):
            command = ["cp", "-pPR", _AS_CLONES, *names[first::count], str(destination)]
            with SPAWNING:
                copier = subprocess.Popen(command, cwd=source, stderr=subprocess.DEVNULL)
            copiers.append(running.enter_context(copier))
            running.callback(copier.kill)  # if we are interrupted
        statuses = [copier.wait() for copier in copiers]
    if any(statuses):
        raise OSError(f"{source} could not be copied")
