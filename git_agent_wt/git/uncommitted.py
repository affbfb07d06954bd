"""What is uncommitted in a checkout, asked so that neither config nor index flags can hide it."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.git import spelling
from git_agent_wt.git.calls import Git, GitError, Result, nul_joined
from git_agent_wt.system import files

# fileMode and ignoreCase stay as they are: forcing them raises false alarms where they are needed.
TRUST_NOTHING = (
    "core.fsmonitor=",
    "core.untrackedCache=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.ignoreStat=false",
)
LOOKING = "AGENTWT_LOOKING"
"""Marks a git that only looks, so that a removal does not take it for someone at work."""
MERGE_NOTES = ("MERGE_HEAD", "MERGE_MSG", "MERGE_MODE")
"""The files in the git dir that make up a paused merge."""
_STATUS = (
    "status",
    "--porcelain=v2",
    "-z",
    "--branch",
    "--no-ahead-behind",
    "--no-renames",
    "--untracked-files=all",
    "--ignored=matching",
    "--ignore-submodules=none",
)
_PAUSED_FILES = {
    "rebase-merge": "rebase",
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
    "BISECT_START": "bisect",
}


class Change(NamedTuple):
    """A tracked path that differs between HEAD, the index and the disk."""

    path: str
    staged: bool
    unstaged: bool
    conflicted: bool = False
    inside_submodule: bool = False
    """Only the submodule's own files changed, not the commit that is recorded for it."""
    blob: str = ""
    """What the index has."""


class Status(NamedTuple):
    """What `git status` says of one checkout."""

    head: str | None
    branch: str | None
    changes: list[Change]
    untracked: list[str]
    """A nested repository is one path that ends in a slash."""
    ignored: list[str]
    flagged: list[str]
    """Files on disk whose index entry tells git not to look at them."""
    unreadable: list[str]

    @property
    def paths(self) -> list[str]:
        """The changed and the untracked paths."""
        return [change.path for change in self.changes] + self.untracked


def looking(git: Git) -> Git:
    """Git that trusts no cache, takes no optional lock, and is marked as only looking."""
    return git.with_config(*TRUST_NOTHING).with_env(GIT_OPTIONAL_LOCKS="0", **{LOOKING: "1"})


class Reading:
    """A status under way. `thorough` also compares assume-unchanged and skip-worktree files."""

    def __init__(self, folder: Path, git_dir: Path, thorough: bool = True) -> None:
        self._folder = folder
        self._git_dir = git_dir
        self._git = looking(Git.at(folder, git_dir, folder))
        self._status = self._git.start(*_STATUS)
        self._flags = self._git.start("ls-files", "-v", "-z") if thorough else None

    def wait(self) -> Status:
        """Waits for the status. If any files are flagged, it is taken again without flags."""
        try:
            flagged = self._flagged(self._flags.wait().raw) if self._flags else []
        finally:
            status = _parse(self._status.wait())
        if flagged:
            with files.scratch_folder() as scratch:
                git = copy_index(self._git, self._git_dir, scratch, flagged)
                status = _parse(git(*_STATUS))._replace(flagged=flagged)
        return status._replace(changes=status.changes + self._respelled(status))

    def _respelled(self, status: Status) -> list[Change]:
        """The tracked files that now have an untracked twin's name, and that git takes for unchanged.

        Git knows the twins of ASCII letters only, so it lists such a file under both names.
        """
        new = [path for path in status.untracked if not path.isascii()]
        if not new or not spelling.is_ignored_in(self._folder):
            return []
        renamed = spelling.Places(self._folder, new)
        listed = set(status.paths)
        rows = (row.split("\t", 1) for row in self._git("ls-files", "--stage", "-z").fields)
        return [
            Change(path, staged=False, unstaged=True, blob=entry.split()[1])
            for entry, path in rows
            if path not in listed and path in renamed
        ]

    def _flagged(self, listing: bytes) -> list[str]:
        """The files whose edits a flag hides from git: `h` is assume-unchanged, `S` skip-worktree, `s` both."""
        flagged = []
        for match in re.finditer(rb"\0([hsS]) ([^\0]+)", b"\0" + listing):
            path = os.fsdecode(match[2])
            # A skip-worktree file that is absent is merely outside a sparse checkout.
            if match[1] == b"h" or os.path.lexists(f"{self._folder}/{path}"):
                flagged.append(path)
        return flagged


