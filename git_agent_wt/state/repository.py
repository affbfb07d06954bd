"""The repository, and where everything of ours lives in it."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import discovery, names, reader
from git_agent_wt.git.calls import Git
from git_agent_wt.git.config import Config, is_repeatable
from git_agent_wt.state.database import Database
from git_agent_wt.system import files, locks
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.wording import Hint

DEFAULT_ROOT = ".agentwt"
REMOTE_HEAD = "refs/remotes/origin/HEAD"
MAIN_LINES = ("HEAD", REMOTE_HEAD)
"""Where work may have landed, beside its target: the main checkout's branch, and the remote's."""


class FinishedRemoval(NamedTuple):
    """An interrupted removal that recovery has completed."""

    folder: Path
    branch: str
    trash_id: str


class Repo:
    """A repository as one caller sees it, at one moment."""

    def __init__(self, place: Path | None, reporter: Reporter, from_files: bool = False) -> None:
        """Finds the repository at `place`, or else as git would: by the directory, GIT_DIR and GIT_WORK_TREE.

        With `from_files`, git is not started until something is needed that only it can say.
        """
        self.reporter = reporter
        self.cwd = discovery.start_folder(place)
        self._config: Config | None = None
        plain = discovery.by_files(self.cwd)
        if plain and not from_files:
            self._config = discovery.config_if_plain(plain)
            plain = plain if self._config else None
        if plain:
            layout = plain
        else:
            inherited = {} if place else discovery.inherited_location()
            layout, self._config = discovery.by_git(self.cwd, inherited)
        self.common = layout.common
        """The git dir that all checkouts share."""
        self.state = self.common / "agentwt"
        """The folder for our own files."""
        self.database = Database(self.state)
        self.timelines = self.state / "timelines"
        self.caller = layout.checkout
        """The checkout that the caller is in."""
        self.caller_git_dir = layout.git_dir
        self.main = self.common.parent if plain else self._main_checkout()
        """The main checkout, unless the repository is bare."""
        self.home = self.main or self._bare_home()
        """The folder that the root and stored paths are relative to."""
        self.git = Git.at(self.home, self.common, self.main)
        self.background_tasks: set[str] = set()
        """What this caller leaves for a background process."""
        self.finished_removals: dict[str, FinishedRemoval] = {}
        """The interrupted removals that this caller finished, by name."""

    @property
    def config(self) -> Config:
        """Git's settings, as they were when they were first needed."""
        if not self._config:
            self._config = Config(self.caller_git("config", "--list", "-z").fields)
        return self._config

    def config_of(self, git: Git) -> Config:
        """The settings as that git sees them, which may differ from one checkout to the next."""
        if git.git_dir == self.caller_git_dir:
            return self.config
        return Config(git("config", "--list", "-z").fields)

    @cached_property
    def git_version(self) -> tuple[int, int]:
        return discovery.supported_version(self.git("version").text)

    @property
    def head(self) -> str | None:
        """The caller's commit, if there is one yet."""
        return self._position[0] if self._position else None

    @property
    def branch(self) -> str | None:
        """The caller's branch, if it is on one that has a commit."""
        ref = self._position[1] if self._position else ""
        return ref.removeprefix("refs/heads/") if ref.startswith("refs/heads/") else None

    @cached_property
    def _position(self) -> list[str]:
        git = Git.at(self.home, self.caller_git_dir, self.home)
        found = git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD", "--", ok=None)
        return [] if found.status else found.lines

    def _main_checkout(self) -> Path | None:
        if self.caller and self.caller_git_dir == self.common and self.common.name != ".git":
            return self.caller
        if declared := self.config.get("core.worktree"):
            return Path(os.path.realpath(self.common / declared))
        if self.common.name == ".git" and (
            not self.config.is_on("core.bare") or (self.common / "index").exists()
        ):
            return self.common.parent
        # After `--separate-git-dir`, git itself does not know where the main checkout is.
        noted = files.read_line(self.state / "main-checkout")
        return Path(noted) if noted and files.linked_git_dir(Path(noted)) == self.common else None

    def _bare_home(self) -> Path:
        beside = (
            self.common.name == ".git" or files.linked_git_dir(self.common.parent) == self.common
        )
        return self.common.parent if beside else self.common

    @cached_property
    def root(self) -> Path:
        """The folder that holds the worktrees."""
        declared = os.path.expanduser(self.config.root or DEFAULT_ROOT)
        declared = declared.replace("{repo}", self.home.name.removesuffix(".git"))
        root = Path(os.path.realpath(self.home / declared))
        is_gits = root in (self.main, self.common, self.common / "worktrees")
        is_taken = is_gits or files.is_within(root, self.state)
        if is_taken or any(place.is_file() for place in (root, *root.parents)):
            message = f"agentwt.root is {root}, but must be a folder of its own"
            raise AgentwtError("bad-config", message)
        return root

    def stock_folder(self, kind: str) -> Path:
        """Where things of that kind wait to be renamed into worktrees: on the root's file system."""
        import hashlib

        nearest = next(folder for folder in (self.root, *self.root.parents) if folder.exists())
        if nearest.stat().st_dev == self.common.stat().st_dev:
            return self.state / kind
        return self.root / f".{kind}-{hashlib.sha256(os.fsencode(self.common)).hexdigest()[:8]}"

    def stocked(self, kind: str) -> list[Path]:
        """All that is in that folder, or was put in the git dir before the root moved away."""
        folders = {self.stock_folder(kind), self.state / kind}
        return [folder / name for folder in folders for name in files.names_in(folder)]

    def store_setting(self, key: str, values: Sequence[str], file: Path | None = None) -> None:
        """Gives a setting these values and no others, in the repository's config or in a file."""
        writing = ("config", "--file", file or self.common / "config")
        if not file and is_repeatable(key) and self._is_set_elsewhere(key):
            values = ["", *values]  # the empty value clears those of the other files
        self.git(*writing, "--replace-all", "--", key, values[0])
        for value in values[1:]:
            self.git(*writing, "--add", "--", key, value)

    def _is_set_elsewhere(self, key: str) -> bool:
        own = self.git("config", "--local", "--no-includes", "-z", "--get-all", key, ok=(0, 1))
        return len(self.config.values.get(key.lower(), ())) > len(own.fields)

    @cached_property
    def default_branch(self) -> str | None:
        """The local branch that the remote's HEAD names; else a usual name; else the main one's."""
        wanted = [self.config.get("init.defaultBranch") or "main", "main", "master"]
        patterns = [f"refs/heads/{branch}" for branch in wanted]
        remote = self.git("symbolic-ref", "--quiet", REMOTE_HEAD, ok=None).text
        if remote:
            patterns.insert(0, remote.replace("refs/remotes/origin/", "refs/heads/", 1))
        for ref in self.git.ids(*patterns):
            return ref.removeprefix("refs/heads/")
        head = self.git("symbolic-ref", "--quiet", "HEAD", ok=None).text
        return head.removeprefix("refs/heads/") or None

    @property
    def source(self) -> Path | None:
        """The checkout whose ignored files new worktrees get."""
        return self.main or self.caller

    @property
    def subfolder(self) -> str:
        """Where the caller stands in its checkout."""
        if self.caller and files.is_within(self.cwd, self.caller):
            return str(self.cwd.relative_to(self.caller))
        return "."

    def counterpart_in(self, top: Path) -> Path:
        """The caller's subfolder in another checkout, or the nearest folder above it there."""
        place = top / self.subfolder
        return next(each for each in (place, *place.parents) if each == top or each.is_dir())

    @property
    def caller_git(self) -> Git:
        """Git in the caller's checkout, with its HEAD and index."""
        return Git.at(self.caller or self.home, self.caller_git_dir, self.caller)

    @contextmanager
    def git_with_scratch_objects(self) -> Iterator[Git]:
        """Git that reads the repository's objects, and writes new ones to a temporary folder."""
        with files.scratch_folder() as scratch:
            (scratch / "info").mkdir()
            (scratch / "info" / "alternates").write_bytes(os.fsencode(f"{self.common}/objects\n"))
            try:
                yield self.git.with_env(GIT_OBJECT_DIRECTORY=str(scratch))
            finally:
                reader.forget(scratch)

    @contextmanager
    def only_looking(self) -> Iterator[Repo]:
        """A copy whose `git` has scratch objects, so that a private file leaves no blob behind."""
        import copy

        view = copy.copy(self)
        with self.git_with_scratch_objects() as view.git:
            yield view

    @property
    def hooks(self) -> Path:
        """The main checkout's hook folder."""
        if declared := self.config.get("core.hooksPath"):
            return (self.main or self.common) / os.path.expanduser(declared)
        return self.common / "hooks"

    @property
    def reftable(self) -> bool:
        """Whether refs are stored in a reftable, and so cannot be read as files."""
        return (self.common / "reftable").is_dir()

    @staticmethod
    def timeline_lock(worktree_id: str) -> str:
        """The name of the lock of that worktree's timeline."""
        return f"timeline-{worktree_id}"

    def lock_path(self, name: str) -> Path:
        """The file of the lock with that name."""
        return self.state / locks.FOLDER / name

    def try_lock(self, name: str, timeout: float = 0, what: str = "") -> locks.Lock | None:
        """Takes a lock, or gives None. A long wait is announced if `what` says what for."""

        def announce() -> None:
            self.reporter.tell("note", f"waiting for another command that is using {what}")

        try:
            return locks.acquire(self.lock_path(name), timeout, announce if what else None)
        except OSError as error:
            if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
                raise self._read_only() from None
            raise

    def lock(self, name: str, what: str, at_least: float = 0) -> locks.Lock:
        """Takes a lock, or raises after `agentwt.lockTimeout` or `at_least` seconds.

        The longer of the two counts. `what` tells the user what the lock covers.
        """
        timeout = max(self.config.lock_timeout, at_least)
        if lock := self.try_lock(name, timeout, what):
            return lock
        raise AgentwtError(
            "lock-timeout",
            f"another command is still using {what} after {timeout:g} seconds",
            "try again, or wait longer: git config agentwt.lockTimeout 10m",
        )

    def lease(self, holder: str) -> locks.Lock:
        """Takes a new lease: a lock that only shows that a run, session or operation is alive."""
        return self.lock(f"lease-{holder}", "a new lease")

    def try_lease(self, holder: str, timeout: float = 0) -> locks.Lock | None:
        """Takes that lease if it is free, as when its holder was killed."""
        return self.try_lock(f"lease-{holder}", timeout)

    def inherited_lease(self, holder: str, descriptor: int) -> locks.Lock:
        """The lease that the parent of this process has handed to it."""
        return locks.Lock(self.lock_path(f"lease-{holder}"), descriptor)

    def is_leased(self, holder: str) -> bool:
        """Whether the holder of that lease is alive."""
        return locks.is_held(self.lock_path(f"lease-{holder}"))

    def lock_name(self, name: str) -> locks.Lock:
        """Keeps other commands from making, changing or removing the worktree of that name."""
        return self.lock(_name_lock(name), f"worktree '{name}'")

    def try_lock_name(self, name: str) -> locks.Lock | None:
        """Takes a worktree's name lock, or gives None at once if another command has it."""
        return self.try_lock(_name_lock(name))

    def is_name_locked(self, name: str) -> bool:
        """Whether a command holds that name now."""
        return locks.is_held(self.lock_path(_name_lock(name)))

    def lock_registry(self) -> locks.Lock:
        """Locks git's list of worktrees, and the making and deleting of branches.

        Every command needs it, so nothing slow may be done under it.
        """
        return self.lock("repository", "the repository")

    def is_writable(self) -> bool:
        """Whether we may write to the repository."""
        return os.access(self.state if self.state.exists() else self.common, os.W_OK)

    def require_writable(self) -> None:
        """Raises if we may not write to the repository, as in a sandbox."""
        if not self.is_writable():
            raise self._read_only()

    def _read_only(self) -> AgentwtError:
        return AgentwtError(
            "read-only",
            f"this command must write to {self.common} and {self.root}, and is not allowed to",
            "in a sandbox, make both folders writable; list, status and path work without",
        )

    @property
    def landing_verb(self) -> str:
        """The command that hints and the dashboard offer for landing a worktree."""
        return "land" if self.config.test.strip() else "merge"

    def suggest_once(self, topic: str, text: str | Hint) -> None:
        """Makes a suggestion, unless one on that topic was ever made in this repository."""
        marker = self.state / "hinted" / topic
        if not marker.exists():
            files.write_atomically(marker, "")
            self.reporter.tell("note", text)


def _name_lock(name: str) -> str:
    return f"name-{names.key(name)}"


# Git settings that spread a checkout over several processes.


def in_parallel(repo: Repo, git: Git) -> Git:
    """Even on two cores, eight workers are as quick as two, and each maps less of the pack."""
    if repo.config.get("checkout.workers"):
        return git
    return git.with_config(
        f"checkout.workers={max(os.cpu_count() or 0, 8)}", "checkout.thresholdForParallelism=500"
    )
