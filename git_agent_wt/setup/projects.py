"""Finds the folders of a checkout that have dependencies, and how each is tested."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.setup.guesses import Proposal
from git_agent_wt.wording import shell
from git_agent_wt.workspace.ecosystems import ECOSYSTEMS, MODULES, Ecosystem, Project

_DEEPEST = 2
# A lock file in such a folder is test data, or belongs to something that few work on.
_ASIDE = re.compile(
    r"(?i)[._]*(tests?|testdata|fixtures?|examples?|samples?|templates?|bench(es|marks?)?|fuzz"
    r"|docs?|vendor|third.party|node_modules)_*|\..+"
)


class _Test(NamedTuple):
    """A test command, and the text in one of the project's files that calls for it."""

    ecosystem: str
    pattern: str
    files: tuple[str, ...]
    command: str


_SCRIPT = r'"test"\s*:\s*"(?!echo \\"Error)'
_TESTS = (
    _Test("npm", _SCRIPT, ("package.json",), "npm test"),
    _Test("pnpm", _SCRIPT, ("package.json",), "pnpm test"),
    _Test("yarn", _SCRIPT, ("package.json",), "yarn test"),
    _Test("bun", _SCRIPT, ("package.json",), "bun run test"),
    _Test("uv", "pytest", ("uv.lock",), "uv run --frozen pytest"),
    _Test("poetry", "pytest", ("poetry.lock",), ".venv/bin/python -m pytest"),
    _Test("pipenv", "pytest", ("Pipfile.lock",), ".venv/bin/python -m pytest"),
    _Test("pip", "pytest", ECOSYSTEMS["pip"].lock_files, ".venv/bin/python -m pytest"),
    _Test("cargo", "", ("Cargo.toml",), "cargo test --workspace"),
    _Test("go", "", ("go.mod",), "go test ./..."),
    _Test("bundler", "rspec", ("Gemfile.lock",), "bundle exec rspec"),
    _Test("bundler", "test", ("Rakefile",), "bundle exec rake test"),
    _Test("composer", _SCRIPT, ("composer.json",), "composer test"),
)
# For a project with no lock file.
_OTHER_TESTS = (
    _Test("", r"(?m)^test\s*:", ("Makefile",), "make test"),
    _Test("", "", ("Cargo.toml",), "cargo test --workspace"),
    _Test("", "", ("go.mod",), "go test ./..."),
    _Test("", _SCRIPT, ("package.json",), "npm test"),
)


def find(top: Path) -> list[Project]:
    """A project for each tracked lock file, outer folders first."""
    names = [name for row in ECOSYSTEMS.values() for name in row.lock_files]
    listed = Git.at(top)("ls-files", "-z", "--", *(f":(glob)**/{name}" for name in names)).fields
    paths = {PurePosixPath(path) for path in listed if (top / path).is_file()}
    folders = sorted({path.parent for path in paths}, key=lambda each: (len(each.parts), each))
    found: list[Project] = []
    for folder in filter(_is_worked_on, folders):
        present = {path.name for path in paths if path.parent == folder}
        found += _projects_in(top, str(folder), present)
    return found


def _is_worked_on(folder: PurePosixPath) -> bool:
    is_aside = any(_ASIDE.fullmatch(part) for part in folder.parts)
    return len(folder.parts) <= _DEEPEST and not is_aside and str(folder).isprintable()


def _projects_in(top: Path, folder: str, present: set[str]) -> Iterator[Project]:
    """Of the installers that fill the same place, only the one that the project prefers."""
    declared = _package_manager(top / folder)
    rows = [row for row in ECOSYSTEMS.values() if present.intersection(row.lock_files)]
    rows.sort(key=lambda row: row.into != MODULES or row.name != declared)
    chosen: dict[str, Ecosystem] = {}
    for row in rows:
        chosen.setdefault(row.into or row.name, row)
    for row in chosen.values():
        if row.name == "pip":
            yield from (Project(row, folder, name) for name in row.lock_files if name in present)
        else:
            yield Project(row, folder)


def _package_manager(folder: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        manifest = json.loads((folder / "package.json").read_bytes())
        return str(manifest["packageManager"]).partition("@")[0]
    return None


def test_command(top: Path, projects: Sequence[Project]) -> Proposal | None:
    """One command that runs the tests of every project."""
    found: dict[str, str] = {}
    for project in projects:
        tests = [test for test in _TESTS if test.ecosystem == project.ecosystem.name]
        found |= _first_that_applies(top, project.folder, tests)
    found = found or _first_that_applies(top, ".", _OTHER_TESTS)
    if not found:
        return None
    return Proposal("agentwt.test", " && ".join(found), f"going by {', '.join(found.values())}")


def _first_that_applies(top: Path, folder: str, tests: Sequence[_Test]) -> dict[str, str]:
    """Its command as it is run from the top, with the file that calls for it."""
    for test in tests:
        for name in test.files:
            path = top / folder / name
            if path.is_file() and re.search(test.pattern.encode(), path.read_bytes()):
                return {_from_top(folder, test.command): os.path.relpath(path, top)}
    return {}


def _from_top(folder: str, command: str) -> str:
    return command if folder == "." else f"(cd {shell(f'./{folder}')} && {command})"