def copy_index(git: Git, git_dir: Path, scratch: Path, flagged: Iterable[str]) -> Git:
    """Git on a private copy of the index, in which the flagged files are ordinary ones."""
    if (git_dir / "index").exists():
        # Git tells racily clean entries by the index's own time, so the copy keeps it.
        shutil.copy2(git_dir / "index", scratch / "index")
    git = git.with_index(scratch / "index")
    if paths := nul_joined(flagged):
        for flag in ("--no-assume-unchanged", "--no-skip-worktree"):
            git("update-index", flag, "-z", "--stdin", input=paths)
    return git


def read_each(folders: Sequence[Path]) -> list[Status] | None:
    """The statuses of many checkouts, not thorough, or None if git had anything to complain of.

    They come from one call, since starting a call costs half as much as a status. That is also why
    a complaint cannot be traced to its checkout.
    """
    settings = [f"agentwt.each={folder}" for folder in folders]
    ceilings = os.pathsep.join({str(folder.parent) for folder in folders})
    git = looking(Git.at(Path("/"))).with_config(*settings)
    git = git.with_env(GIT_CEILING_DIRECTORIES=ceilings)
    try:
        result = git("for-each-repo", "--config=agentwt.each", "--", *_STATUS)
    except GitError:
        return None
    parts = re.split(rb"(?:\A|(?<=\0))(?=# branch\.oid )", result.raw)[1:]
    if result.stderr or len(parts) != len(folders):
        return None
    return [_parse(result._replace(raw=part)) for part in parts]


def _unreadable(stderr: str) -> list[str]:
    """The paths that git could not read, which to git are only worth a warning."""
    folders = re.findall(r"could not open directory '(.*)'", stderr)
    others = re.findall(r"^(?!warning)(.*): Permission denied", stderr, re.MULTILINE)
    return folders + others


def _parse(result: Result) -> Status:
    """Reads the format that git-status(1) calls porcelain version 2."""
    headers = {}
    changes = []
    untracked = []
    ignored = []
    for field in result.fields:
        kind = field[0]
        rest = field[2:]
        if kind == "?":
            untracked.append(rest)
        elif kind == "!":
            ignored.append(rest)
        elif kind == "1":
            changes.append(_parse_change(rest))
        elif kind == "u":
            path = rest.split(" ", 9)[9]
            changes.append(Change(path, staged=True, unstaged=True, conflicted=True))
        else:
            name, _, value = rest.partition(" ")
            headers[name] = value
    head = headers.get("branch.oid")
    branch = headers.get("branch.head")
    return Status(
        head=None if head == "(initial)" else head,
        branch=None if branch == "(detached)" else branch,
        changes=changes,
        untracked=untracked,
        ignored=ignored,
        flagged=[],
        unreadable=_unreadable(result.stderr),
    )


def _parse_change(entry: str) -> Change:
    letters, submodule, *_, blob, path = entry.split(" ", 7)
    staged = letters[0] != "." or letters[1] == "A"  # the latter after `git add -N`
    unstaged = letters[1] != "."
    inside = letters == ".M" and submodule.startswith("S.")
    return Change(path, staged, unstaged, inside_submodule=inside, blob=blob)


def paused_operation(git: Git, git_dir: Path) -> str | None:
    """The git command, such as "rebase", that was started in the checkout and not finished."""
    for name, operation in _PAUSED_FILES.items():
        if (git_dir / name).exists():
            return operation
    if (git_dir / "reftable").is_dir():  # where these two are not files
        for name in git.ids("CHERRY_PICK_HEAD", "REVERT_HEAD"):
            return _PAUSED_FILES[name]
    return None
