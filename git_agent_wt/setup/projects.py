"""Finds a checkout's projects by their lock files and manifests, and says which it leaves out."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, TypeVar

from git_agent_wt.git.calls import Git
from git_agent_wt.system.reporter import Reporter
from git_agent_wt.wording import some
from git_agent_wt.workspace.ecosystems import ECOSYSTEMS, MODULES, Ecosystem, ProjectFolder

T = TypeVar("T")
_DEEPEST = 2
# A lock file in such a folder is test data, or belongs to something that few work on.
_ASIDE = re.compile(
    r"(?i)[._]*(tests?|testdata|fixtures?|examples?|samples?|templates?|bench(es|marks?)?|fuzz"
    r"|docs?|vendor|third.party|node_modules)_*|\..+|.*(\{\{|<%).*"
)
_PLACEHOLDER = re.compile(r"\{\{|<%")
# Each manifest with the installers that read it. The first serves where there is no lock file.
_INSTALLERS = {
    "package.json": ("npm", "pnpm", "yarn", "bun"),
    "pyproject.toml": ("pip", "uv", "poetry"),
    "setup.py": ("pip",),
    "Pipfile": ("pipenv",),
    "Cargo.toml": ("cargo",),
    "go.mod": ("go",),
    "Gemfile": ("bundler",),
    "composer.json": ("composer",),
}
_UNKNOWN = (
    *("pom.xml", "build.gradle", "build.gradle.kts", "build.sbt", "mix.exs", "pubspec.yaml"),
    *("Package.swift", "deno.lock", "pdm.lock", "pixi.lock", "environment.yml", "stack.yaml"),
)
_LOCK_FILES = [name for row in ECOSYSTEMS.values() for name in row.lock_files]
# Where a manifest lists the members of its workspace.
_MEMBERS = ("workspaces", "workspaces.packages", "workspace.members", "tool.uv.workspace.members")


class Found(NamedTuple):
    """Outer folders come first."""

    locked: list[ProjectFolder]
    unlocked: list[ProjectFolder]
    """Those at the top that have a manifest, and no lock file."""


def find(top: Path, reporter: Reporter) -> Found:
    """The projects that a worktree needs, going by the tracked files."""
    patterns = [f":(glob)**/{name}" for name in (*_LOCK_FILES, *_INSTALLERS, *_UNKNOWN)]
    listed = Git.at(top)("ls-files", "-z", "--", *patterns).fields
    paths = [PurePosixPath(path) for path in listed if (top / path).is_file()]
    paths.sort(key=lambda path: len(path.parts))
    worked_on = [path for path in paths if _is_worked_on(path.parent)]
    locked = _locked(top, worked_on, reporter)
    unlocked = _unlocked(top, worked_on, locked, reporter)
    if unknown := [str(path) for path in worked_on if path.name in _UNKNOWN]:
        reporter.tell("note", f"agentwt.deps has no installer for {some(unknown)}")
    aside = [path for path in paths if path.name in _LOCK_FILES and not _is_worked_on(path.parent)]
    if aside:
        names = some([str(path) for path in aside], 3)
        reporter.tell("note", f"agentwt.deps leaves out what looks like examples or tests: {names}")
    return Found(locked, unlocked)


def _is_worked_on(folder: PurePosixPath) -> bool:
    is_aside = any(_ASIDE.fullmatch(part) for part in folder.parts)
    return len(folder.parts) <= _DEEPEST and not is_aside and str(folder).isprintable()


def _locked(top: Path, paths: list[PurePosixPath], reporter: Reporter) -> list[ProjectFolder]:
    found: list[ProjectFolder] = []
    for folder in dict.fromkeys(path.parent for path in paths):
        present = {path.name for path in paths if path.parent == folder}
        chosen: dict[str, Ecosystem] = {}
        for row in _rows_by_preference(top / folder, present):
            project = ProjectFolder(row, str(folder))
            names = [name for name in row.lock_files if name in present]
            lock_file = folder / names[0]
            if fault := _fault(top, project):
                reporter.tell("warning", f"{lock_file} is left out: {fault}")
            elif any(_has_member(top, outer, project) for outer in found):
                reporter.tell("note", f"{lock_file} is left out: its workspace installs {folder}")
            elif (first := chosen.setdefault(_language(row), row)) != row:
                reporter.tell("note", f"{lock_file} is left out: {first.name} installs there")
            elif row.name == "pip":
                found += [ProjectFolder(row, str(folder), name) for name in names]
            else:
                found.append(project)
    return found


def _rows_by_preference(folder: Path, present: set[str]) -> list[Ecosystem]:
    rows = [row for row in ECOSYSTEMS.values() if present.intersection(row.lock_files)]
    declared = _package_manager(folder)
    return sorted(rows, key=lambda row: row != declared)


def _package_manager(folder: Path) -> Ecosystem | None:
    declared = lookup(settings_in(folder / "package.json"), "packageManager", str)
    row = ECOSYSTEMS.get(declared.partition("@")[0])
    return row if row and row.into == MODULES else None


def _language(row: Ecosystem) -> str:
    """A key that all the installers which fill the same folder share."""
    return row.into or row.name


def manifest_of(top: Path, project: ProjectFolder) -> Path:
    """The file that lists the project's dependencies. One of pip's may have none."""
    name = next(name for name, rows in _INSTALLERS.items() if project.ecosystem.name in rows)
    return top / project.folder / name


def _fault(top: Path, project: ProjectFolder) -> str | None:
    """Why the project's installer would fail, and every new worktree with it."""
    manifest = manifest_of(top, project)
    if not manifest.is_file():
        return None if project.ecosystem.name == "pip" else f"there is no {manifest.name} beside it"
    try:
        settings = _parsed(manifest)
    except (ValueError, RecursionError) as error:
        return f"{manifest.name} cannot be read ({error})"
    names = [lookup(settings, key, str) for key in ("name", "project.name", "package.name")]
    return f"{manifest.name} is a template" if any(map(_PLACEHOLDER.search, names)) else None


