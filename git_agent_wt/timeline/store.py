"""One worktree's timeline on disk: its log, the bytes of its files, and packs of its commits.

None of it is in git's own object store or refs, so `git gc`, `log --all` and `push --mirror` do not
see it. It needs only the worktree's base to stay in the repository.
"""

from __future__ import annotations

import gzip
import hashlib
import io
import os
import re
import stat
import zlib
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import index, trees
from git_agent_wt.git.calls import Git, GitError, line_joined
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.system.locks import Lock
from git_agent_wt.timeline.log import FullSnapshot, Log

AS_IN_BASE = "="
"""In place of a hash: the bytes are those of the base's blob at that path, and are not stored."""
ONLY_MODE_CHANGED = "~"
"""`AS_IN_BASE` for a file whose mode is not the one that a checkout gives it."""
_BLOCK = 1 << 20


class Content(NamedTuple):
    """A file as a snapshot has it. Its fingerprint is "MODE:SHA-256", as in the journal."""

    mode: int
    digest: str

    @classmethod
    def parse(cls, fingerprint: str) -> Content:
        mode, _, digest = fingerprint.partition(":")
        return cls(int(mode, 8), digest)

    @property
    def is_stored(self) -> bool:
        """Whether the timeline stores the bytes. If not, the base has them."""
        return self.digest not in (AS_IN_BASE, ONLY_MODE_CHANGED)

    @property
    def fingerprint(self) -> str:
        return f"{self.mode:o}:{self.digest}"


class Timeline:
    """One worktree's snapshots. They lie under its id, and stay there while it is in the trash."""

    def __init__(self, repo: Repo, worktree_id: str) -> None:
        self.repo = repo
        self.id = worktree_id
        self.folder = repo.timelines / worktree_id
        self.log = Log(self.folder / "log")

    @classmethod
    def all(cls, repo: Repo) -> list[Timeline]:
        """Every timeline of the repository."""
        return [cls(repo, name) for name in files.names_in(repo.timelines)]

    def lock(self) -> Lock:
        """Lets one caller at a time change it, or read its files."""
        return self.repo.lock(self.repo.timeline_lock(self.id), "a timeline")

    def try_lock(self) -> Lock | None:
        """Takes the timeline's lock, or gives None at once if another caller has it."""
        return self.repo.try_lock(self.repo.timeline_lock(self.id))

    def make_folders(self) -> None:
        """Makes the timeline's folders. They are private, as the files in them may be."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        for name in ("files", "packs"):
            (self.folder / name).mkdir(exist_ok=True)

    def add_file(self, path: Path, mode: int, base_blob: str) -> Content:
        """Stores a file's or link's bytes, unless they are those of that blob."""
        with _opened(path, mode) as source:
            if base_blob and trees.is_blob(source, base_blob):
                return Content(mode, AS_IN_BASE)
            source.seek(0)
            partial = self.folder / "partial"
            hasher = hashlib.sha256()
            with gzip.open(partial, "wb", compresslevel=1) as packed:
                while block := source.read(_BLOCK):
                    hasher.update(block)
                    packed.write(block)
        self._keep(partial, self.folder / "files" / hasher.hexdigest())
        return Content(mode, hasher.hexdigest())

    def copy_out(self, digest: str, destination: Path) -> None:
        """Writes the stored bytes to a new file, and raises if they are not what was stored."""
        hasher = hashlib.sha256()
        with (
            suppress(FileNotFoundError, gzip.BadGzipFile, EOFError, zlib.error),
            destination.open("wb") as file,
            gzip.open(self.folder / "files" / digest) as packed,
        ):
            while block := packed.read(_BLOCK):
                hasher.update(block)
                file.write(block)
        # A power cut may leave an empty file, which gzip reads without complaint.
        if hasher.hexdigest() != digest:
            message = f"the timeline in {self.folder} has lost its copy of {destination.name}"
            raise AgentwtError("damaged", message, "try another snapshot, or other paths")

    def add_objects(self, git: Git, wanted: Collection[str], known: Iterable[str]) -> None:
        """Packs these commits and blobs, with all that they need and the known commits lack."""
        partial = self.folder / "partial"
        asked = line_joined([*wanted, *(f"^{commit}" for commit in git.ids(*known).values())])
        flags = ("--quiet", "--revs", "--stdout", "--missing=allow-promisor")
        with partial.open("wb") as file:
            git("pack-objects", *flags, input=asked, stdout=file)
        self._keep(partial, self.folder / "packs" / files.token())

    def bring_back_objects(self, snapshot: FullSnapshot, base: str) -> None:
        """Puts a snapshot's commits and staged blobs in the repository, if `git gc` has taken any."""
        git = self.repo.git
        wanted = line_joined(
            [snapshot.record.head, *staged_blobs(snapshot.state.staged.values()), f"^{base}"]
        )
        flags = ("--objects", "--quiet", "--stdin")
        if git("rev-list", *flags, input=wanted, ok=None).status:
            for name in files.names_in(self.folder / "packs"):
                git("unpack-objects", "-q", input=(self.folder / "packs" / name).read_bytes())

    def packed_objects(self) -> set[str]:
        """The ids of all that `bring_back_objects` could put in the repository."""
        packs = self.folder / "packs"
        with self.lock(), self.repo.git_with_scratch_objects() as git:
            names = files.names_in(packs)
            return {oid for name in names for oid, _ in _load_pack(git, packs / name)}

    def size(self) -> int:
        """The bytes that the timeline takes, as noted along the way."""
        try:
            return self._noted_size() + self.log.path.stat().st_size
        except FileNotFoundError:
            return self._noted_size()

    def keep_only(self, digests: Collection[str], objects: Collection[str]) -> None:
        """Deletes all other stored files, and all that these commits and blobs do not need."""
        for name in set(files.names_in(self.folder / "files")).difference(digests):
            (self.folder / "files" / name).unlink()
        with suppress(GitError):  # packs that git cannot read stay as they are
            self._repack(objects)
        self._note_size(
            files.disk_usage(self.folder / "files") + files.disk_usage(self.folder / "packs")
        )

    def delete(self) -> None:
        """Deletes the timeline for good. The log goes first, so that half of one is never offered."""
        if self.folder.exists():
            with self.lock():
                self.log.path.unlink(missing_ok=True)
                files.delete_tree(self.folder)

    def _repack(self, wanted: Collection[str]) -> None:
        """Replaces the packs by one, which is named after what it is for."""
        packs = self.folder / "packs"
        old = files.names_in(packs)
        new = hashlib.sha256(line_joined(sorted(wanted))).hexdigest()
        if set(old) <= {new}:
            return
        partial = self.folder / "partial"
        with self.repo.git_with_scratch_objects() as git, partial.open("wb") as file:
            packed = {oid: kind for name in old for oid, kind in _load_pack(git, packs / name)}
            needed = line_joined(_needed_for(git, wanted, packed))
            git("pack-objects", "--quiet", "--stdout", input=needed, stdout=file)
            os.fsync(file.fileno())
        partial.replace(packs / new)
        for name in set(old) - {new}:
            (packs / name).unlink()

    def note_failure(self, reason: str | None) -> None:
        """Keeps why the latest snapshot failed, or that it did not."""
        with suppress(OSError):  # a full disk may be that reason
            if reason:
                self.make_folders()
                files.write_atomically(self.folder / "failure", f"{reason}\n")
            else:
                (self.folder / "failure").unlink(missing_ok=True)

    def failure(self) -> str | None:
        """Why the latest snapshot failed, if it did."""
        return files.read_line(self.folder / "failure")

    def _keep(self, partial: Path, place: Path) -> None:
        if not place.exists():
            self._note_size(self._noted_size() + partial.stat().st_size)
        partial.replace(place)

    def _noted_size(self) -> int:
        noted = files.read_line(self.folder / "size") or ""
        return int(noted) if noted.isdecimal() else 0

    def _note_size(self, size: int) -> None:
        files.write_atomically(self.folder / "size", f"{size}\n")


