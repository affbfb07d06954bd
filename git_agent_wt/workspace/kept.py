"""The installations that are kept for reuse, and the copies of them that the pool holds ready.

Each has a folder, named after its recipe's key, with `kept.json`, the `original` and any spare
copies. A worktree only ever gets a copy, and an original or spare that has changed is not used.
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
_SPARE = "spare-"
_WAIT_SECONDS = 3600
_INSTALL_SCRIPT = re.compile(rb'"(pre|post)?install"\s*:')
_PACKAGE_FILE = re.compile(rf"(?:^|/){MODULES}/((?:@[^/]+/)?[^/]+)/(package\.json|binding\.gyp)$")
_AS_CLONES = "--reflink=auto" if sys.platform == "linux" else "-c"
_MOST_AT_ONCE = 4


class Unpacking(NamedTuple):
    """What is stored of an installation."""

    project: str
    places: list[str]
    """Its `node_modules` folders, relative to the checkout."""
    unbuilt: list[str]
    """The packages with install scripts, which have yet to run."""
    bytes: int
    seal: str


_SCHEMA = stored.Schema(Unpacking)


class Installation(NamedTuple):
    """A kept installation."""

    folder: Path
    about: Unpacking
    used: float

    @property
    def spares(self) -> list[Path]:
        return sorted(self.folder.glob(f"{_SPARE}*"))

    @property
    def bytes(self) -> int:
        """With its spares, and as if no file were a clone."""
        return self.about.bytes * (1 + len(self.spares))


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
        if fields := _FORMAT.read(path):
            about = Unpacking(**_SCHEMA.check(path, fields))
            if stored.are_inner_paths(*about.places) and stored.are_arguments(*about.unbuilt):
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
        _FORMAT.write(folder / _ABOUT, _SCHEMA.as_json(sealed))
    except BaseException:
        files.delete_tree(folder)
        raise


def provide(repo: Repo, installation: Installation, top: Path) -> bool:
    """Puts a spare or a copy in the checkout. If there is no sound one, leaves nothing there."""
    with suppress(OSError):
        os.utime(installation.folder / _ABOUT)
    if _move_spare(installation, top) or _copy_original(repo, installation, top):
        return True
    take_out(top, installation.about.places)
    return False


def take_out(top: Path, places: Sequence[str]) -> None:
    """Deletes the installation that was just put in that checkout."""
    for place in places:
        files.delete_tree(top / place)


def _move_spare(installation: Installation, top: Path) -> bool:
    for spare in installation.spares:
        claimed = spare.with_name(f"claimed-{files.token()}")
        with suppress(OSError):
            spare.rename(claimed)  # only one caller succeeds
            if spare.name == _spare_name(claimed):
                _move(claimed, top, installation.about.places)
                return True
    return False


def _move(source: Path, top: Path, places: Sequence[str]) -> None:
    try:
        for place in places:
            (source / place).rename(top / place)
    except OSError:
        take_out(top, places)
        raise


def _copy_original(repo: Repo, installation: Installation, top: Path) -> bool:
    """The seal is checked afterwards, and so also shows a deletion during the copy."""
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


def _spare_name(folder: Path) -> str:
    """A spare's name is its seal."""
    return _SPARE + provided.fingerprint(folder).rpartition(":")[2]


def stock(repo: Repo, size: int) -> None:
    """Gives each project's latest installation `size` spares, as far as there is room.

    The caller holds the pool's lock.
    """
    installations = load_all(repo)
    room = repo.config.deps_size - sum(each.about.bytes for each in installations)
    stocked: set[str] = set()
    for installation in installations:
        about = installation.about
        is_latest = about.project not in stocked
        stocked.add(about.project)
        wanted = min(size, max(room, 0) // max(about.bytes, 1)) if is_latest else 0
        room -= wanted * about.bytes
        _restock(repo, installation, wanted)


def _restock(repo: Repo, installation: Installation, wanted: int) -> None:
    for surplus in installation.spares[wanted:]:
        with suppress(FileNotFoundError):
            surplus.rename(surplus.with_name(f"unwanted-{files.token()}"))
    for leftover in installation.folder.glob("*-*"):
        if not leftover.name.startswith(_SPARE):
            _delete_leftover(leftover)
    for _ in range(len(installation.spares), wanted):
        copy = installation.folder / f"unfinished-{files.token()}"
        if not _copy_original(repo, installation, copy):
            files.delete_tree(copy)
            return
        copy.rename(copy.with_name(_spare_name(copy)))


def _delete_leftover(folder: Path) -> None:
    """One that was claimed a moment ago may still be on its way to a worktree."""
    is_moving = folder.name.startswith("claimed-") and time.time() - folder.stat().st_ctime < 60
    if not is_moving:
        files.delete_tree(folder)


def trim(repo: Repo, room: int | None = None) -> None:
    """Deletes the unfinished installations, the idle ones, and the oldest past the room."""
    room = repo.config.deps_size if room is None else room
    oldest = time.time() - repo.config.idle_days * DAY
    wanted = set()
    for installation in load_all(repo):
        if installation.used > oldest and installation.bytes < room:
            room -= installation.bytes
            wanted.add(installation.folder)
    for folder in repo.stocked("deps"):
        if folder not in wanted:
            _delete(repo, folder)
    files.remove_if_empty(repo.stock_folder("deps"))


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