def _has_member(top: Path, outer: ProjectFolder, inner: ProjectFolder) -> bool:
    if not _encloses(outer, inner) or outer.folder == inner.folder:
        return False
    path = PurePosixPath("/", PurePosixPath(inner.folder).relative_to(outer.folder))
    is_member = False
    for pattern in _member_patterns(top, outer):
        if path.match(f"/{pattern.removeprefix('!')}"):
            is_member = not pattern.startswith("!")
    return is_member


def _member_patterns(top: Path, project: ProjectFolder) -> Iterator[str]:
    settings = settings_in(manifest_of(top, project))
    for key in _MEMBERS:
        yield from map(str, lookup(settings, key, list))
    for key in ("workspace.exclude", "tool.uv.workspace.exclude"):
        yield from (f"!{pattern}" for pattern in lookup(settings, key, list))
    for_pnpm = top / project.folder / "pnpm-workspace.yaml"
    if project.ecosystem.name == "pnpm" and for_pnpm.is_file():
        text = for_pnpm.read_text(encoding="utf-8-sig", errors="replace")
        if packages := re.search(r"(?ms)^packages:(.*?)(?=^\w|\Z)", re.sub("#.*", "", text)):
            yield from re.findall(r"""[^\s'",\[\]-][^\s'",\]]*""", packages[1])


def _encloses(outer: ProjectFolder, inner: ProjectFolder) -> bool:
    is_kin = _language(outer.ecosystem) == _language(inner.ecosystem)
    return is_kin and PurePosixPath(inner.folder).is_relative_to(outer.folder)


def _unlocked(
    top: Path, paths: list[PurePosixPath], locked: list[ProjectFolder], reporter: Reporter
) -> list[ProjectFolder]:
    """The projects without a lock file. One below the top is only named: a failing install stops every worktree."""
    found: list[ProjectFolder] = []
    below = []
    for path in paths:
        if path.name not in _INSTALLERS or not _is_a_project(top / path):
            continue
        declared = _package_manager(top / path.parent) if path.name == "package.json" else None
        project = ProjectFolder(declared or ECOSYSTEMS[_INSTALLERS[path.name][0]], str(path.parent))
        kin = [outer for outer in (*locked, *found) if _encloses(outer, project)]
        if any(each.folder == project.folder or _has_member(top, each, project) for each in kin):
            continue
        if project.folder != ".":
            below.append(str(path))
        elif fault := _fault(top, project):
            reporter.tell("warning", f"{path} is left out: {fault}")
        else:
            found.append(project)
    if below:
        reporter.tell("note", f"not installed, for lack of a lock file: {some(below, 3)}")
    return found


def _is_a_project(manifest: Path) -> bool:
    """Whether the manifest describes a project. A `pyproject.toml` may only hold the settings of tools."""
    if manifest.name != "pyproject.toml":
        return True
    return bool(re.search(rb"\[\s*(project|build-system|tool\.poetry)\b", manifest.read_bytes()))


def _parsed(manifest: Path) -> Any:
    parse = {".json": json.loads, ".toml": tomllib.loads}.get(manifest.suffix)
    return parse(manifest.read_text(encoding="utf-8-sig")) if parse else {}


def settings_in(manifest: Path) -> dict[str, Any]:
    """What a JSON or TOML manifest says, if it is there and can be read."""
    try:
        settings = _parsed(manifest) if manifest.is_file() else {}
    except (ValueError, RecursionError):
        return {}
    return settings if isinstance(settings, dict) else {}


def lookup(settings: object, dotted_key: str, kind: type[T]) -> T:
    """The value there, or an empty one if there is none of that kind."""
    for key in dotted_key.split("."):
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings if isinstance(settings, kind) else kind()
