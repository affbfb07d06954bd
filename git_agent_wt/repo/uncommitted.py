"""What is uncommitted in a checkout, asked in a way that neither config nor index flags can blind."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.repo import files
from git_agent_wt.repo.git import Call, Git, GitError, Result, nul_joined

# fileMode and ignoreCase stay as they are: forcing them raises false alarms where they are needed.
TRUST_NOTHING = (
    *("core.fsmonitor=", "core.untrackedCache=false", "core.trustctime=true"),
    *("core.checkStat=default", "core.ignoreStat=false"),
)
LOOKING = "AGENTWT_LOOKING"
"""Marks a git that only looks, so that a removal beside it does not take it for someone at work."""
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
    path: str
    staged: bool
    unstaged: bool
    conflicted: bool = False
    inside_submodule: bool = False
    """Only the submodule's own files changed, not the commit that is recorded for it."""
    blob: str = ""
    """What the index has."""


class Status(NamedTuple):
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
        return [change.path for change in self.changes] + self.untracked


def looking(git: Git) -> Git:
    return git.with_config(*TRUST_NOTHING).with_env(GIT_OPTIONAL_LOCKS="0", **{LOOKING: "1"})


class Reading:
    """A status under way. `thorough` also compares assume-unchanged and skip-worktree files."""

    def __init__(self, folder: Path, git_dir: Path, thorough: bool = True) -> None:
        self._folder, self._git_dir = folder, git_dir
        self._git = looking(Git.at(folder, git_dir, folder))
        self._status = _start(self._git)
        self._flags = self._git.start("ls-files", "-v", "-z") if thorough else None

    def wait(self) -> Status:
        try:
            flagged = self._flagged(self._flags.wait().raw) if self._flags else []
        finally:
            status = _parse(self._status.wait())
        if not flagged:
            return status
        with files.scratch_folder() as scratch:
            git = copy_index(self._git, self._git_dir, scratch, flagged)
            return _parse(_start(git).wait())._replace(flagged=flagged)

    def _flagged(self, listing: bytes) -> list[str]:
        return [
            path
            for match in re.finditer(rb"\0([hsS]) ([^\0]+)", b"\0" + listing)
            for path in [os.fsdecode(match[2])]
            if match[1] == b"h" or os.path.lexists(f"{self._folder}/{path}")
        ]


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
    """Statuses that are not thorough, from one call, since a call costs half as much as a status. None if git
    had anything to say, which could not be told apart by checkout."""
    git = looking(Git.at(Path("/"))).with_config(*(f"agentwt.each={folder}" for folder in folders))
    git = git.with_env(
        GIT_CEILING_DIRECTORIES=os.pathsep.join({str(folder.parent) for folder in folders})
    )
    try:
        result = _start(git, "for-each-repo", "--config=agentwt.each", "--").wait()
    except GitError:
        return None
    parts = re.split(rb"(?:\A|(?<=\0))(?=# branch\.oid )", result.raw)[1:]
    if result.stderr or len(parts) != len(folders):
        return None
    return [_parse(result._replace(raw=part)) for part in parts]


def _start(git: Git, *before: str) -> Call:
    return git.start(
        *before,
        *("status", "--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames"),
        *("--untracked-files=all", "--ignored=matching", "--ignore-submodules=none"),
    )


def _parse(result: Result) -> Status:
    # An unreadable folder is only a warning to git.
    unreadable = re.findall(r"could not open directory '(.*)'", result.stderr)
    unreadable += re.findall(r"^(?!warning)(.*): Permission denied", result.stderr, re.MULTILINE)
    status = Status(None, None, [], [], [], [], unreadable)
    for field in result.fields:
        kind, rest = field[0], field[2:]
        if kind in "?!":
            (status.untracked if kind == "?" else status.ignored).append(rest)
        elif kind == "u":
            status.changes.append(Change(rest.split(" ", 9)[9], True, True, conflicted=True))
        elif kind == "1":
            letters, module, *_, blob, path = rest.split(" ", 7)
            staged, unstaged = letters[0], letters[1]
            inside = staged == "." and unstaged == "M" and module.startswith("S.")
            is_staged = staged != "." or unstaged == "A"  # the latter after `git add -N`
            status.changes.append(
                Change(path, is_staged, unstaged != ".", inside_submodule=inside, blob=blob)
            )
        elif rest.startswith("branch.oid ") and rest != "branch.oid (initial)":
            status = status._replace(head=rest.partition(" ")[2])
        elif rest.startswith("branch.head ") and rest != "branch.head (detached)":
            status = status._replace(branch=rest.partition(" ")[2])
    return status


def paused_operation(git: Git, git_dir: Path) -> str | None:
    for name, operation in _PAUSED_FILES.items():
        if (git_dir / name).exists():
            return operation
    if (git_dir / "reftable").is_dir():  # where these two are not files
        return next(
            (_PAUSED_FILES[name] for name in git.ids("CHERRY_PICK_HEAD", "REVERT_HEAD")), None
        )
    return None
