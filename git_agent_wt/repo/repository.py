"""Finds the repository, and says where everything of ours lives in it."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, locks, names
from git_agent_wt.repo.config import Config
from git_agent_wt.repo.git import Git, Result
from git_agent_wt.repo.reporter import Reporter

_OLDEST_GIT = (2, 38)
_LOCATE = (
    *("rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"),
    *("--is-inside-work-tree", "--show-cdup", "HEAD", "--symbolic-full-name", "HEAD", "--"),
)


def linked_git_dir(folder: Path) -> Path | None:
    """Where a folder's `.git` file points."""
    line = files.read_line(folder / ".git") or ""
    if not line.startswith("gitdir: ") or "\0" in line:
        return None
    return Path(os.path.realpath(folder / line.removeprefix("gitdir: ")))


class FinishedRemoval(NamedTuple):
    """An interrupted removal that recovery has completed."""

    folder: Path
    branch: str
    trash_id: str


class Repo:
    """A repository as one caller sees it, at one moment."""

    def __init__(self, place: Path | None, reporter: Reporter) -> None:
        """With no place, it is found as git would: from the directory, GIT_DIR and GIT_WORK_TREE."""
        self.reporter = reporter
        self.cwd = _existing_folder(place)
        inherited = (
            {}
            if place
            else {k: os.environ[k] for k in ("GIT_DIR", "GIT_WORK_TREE") if k in os.environ}
        )
        start, located, self.config, self.git_version = _discover(self.cwd, inherited)
        git_dir, common, inside, *rest = located.lines
        self.common = Path(os.path.realpath(common))
        self.state = self.common / "agentwt"
        self.caller_git_dir = Path(os.path.realpath(git_dir))
        self.caller: Path | None = None
        """The checkout that the caller is in."""
        if inside == "true":
            self.caller = Path(os.path.normpath(start / rest.pop(0)))
        elif rest and os.path.isabs(rest[0]):
            self.caller = Path(rest.pop(0))
        self.head = rest[0] if located.status == 0 else None
        on_branch = self.head and rest[1].startswith("refs/heads/")
        self.branch = rest[1].removeprefix("refs/heads/") if on_branch else None
        self.main = self._main_checkout()
        self.home = self.main or self._bare_home()
        self.git = Git.at(self.home, self.common, self.main)
        self.chores: set[str] = set()
        """What this caller leaves for a background process."""
        self.finished_removals: dict[str, FinishedRemoval] = {}
        """The interrupted removals that this caller finished, by name."""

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
        return Path(noted) if noted and linked_git_dir(Path(noted)) == self.common else None

    def _bare_home(self) -> Path:
        beside = self.common.name == ".git" or linked_git_dir(self.common.parent) == self.common
        return self.common.parent if beside else self.common

    @cached_property
    def root(self) -> Path:
        """The folder that holds the worktrees."""
        root = Path(
            os.path.realpath(self.home / os.path.expanduser(self.config.root or ".agentwt"))
        )
        is_taken = root in (self.main, self.common, self.common / "worktrees") or files.is_within(
            root, self.state
        )
        if is_taken or any(place.is_file() for place in (root, *root.parents)):
            raise AgentwtError(
                "bad-config", f"agentwt.root is {root}, but must be a folder of its own"
            )
        return root

    @property
    def source(self) -> Path | None:
        """The checkout whose ignored files new worktrees get."""
        return self.main or self.caller

    @property
    def caller_git(self) -> Git:
        return Git.at(self.caller or self.home, self.caller_git_dir, self.caller)

    @contextmanager
    def git_with_scratch_objects(self) -> Iterator[Git]:
        """Git that reads the repository's objects, and writes new ones to a temporary folder."""
        with files.scratch_folder() as scratch:
            (scratch / "info").mkdir()
            (scratch / "info" / "alternates").write_bytes(os.fsencode(f"{self.common}/objects\n"))
            yield self.git.with_env(GIT_OBJECT_DIRECTORY=str(scratch))

    @property
    def hooks(self) -> Path:
        """The main checkout's hook folder."""
        declared = self.config.get("core.hooksPath")
        return (
            (self.main or self.common) / os.path.expanduser(declared)
            if declared
            else self.common / "hooks"
        )

    @property
    def reftable(self) -> bool:
        return (self.config.get("extensions.refStorage") or "").startswith("reftable")

    def lock_path(self, name: str) -> Path:
        return self.state / "locks" / name

    def try_lock(self, name: str, timeout: float = 0, what: str = "") -> locks.Lock | None:
        def announce() -> None:
            self.reporter.tell("note", f"waiting for another command that is using {what}")

        try:
            return locks.acquire(self.lock_path(name), timeout, announce if what else None)
        except OSError as error:
            if error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
                raise self._read_only() from None
            raise

    def lock(self, name: str, what: str, at_least: float = 0) -> locks.Lock:
        timeout = max(self.config.lock_timeout, at_least)
        if lock := self.try_lock(name, timeout, what):
            return lock
        raise AgentwtError(
            "lock-timeout",
            f"another command is still using {what} after {timeout:g} seconds",
            "try again, or wait longer: git config agentwt.lockTimeout 10m",
        )

    def lock_name(self, name: str) -> locks.Lock:
        """Keeps other commands from making, changing or removing the worktree of that name."""
        return self.lock(_name_lock(name), f"worktree '{name}'")

    def try_lock_name(self, name: str) -> locks.Lock | None:
        """Like `lock_name`, but gives None at once if another command has it."""
        return self.try_lock(_name_lock(name))

    def is_name_locked(self, name: str) -> bool:
        """Whether a command holds that name now."""
        return locks.is_held(self.lock_path(_name_lock(name)))

    def lock_registry(self) -> locks.Lock:
        """Covers git's list of worktrees and the making and deleting of branches, and nothing slow."""
        return self.lock("repository", "the repository")

    def require_writable(self) -> None:
        if not os.access(self.state if self.state.exists() else self.common, os.W_OK):
            raise self._read_only()

    def _read_only(self) -> AgentwtError:
        return AgentwtError(
            "read-only",
            f"this command must write to {self.common} and {self.root}, and is not allowed to",
            "in a sandbox, make both folders writable; list, status and path work without",
        )

    def hint_once(self, topic: str, text: str) -> None:
        marker = self.state / "hinted" / topic
        if not marker.exists():
            files.write_atomically(marker, "")
            self.reporter.tell("hint", text)


