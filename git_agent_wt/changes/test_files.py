"""Which files are tests, and what a change does to them."""

from __future__ import annotations

import os
import shlex
from collections.abc import Collection, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.config import Config
from git_agent_wt.git.trees import Difference

_USUAL = (
    *("test/", "tests/", "__tests__/", "__snapshots__/", "spec/", "testdata/"),
    *("test_*", "test.*", "tests.*", "conftest.py", "*_test.*", "*_tests.*", "*_spec.*"),
    *("*.test.*", "*.spec.*", "*Test.*", "*Tests.*"),
)
_INSPECTORS = ("test", "[", "grep", "ls")
"""The files that these commands name are what is tested, and not tests."""
_SEPARATORS = (";", "&&", "||", "|", "&", "(")
_KEYWORDS = ("!", "{", "if", "then", "else")


class Lines(NamedTuple):
    """How many lines a change adds and removes. A binary file counts as one."""

    added: int = 0
    removed: int = 0


class TestFiles:
    """The paths that match `agentwt.testFiles`, or that the test command names."""

    def __init__(self, config: Config, command: str | None = None) -> None:
        self._patterns = config.test_files or _USUAL
        self._named = _paths_in(config.test if command is None else command)

    def __contains__(self, path: str) -> bool:
        return path in self._named or any(_matches(each, path) for each in self._patterns)

    def changed(self, git: Git, old: str, new: str) -> list[Difference]:
        """The test files that differ between two trees or commits."""
        return [change for change in trees.differences(git, old, new) if change.path in self]

    def lines(self, git: Git, old: str, new: str) -> Lines:
        """The lines of tests that one tree adds to another, and removes from it."""
        counts = _count(git, old, new, self.changed(git, old, new)).values()
        return Lines(sum(each.added for each in counts), sum(each.removed for each in counts))

    def bent(self, git: Git, old: str, new: str) -> list[Difference]:
        """The test files of the old tree in which the new one does more than add lines."""
        existing = [each for each in self.changed(git, old, new) if each.old_mode != trees.ABSENT]
        counts = _count(git, old, new, existing)
        return [
            each for each in existing if counts[each.path].removed or each.old_mode != each.new_mode
        ]


def with_old_versions(git: Git, tree: str, changes: Sequence[Difference]) -> str:
    """The tree, with these changes taken back."""
    back = [each._replace(new_mode=each.old_mode, new_id=each.old_id) for each in changes]
    return trees.overlay(git, tree, back)


def _matches(pattern: str, path: str) -> bool:
    """`NAME/` is a folder at any depth, `NAME` a file at any depth, and any other is from the top."""
    *folders, name = path.split("/")
    if "/" in pattern.rstrip("/"):
        from_top = pattern.strip("/")
        return fnmatchcase(path, from_top) or fnmatchcase(path, f"{from_top}/*")
    if pattern.endswith("/"):
        return any(fnmatchcase(folder, pattern.rstrip("/")) for folder in folders)
    return fnmatchcase(name, pattern)


def _paths_in(command: str) -> set[str]:
    """Each word of a shell command as a path, without the `::name` that picks one test."""
    words = shlex.shlex(command.replace("\n", ";"), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    paths = set()
    program = ""
    with suppress(ValueError):  # the shell will say what is wrong with it
        for word in words:
            if word in _SEPARATORS:
                program = ""
            elif word and word not in _KEYWORDS:
                program = program or word
                if program not in _INSPECTORS:
                    paths.add(os.path.normpath(word.partition("::")[0]))
    return paths


def _count(git: Git, old: str, new: str, changes: Collection[Difference]) -> dict[str, Lines]:
    if not changes:
        return {}
    wanted = {change.path for change in changes}
    counts = trees.line_counts(git, old, new)
    return {path: Lines(*(lines or (1, 1))) for path, lines in counts.items() if path in wanted}
