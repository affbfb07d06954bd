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
    *("test/", "tests/", "Tests/", "__tests__/", "e2e/", "cypress/", "t/*.t", "*.feature"),
    *("test_*", "test.*", "tests.*", "*_test.*", "*_tests.*", "*_spec.*", "*.test.*", "*.spec.*"),
    *("*.cy.*", "*.e2e.*", "*.e2e-spec.*", "*.test-d.ts", "spec/*.rb", "spec/*.[jt]s"),
    *(
        f"*{end}.{kind}"
        for end in ("Test", "Tests")
        for kind in ("java", "kt", "php", "cs", "swift")
    ),
    *("*IT.java", "__snapshots__/", "*-snapshots/", "*.snap"),
    *("__mocks__/", "fixtures/", "__fixtures__/", "testdata/"),
)
_OF_RUNNERS = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("/pytest.py", "/unittest.py", "/sitecustomize.py"),  # which `python -m` would load
    *("jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.setup.*", "vitest.workspace.*"),
    *("setupTests.*", ".mocharc*", "ava.config.*", ".taprc", "karma.conf.*"),
    *("playwright.config.*", "cypress.config.*", ".rspec", "phpunit.xml*", "nextest.toml"),
)
_LOADED_UNASKED = ("__init__.py", "__mocks__/")
"""Test files that change how the others run merely by being there."""
_INSPECTORS = ("test", "[", "grep", "ls")
"""The files that these commands name are what is tested, and not tests."""
_SEPARATORS = (";", "&&", "||", "|", "&", "(")
_KEYWORDS = ("!", "{", "if", "then", "else")


class Lines(NamedTuple):
    """How many lines a change adds and removes. A binary file counts as one."""

    added: int = 0
    removed: int = 0


class TestFiles:
    """The paths that match `agentwt.testFiles`, are a test runner's own, or that the test command names."""

    def __init__(self, config: Config, command: str | None = None) -> None:
        self._patterns = (*(config.test_files or _USUAL), *_OF_RUNNERS)
        self._named = _paths_in(config.test if command is None else command)

    def __contains__(self, path: str) -> bool:
        return path in self._named or _matches_any(self._patterns, path)

    def changed(self, git: Git, old: str, new: str) -> list[Difference]:
        """The test files that differ between two trees or commits."""
        return [change for change in trees.differences(git, old, new) if change.path in self]

    def lines(self, git: Git, old: str, new: str) -> Lines:
        """The lines of tests that one tree adds to another, and removes from it."""
        counts = _count(git, old, new, self.changed(git, old, new)).values()
        return Lines(sum(each.added for each in counts), sum(each.removed for each in counts))

    def bent(self, git: Git, old: str, new: str) -> list[Difference]:
        """The changes that could silence a test of the old tree: all but the adding of tests."""
        return [
            each
            for each in self.changed(git, old, new)
            if each.old_mode != trees.ABSENT
            or _matches_any((*_OF_RUNNERS, *_LOADED_UNASKED), each.path)
        ]

    def of_another(self, git: Git, tests_of: str, code_of: str) -> str:
        """One tree's code with another's test files. A new file that the command names stays."""
        changes = self.changed(git, code_of, tests_of)
        needed = [
            each for each in changes if each.new_mode == trees.ABSENT and each.path in self._named
        ]
        taken = [each for each in changes if each not in needed]
        return trees.overlay(git, code_of, taken) if taken else code_of

    def judging(self, git: Git, old: str, new: str) -> str:
        """The new tree with the old one's tests, if it could have silenced any. Otherwise, itself."""
        bent = self.bent(git, old, new)
        if not bent or (
            all(each.old_mode == trees.ABSENT for each in bent) and not self._has_any(git, old)
        ):
            return new
        return self.of_another(git, old, new)

    def _has_any(self, git: Git, tree: str) -> bool:
        return any(
            path in self
            for path in git("ls-tree", "-r", "-z", "--name-only", "--full-tree", tree).fields
        )


def _matches_any(patterns: Sequence[str], path: str) -> bool:
    return any(_matches(pattern, path) for pattern in patterns)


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
