"""The settings that a project's files and this machine suggest, its dependencies and test included."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from git_agent_wt.git.calls import Git
from git_agent_wt.runs.clients import catalog
from git_agent_wt.state import registry
from git_agent_wt.state.repository import DEFAULT_ROOT, Repo
from git_agent_wt.wording import shell
from git_agent_wt.workspace import places
from git_agent_wt.workspace.ecosystems import ECOSYSTEMS, MODULES, Ecosystem, Project

_BESIDE = "../{repo}.agentwt"
_LOCAL_SETTINGS = re.compile(
    r"\.env(\..+)?|.+\.env|\.envrc|\.dev\.vars|\.npmrc|local\.settings\.json|local_settings\.py"
    r"|master\.key|docker-compose\.override\.ya?ml|compose\.override\.ya?ml"
)
_DEEPEST = 2
# A lock file in such a folder is test data, or belongs to something that few work on.
_ASIDE = re.compile(
    r"(?i)[._]*(tests?|testdata|fixtures?|examples?|samples?|templates?|bench(es|marks?)?|fuzz"
    r"|docs?|vendor|third.party|node_modules)_*|\..+"
)
_SCRIPT = r'"test"\s*:\s*"(?!echo \\"Error)'


def dependencies(
    repo: Repo, top: Path, projects: Sequence[Project], setup: Sequence[str]
) -> Iterator[Guess]:
    """A value for each project that can be installed here, unless a `setup` command does that."""
    for project in projects:
        program = project.ecosystem.program
        lock_file = os.path.relpath(str(project.lock_file(top)), top)
        if any(_installs(command, project) for command in setup):
            repo.reporter.tell("note", f"{lock_file} is left to agentwt.setup, which installs it")
        elif not shutil.which(program):
            repo.reporter.tell("warning", f"{lock_file} is left out: {program} is not on PATH")
        else:
            yield Guess("agentwt.deps", str(project), f"install what {lock_file} lists")


def _installs(command: str, project: Project) -> bool:
    ecosystem = project.ecosystem
    installing = rf"\b({ecosystem.name}|{ecosystem.program})3? (ci|i|install|sync|fetch|mod)\b"
    is_in_its_folder = project.folder == "." or project.folder in command
    return is_in_its_folder and bool(re.search(installing, command))


def included_files(top: Path) -> Iterator[Guess]:
    """A pattern for each ignored `.env` file and its kin, outside ignored folders."""
    flags = ("--others", "--ignored", "--exclude-standard", "--directory")
    for path in Git.at(top)("ls-files", "-z", *flags).fields:
        is_wanted = _LOCAL_SETTINGS.fullmatch(os.path.basename(path)) and path.isprintable()
        if is_wanted and (top / path).is_file():
            why = "git ignores it, so a new worktree would lack it"
            yield Guess("agentwt.include", registry.literal_pattern(path), why)


def place_for_worktrees(repo: Repo, inside: bool) -> Iterator[Guess]:
    """A root beside the checkout, where one inside would trouble the project's tools."""
    if inside:
        yield Guess("agentwt.root", DEFAULT_ROOT, "--inside was given")
    elif reason := places.trouble_with_root(repo):
        if obstacle := _obstacle_beside(repo.home):
            yield Guess("agentwt.root", DEFAULT_ROOT, f"the folder above {obstacle}")
            repo.reporter.tell("warning", f"make your tools ignore {DEFAULT_ROOT}/ ({reason})")
        else:
            yield Guess("agentwt.root", _BESIDE, reason)


def _obstacle_beside(checkout: Path) -> str | None:
    if not os.access(checkout.parent, os.W_OK):
        return "cannot be written"
    if checkout.parent.stat().st_dev != checkout.stat().st_dev:
        return "is on another file system"
    return None


def agent() -> Iterator[Guess]:
    """The first agent client that is installed."""
    if installed := catalog.installed():
        yield Guess("agentwt.agent", installed[0], f"installed: {', '.join(installed)}")


def time_limit() -> Guess:
    """A limit that no sound set-up comes near."""
    return Guess("agentwt.setupTimeout", "30m", "a set-up that hangs must not wait for ever")


@dataclass(frozen=True)
class Guess:
    """A value for a setting, and the reason for it. A repeatable setting has one for each value."""

    key: str
    value: str
    why: str


class _TestRule(NamedTuple):
    """A test command, and the text in one of the project's files that calls for it."""

    ecosystem: str
    pattern: str
    files: tuple[str, ...]
    command: str


_TESTS = (
    _TestRule("npm", _SCRIPT, ("package.json",), "npm test"),
    _TestRule("pnpm", _SCRIPT, ("package.json",), "pnpm test"),
    _TestRule("yarn", _SCRIPT, ("package.json",), "yarn test"),
    _TestRule("bun", _SCRIPT, ("package.json",), "bun run test"),
    _TestRule("uv", "pytest", ("uv.lock",), "uv run --frozen pytest"),
    _TestRule("poetry", "pytest", ("poetry.lock",), ".venv/bin/python -m pytest"),
    _TestRule("pipenv", "pytest", ("Pipfile.lock",), ".venv/bin/python -m pytest"),
    _TestRule("pip", "pytest", ECOSYSTEMS["pip"].lock_files, ".venv/bin/python -m pytest"),
    _TestRule("cargo", "", ("Cargo.toml",), "cargo test --workspace"),
    _TestRule("go", "", ("go.mod",), "go test ./..."),
    _TestRule("bundler", "rspec", ("Gemfile.lock",), "bundle exec rspec"),
    _TestRule("bundler", "test", ("Rakefile",), "bundle exec rake test"),
    _TestRule("composer", _SCRIPT, ("composer.json",), "composer test"),
)
# For a project with no lock file.
_OTHER_TESTS = (
    _TestRule("", r"(?m)^test\s*:", ("Makefile",), "make test"),
    _TestRule("", "", ("Cargo.toml",), "cargo test --workspace"),
    _TestRule("", "", ("go.mod",), "go test ./..."),
    _TestRule("", _SCRIPT, ("package.json",), "npm test"),
)


def find_projects(top: Path) -> list[Project]:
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


def test_command(top: Path, projects: Sequence[Project]) -> Guess | None:
    """One command that runs the tests of every project."""
    found: dict[str, str] = {}
    for project in projects:
        tests = [test for test in _TESTS if test.ecosystem == project.ecosystem.name]
        found |= _first_that_applies(top, project.folder, tests)
    found = found or _first_that_applies(top, ".", _OTHER_TESTS)
    if not found:
        return None
    return Guess("agentwt.test", " && ".join(found), f"going by {', '.join(found.values())}")


def _first_that_applies(top: Path, folder: str, tests: Sequence[_TestRule]) -> dict[str, str]:
    """Its command as it is run from the top, with the file that calls for it."""
    for test in tests:
        for name in test.files:
            path = top / folder / name
            if path.is_file() and re.search(test.pattern.encode(), path.read_bytes()):
                return {_from_top(folder, test.command): os.path.relpath(path, top)}
    return {}


def _from_top(folder: str, command: str) -> str:
    return command if folder == "." else f"(cd {shell(f'./{folder}')} && {command})"
