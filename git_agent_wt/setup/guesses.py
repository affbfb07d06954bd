"""The settings that a project's files and this machine suggest, its dependencies and test included."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from git_agent_wt.git.calls import Git
from git_agent_wt.runs.clients import catalog
from git_agent_wt.setup.recipes import ShellCommand
from git_agent_wt.state import registry
from git_agent_wt.state.repository import DEFAULT_ROOT, Repo
from git_agent_wt.wording import shell, some
from git_agent_wt.workspace import includes, places
from git_agent_wt.workspace.ecosystems import ProjectFolder

_BESIDE = "../{repo}.agentwt"
_LOCAL_SETTINGS = re.compile(
    r"\.env(\..+)?|.+\.env|\.envrc|\.dev\.vars|local\.settings\.json|local_settings\.py"
    r"|master\.key|(docker-)?compose\.override\.ya?ml"
    r"|\.npmrc|\.yarnrc(\.yml)?|(bunfig|uv|poetry)\.toml|local\.properties"
)
_IN_A_FOLDER = re.compile(r"(^|/)(\.bundle/config|\.cargo/config\.toml)$")


@dataclass(frozen=True)
class Guess:
    """A value for a setting, and the reason for it. A repeatable setting has one for each value."""

    key: str
    value: str
    why: str


def dependencies(
    repo: Repo, top: Path, projects: Sequence[ProjectFolder], setup: Sequence[str]
) -> Iterator[Guess]:
    """A value for each project that can be installed here, unless a `setup` command does that."""
    for project in projects:
        lock_file = os.path.relpath(str(project.lock_file(top)), top)
        if str(project) in repo.config.deps:
            continue
        if any(_installs(command, project) for command in setup):
            repo.reporter.tell("note", f"{lock_file} is left to agentwt.setup, which installs it")
        elif _has_installer(repo, project, lock_file):
            yield Guess("agentwt.deps", str(project), f"install what {lock_file} lists")


def installs(
    repo: Repo, top: Path, commands: Mapping[ProjectFolder, ShellCommand], setup: Sequence[str]
) -> Iterator[Guess]:
    """A set-up command for what no lock file provides. Beside other `setup`, it is only named."""
    for project, command in commands.items():
        source = os.path.relpath(command.source, top)
        if any(_installs(each, project) for each in setup):
            continue
        why = f"install the dependencies that no lock file provides, as {source} suggests"
        if project.place in repo.config.link:
            repo.reporter.tell("note", f"{source} is left out: agentwt.link has {project.place}")
        elif setup:
            adding = shell("git", "config", "--add", "agentwt.setup", command.code)
            repo.reporter.tell("warning", f"agentwt.setup does not {why}; to do so: {adding}")
        elif _has_installer(repo, project, source):
            yield Guess("agentwt.setup", command.code, why)


def _has_installer(repo: Repo, project: ProjectFolder, file: str) -> bool:
    program = project.ecosystem.program
    if not (is_there := bool(shutil.which(program))):
        repo.reporter.tell("warning", f"{file} is left out: {program} is not on PATH")
    return is_there


def _installs(command: str, project: ProjectFolder) -> bool:
    ecosystem = project.ecosystem
    installing = rf"\b({ecosystem.name}|{ecosystem.program})3? (ci|i|install|sync|fetch|mod)\b"
    is_in_its_folder = project.folder == "." or project.folder in command
    names_its_file = (project.requirements or "") in command
    return is_in_its_folder and names_its_file and bool(re.search(installing, command))


def test_command(repo: Repo, top: Path, tests: Sequence[ShellCommand]) -> Iterator[Guess]:
    """One command that runs the tests of every project."""
    if not tests:
        repo.reporter.tell("note", "no test was found; land needs one: git config agentwt.test CMD")
        return
    sources = ", ".join(os.path.relpath(test.source, top) for test in tests)
    yield Guess("agentwt.test", " && ".join(test.code for test in tests), f"found in {sources}")


def included_files(repo: Repo, top: Path, patterns: Sequence[str]) -> Iterator[Guess]:
    """A pattern for each ignored `.env` file and its kin, unless one of `patterns` excludes it."""
    flags = ("--others", "--ignored", "--exclude-standard", "--directory")
    found = [
        path
        for listed in Git.at(top)("ls-files", "-z", *flags).fields
        for path in (listed, f"{listed}config", f"{listed}config.toml")
        if _is_local_settings(path) and (top / path).is_file()
    ]
    exclusions = [each for each in patterns if each.startswith("!")]
    allowed = includes.without_excluded(top, found, exclusions)
    if excluded := [path for path in found if path not in allowed]:
        repo.reporter.tell("note", f"not copied, because of an exclusion: {some(excluded)}")
    for path in dict.fromkeys(allowed):
        why = "git ignores it, so a new worktree would lack it"
        yield Guess("agentwt.include", registry.literal_pattern(path), why)


def _is_local_settings(path: str) -> bool:
    is_known = _LOCAL_SETTINGS.fullmatch(os.path.basename(path)) or _IN_A_FOLDER.search(path)
    return bool(is_known) and path.isprintable()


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