def _name_lock(name: str) -> str:
    return f"name-{names.key(name)}"


def _existing_folder(place: Path | None) -> Path:
    try:
        folder = Path(os.path.realpath(place or os.getcwd()))
    except FileNotFoundError:
        raise AgentwtError("not-a-repository", "the current directory no longer exists") from None
    if not folder.is_dir():
        raise AgentwtError("not-a-repository", f"no such folder: {place}")
    return folder


def _discover(
    start: Path, inherited: dict[str, str]
) -> tuple[Path, Result, Config, tuple[int, int]]:
    git = Git.at(start).with_env(**inherited)
    locating = git.start(*_LOCATE, ok=None)
    listing, asking = git.start("config", "--list", "-z", ok=None), git.start("version", ok=None)
    located, listed, said = locating.wait(), listing.wait(), asking.wait()
    match = re.search(r"(\d+)\.(\d+)", said.text)
    version = (int(match[1]), int(match[2])) if match else _OLDEST_GIT
    if version < _OLDEST_GIT:
        raise AgentwtError("unsupported", f"git 2.38 or newer is needed, and this is {said.text}")
    if "true" in located.lines[2:3] or "false" in located.lines[2:3]:
        if listed.status:
            raise AgentwtError("bad-config", listed.stderr.strip().removeprefix("fatal: "))
        return start, located, Config(listed.fields), version
    # The repository was moved, and the link of the worktree that we stand in with it.
    stale = (
        folder
        for folder in (start, *start.parents)
        if (to := linked_git_dir(folder)) and not to.exists()
    )
    if not inherited and (worktree := next(stale, None)):
        return _discover(worktree.parent, inherited)
    if located.raw:
        raise AgentwtError("unsupported", "the repository's path contains a line break")
    reason = located.stderr.strip().removeprefix("fatal: ")
    if reason.startswith("not a git repository (or any"):
        reason = f"not in a git repository: {start}"
    raise AgentwtError("not-a-repository", reason or "git could not find the repository")
