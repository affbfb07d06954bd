"""`diff`: all of a worktree's changes, committed or not, through git's own diff."""

from __future__ import annotations

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Unpack

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git, Options, Result
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import shell
from git_agent_wt.worktrees import select, versions

WRONG_OPTION = 129
"""Git's exit status for an option that it does not take."""
_LARGEST_SHOWN_FILE = "1m"
_PLAIN = ("--no-ext-diff", "--no-color", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/")


class Sides(NamedTuple):
    """The two trees or commits to compare, and the git that has them."""

    git: Git
    old: str
    new: str

    def diff(
        self, flags: Sequence[str], paths: Sequence[str], **options: Unpack[Options]
    ) -> Result:
        """Runs `git diff` from the old side to the new."""
        return self.git("diff", *flags, self.old, self.new, "--", *paths, **options)


class Beginning(NamedTuple):
    """All the files that differ, each with its size in a few characters, and part of the patch."""

    files: dict[str, str]
    patch: bytes


@contextmanager
def sides(repo: Repo, name: str | None = None, other: str | None = None) -> Iterator[Sides]:
    """The two sides of a diff: a worktree's start and `NAME[:WHEN]`, or that version and `other`."""
    with repo.only_looking() as view:
        first = versions.find(view, name)
        second = None if other is None else versions.find(view, other)
        repo.require_writable()
        changes = versions.read(*first)
        if second:
            yield Sides(_here(view), changes.tree, versions.read(*second).tree)
        else:
            yield Sides(_here(view), changes.start, changes.tree)


def separate_names(repo: Repo, words: Sequence[str]) -> tuple[list[str], list[str]]:
    """Splits a command line into worktrees and git's options. Git says which options take a value."""
    names: list[str] = []
    options: list[str] = []
    previous = ""
    for word in words:
        if word.startswith("-") or _needs_a_value(repo, previous):
            options.append(word)
        else:
            names.append(word)
        previous = word
    return names, options


def text(between: Sides, options: Sequence[str] = (), paths: Sequence[str] = ()) -> str:
    """A plain patch, whatever the user's settings."""
    result = between.diff([*_PLAIN, *options], paths, ok=(0, 1, WRONG_OPTION))
    if result.status == WRONG_OPTION:
        raise AgentwtError("usage", f"git diff does not take {shell(*options)}")
    return result.raw.decode(errors="replace")


def show(between: Sides, options: Sequence[str], paths: Sequence[str]) -> int:
    """Lends git our own output, so that it brings its colours and its pager. Returns its exit status."""
    return between.diff(options, paths, stdout=sys.stdout, stderr=sys.stderr, ok=None).status


def beginning(repo: Repo, name: str, most_bytes: int, first: str | None = None) -> Beginning:
    """A worktree's patch from the file `first` on, with large files as binary. No object is stored."""
    found = select.one_or_trashed(repo, name)
    with repo.git_with_scratch_objects() as git, tempfile.TemporaryFile() as patch:
        changes = versions.glance(git, found)
        git = git.with_config(f"core.bigFileThreshold={_LARGEST_SHOWN_FILE}")
        between = Sides(git, changes.start, changes.tree)
        flags = (*_PLAIN, "--no-textconv")
        files = _counted(between.diff([*flags, "--numstat", "-z"], ()).fields)
        skip = [f"--skip-to={first}"] if first in files else []
        between.diff([*flags, *skip], (), stdout=patch)
        patch.seek(0)
        return Beginning(files, patch.read(most_bytes))


def _counted(numstat: Sequence[str]) -> dict[str, str]:
    """A renamed file goes by its new path."""
    fields = iter(numstat)
    files = {}
    for field in fields:
        added, removed, path = field.split("\t", 2)
        if not path:
            _, path = next(fields), next(fields)
        files[path] = "binary" if added == "-" else f"+{added} -{removed}"
    return files


def changed_files(between: Sides, paths: Sequence[str]) -> list[str]:
    """The files that differ, among those paths."""
    flags = ("--name-only", "--no-renames", "--no-relative", "-z")
    return between.diff(flags, paths).fields


def _needs_a_value(repo: Repo, option: str) -> bool:
    if not option.startswith("-") or "=" in option:
        return False
    return "requires a value" in repo.git("diff-tree", option, ok=None).stderr


def _here(repo: Repo) -> Git:
    """Git in the caller's directory, which paths are relative to."""
    if not repo.caller:
        return repo.git
    return Git.at(repo.cwd, repo.caller_git_dir, repo.caller).with_env(**repo.git.env)