def staged_blobs(paths_entries: Iterable[list[str]]) -> set[str]:
    """The blobs of some index entries, which leaves out submodules and `git add -N`."""
    parsed = (index.parse(entry) for entries in paths_entries for entry in entries)
    return {each.oid for each in parsed if each.mode != trees.GITLINK and each.flag != "N"}


def _load_pack(git: Git, pack: Path) -> list[tuple[str, str]]:
    """Gives a pack to a git with scratch objects. Returns the id and type of each object in it."""
    _, name = git("index-pack", "--stdin", input=pack.read_bytes()).text.split()
    pack_index = Path(git.env["GIT_OBJECT_DIRECTORY"], "pack", f"pack-{name}.idx")
    return re.findall(
        r"^([0-9a-f]{40,}) (\w+)", git("verify-pack", "-v", pack_index).text, re.MULTILINE
    )


def _needed_for(git: Git, wanted: Collection[str], packed: Mapping[str, str]) -> list[str]:
    """The packed objects that the wanted ones reach. What was never packed is the base's."""
    commits = [oid for oid, kind in packed.items() if kind == "commit"]
    parents = git("rev-list", "--no-walk", "--parents", "--stdin", input=line_joined(commits))
    outside = set(parents.text.split()).difference(packed)
    asked = [*(oid for oid in wanted if oid in packed), *(f"^{oid}" for oid in outside)]
    flags = ("--objects", "--no-object-names", "--missing=allow-any", "--stdin")
    reached = git("rev-list", *flags, input=line_joined(asked)).lines
    return [oid for oid in dict.fromkeys([*reached, *wanted]) if oid in packed]


def _opened(path: Path, mode: int) -> IO[bytes]:
    if stat.S_ISLNK(mode):
        return io.BytesIO(os.fsencode(os.readlink(path)))
    # It may have become a pipe or a link since it was looked at.
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb")
