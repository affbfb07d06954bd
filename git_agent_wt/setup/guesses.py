"""The settings that a project's files and this machine suggest."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from git_agent_wt.git.calls import Git
from git_agent_wt.runs.clients import catalog
from git_agent_wt.state import registry
from git_agent_wt.state.repository import DEFAULT_ROOT, Repo
from git_agent_wt.workspace import root
from git_agent_wt.workspace.ecosystems import Project

_BESIDE = "../{repo}.agentwt"
_LOCAL_SETTINGS = re.compile(
    r"\.env(\..+)?|.+\.env|\.envrc|\.dev\.vars|\.npmrc|local\.settings\.json|local_settings\.py"
    r"|master\.key|docker-compose\.override\.ya?ml|compose\.override\.ya?ml"
)


def dependencies(
    repo: Repo, top: Path, projects: Sequence[Project], setup: Sequence[str]
) -> Iterator[Proposal]:
    """A value for each project that can be installed here, unless a `setup` command does that."""
    for project in projects:
        program = project.ecosystem.program
        lock_file = os.path.relpath(str(project.lock_file(top)), top)
        if any(_installs(command, project) for command in setup):
            repo.reporter.tell("note", f"{lock_file} is left to agentwt.setup, which installs it")
        elif not shutil.which(program):
            repo.reporter.tell("warning", f"{lock_file} is left out: {program} is not on PATH")
        else:
            yield Proposal("agentwt.deps", str(project), f"install what {lock_file} lists")


def _installs(command: str, project: Project) -> bool:
    ecosystem = project.ecosystem
    installing = rf"\b({ecosystem.name}|{ecosystem.program})3? (ci|i|install|sync|fetch|mod)\b"
    is_in_its_folder = project.folder == "." or project.folder in command
    return is_in_its_folder and bool(re.search(installing, command))


def included_files(top: Path) -> Iterator[Proposal]:
    """A pattern for each ignored `.env` file and its kin, outside ignored folders."""
    flags = ("--others", "--ignored", "--exclude-standard", "--directory")
    for path in Git.at(top)("ls-files", "-z", *flags).fields:
        is_wanted = _LOCAL_SETTINGS.fullmatch(os.path.basename(path)) and path.isprintable()
        if is_wanted and (top / path).is_file():
            why = "git ignores it, so a new worktree would lack it"
            yield Proposal("agentwt.include", registry.literal_pattern(path), why)


def place_for_worktrees(repo: Repo, inside: bool) -> Iterator[Proposal]:
    """A root beside the checkout, where one inside would trouble the project's tools."""
    if inside:
        yield Proposal("agentwt.root", DEFAULT_ROOT, "--inside was given")
    elif reason := root.trouble(repo):
        if obstacle := _obstacle_beside(repo.home):
            yield Proposal("agentwt.root", DEFAULT_ROOT, f"the folder above {obstacle}")
            repo.reporter.tell("warning", f"make your tools ignore {DEFAULT_ROOT}/ ({reason})")
        else:
            yield Proposal("agentwt.root", _BESIDE, reason)


def _obstacle_beside(checkout: Path) -> str | None:
    if not os.access(checkout.parent, os.W_OK):
        return "cannot be written"
    if checkout.parent.stat().st_dev != checkout.stat().st_dev:
        return "is on another file system"
    return None


def agent() -> Iterator[Proposal]:
    """The first agent client that is installed."""
    if installed := catalog.installed():
        yield Proposal("agentwt.agent", installed[0], f"installed: {', '.join(installed)}")


def time_limit() -> Proposal:
    """A limit that no sound set-up comes near."""
    return Proposal("agentwt.setupTimeout", "30m", "a set-up that hangs must not wait for ever")


# One line of `init`'s plan.


@dataclass(frozen=True)
class Proposal:
    """A value for a setting, and the reason for it. A repeatable setting has one for each value."""

    key: str
    value: str
    why: str
