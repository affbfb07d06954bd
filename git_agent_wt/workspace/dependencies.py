"""Gives a worktree the dependencies that `agentwt.deps` names: from a kept installation, or afresh.

An installation is kept under its recipe: all that decides what a JavaScript installer unpacks.
Only what no script has touched is kept. An install script may read the sources, or write its
folder's path down, so all of them run in each worktree.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git, clean_environment
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.wording import shell
from git_agent_wt.workspace import checkout, ecosystems, installed, kept, supervisor
from git_agent_wt.workspace.ecosystems import MODULES, ProjectFolder, Reuse
from git_agent_wt.workspace.kept import Unpacking

_MANIFEST = "package.json"
_RUNTIME = "umask; node -p '[process.version, process.platform, process.arch].join()'"
_SETTINGS_FILES = (".npmrc", ".yarnrc")
_VARIABLES = ("node_env", "npm_config_", "yarn_")
_OWN_SCRIPTS = re.compile(rb'"(install|postinstall|prepublish|(pre|post)?prepare)"\s*:')
_DOUBTS = re.compile(
    rb"""
      (?<![\w-])file:(?!\s) | install-links   # packages that are copied from the checkout
    | git\+\w+: | git:// | codeload\.github   # packages that are built as they are fetched
    | "preinstall"\s*:                        # a script that must come first
    | ignore.scripts\W+[t1]                   # the user runs no scripts
    | __metadata: | pnp\W+true                # Yarn 2 and later keep state elsewhere too
    | modules-folder | install-strategy
    """,
    re.VERBOSE,
)


def lacking(worktree: Worktree) -> list[ProjectFolder]:
    """The projects that the worktree has a lock file for, and no installation."""
    return [
        project
        for project in ecosystems.configured(worktree.repo)
        if project.lock_file(worktree.folder) and not installed.is_present(worktree, project)
    ]


def install(worktree: Worktree, projects: Sequence[ProjectFolder], run: str | None) -> None:
    """Installs the projects in order, and raises at the first that fails."""
    running = partial(_run, worktree, run)
    site = _Site(worktree.repo, worktree.folder, worktree.git, running)
    for project in projects:
        lock_file = project.lock_file(worktree.folder)
        if lock_file and not _is_shared(worktree, project):
            made_from = installed.digest(worktree, project)
            worktree.note_installed_from(str(project), installed.ABSENT)
            _install_at(site, project, lock_file)
            _hide(worktree, project)
            worktree.note_installed_from(str(project), made_from)
            worktree.note_installed(str(project))


def keep_ahead(repo: Repo, commit: str) -> None:
    """Keeps the installations that a worktree of this commit could reuse, by way of a scratch one."""
    projects = [project for project in ecosystems.configured(repo) if project.ecosystem.reuse]
    if not projects:
        return
    with files.scratch_folder() as scratch:
        top = scratch.resolve() / "tree"
        top.mkdir()
        git = Git.at(top, repo.common, top).with_index(scratch / "index")
        checkout.write_files(repo, git, commit)
        place = Worktree.stand_in(repo, top)
        site = _Site(repo, top, git, partial(_run, place, None))
        for project in projects:
            if project.lock_file(top):
                _keep_one_ahead(site, project)


def _run(worktree: Worktree, run: str | None, command: str, subfolder: str) -> None:
    supervisor.run_step(worktree, "agentwt.deps", command, run, subfolder)


def _is_shared(worktree: Worktree, project: ProjectFolder) -> bool:
    """Warns if the installer would write through a link: `npm ci` begins by emptying the folder."""
    into = (worktree.folder / project.folder / (project.ecosystem.into or "")).resolve()
    if files.is_within(into, worktree.folder.resolve()):
        return False
    warning = f"{project} was not installed: it would write through a link, to {into}"
    worktree.repo.reporter.tell("warning", warning)
    return True


def _hide(worktree: Worktree, project: ProjectFolder) -> None:
    """A project that has no virtualenv of its own may have no rule to ignore ours."""
    folder = worktree.folder / project.folder / ecosystems.VIRTUALENV
    is_ours = project.ecosystem.into == ecosystems.VIRTUALENV and folder.is_dir()
    if is_ours and not (folder / ".gitignore").exists():
        files.write_atomically(folder / ".gitignore", "*\n")


class _Site(NamedTuple):
    """A checkout to install in."""

    repo: Repo
    top: Path
    git: Git
    run: Callable[[str, str], None]
    """Runs shell code in a subfolder, and raises if it fails."""


def _install_at(site: _Site, project: ProjectFolder, lock_file: Path) -> None:
    """Leaves what a fresh install would."""
    reuse = project.ecosystem.reuse
    made_from = _recipe(site, project)
    if reuse and made_from and (about := _unpacked(site, project, reuse, made_from)):
        if _ran_scripts(site, project, reuse, made_from, about):
            return
        kept.take_out(site.top, about.places)
    site.run(project.install_command(lock_file), project.folder)
    if project.ecosystem.into == MODULES:
        _warn_of_shared_packages(site, project)


def _warn_of_shared_packages(site: _Site, project: ProjectFolder) -> None:
    """Warns if packages are linked to a store, as an installer's settings may have it whatever it was told."""
    top = site.top.resolve()
    for manifest in (top / project.folder / MODULES).glob(f"*/{_MANIFEST}"):
        if manifest.stat().st_nlink > 1 or not manifest.resolve().is_relative_to(top):
            shared = f"{project} has linked {manifest.parent.name} to a store or another folder"
            site.repo.reporter.warn_once(f"{shared}, so an edit to it reaches other checkouts")
            return


def _keep_one_ahead(site: _Site, project: ProjectFolder) -> None:
    """Makes sure that the project's installation is kept, if it is of a kind that can be."""
    reuse = project.ecosystem.reuse
    if reuse and (made_from := _recipe(site, project)):
        with kept.lock(site.repo, made_from.key):
            if not kept.load(site.repo, made_from.key):
                _unpack_and_keep(site, project, reuse, made_from)


def _recipe(site: _Site, project: ProjectFolder) -> _Recipe | None:
    """The project's recipe, or None where nothing may be reused. What is there may be anyone's."""
    reuse = project.ecosystem.reuse
    if not reuse or not site.repo.config.deps_size:
        return None
    made_from = _recipe_of(project, reuse, site.top, site.git, site.repo.config.env)
    if not made_from or any(os.path.lexists(site.top / place) for place in made_from.places):
        return None
    return made_from


def _unpacked(
    site: _Site, project: ProjectFolder, reuse: Reuse, made_from: _Recipe
) -> Unpacking | None:
    """Puts the packages in place. Of several callers at once, only the first runs the installer."""
    repo = site.repo
    with kept.lock(repo, made_from.key):
        if not (installation := kept.load(repo, made_from.key)):
            return _unpack_and_keep(site, project, reuse, made_from)
    if not _can_be_built(installation.about, reuse):
        return None
    if not kept.provide(repo, installation, site.top):
        return None
    repo.reporter.tell("note", f"reused the dependencies of {project}")
    return installation.about


def _unpack_and_keep(
    site: _Site, project: ProjectFolder, reuse: Reuse, made_from: _Recipe
) -> Unpacking:
    repo = site.repo
    site.run(reuse.unpack, project.folder)
    about = kept.survey(str(project), site.top, made_from.places)
    to_keep = about
    if not _can_be_built(about, reuse):
        to_keep = about._replace(places=[], bytes=0)  # only that fact is worth remembering
    if to_keep.bytes < repo.config.deps_size:
        with suppress(OSError), repo.reporter.progress("keeping the dependencies"):
            kept.add(repo, made_from.key, to_keep, site.top)
        repo.background_tasks.add("refill")  # which also deletes what no longer fits
    return about


def _can_be_built(about: Unpacking, reuse: Reuse) -> bool:
    return not about.unbuilt or bool(reuse.build)


def _ran_scripts(
    site: _Site, project: ProjectFolder, reuse: Reuse, made_from: _Recipe, about: Unpacking
) -> bool:
    """Runs the install scripts in the installer's order, and says whether that worked."""
    if not _can_be_built(about, reuse):
        return False
    if about.unbuilt:
        try:
            site.run(f"{reuse.build} {shell(*about.unbuilt)}", project.folder)
        except AgentwtError as error:
            if error.code != "setup-failed":
                raise
            return False  # a fresh install goes on without an optional package that fails
    if made_from.has_own_scripts:
        site.run(reuse.finish, project.folder)
    return True


class _Recipe(NamedTuple):
    """What an installation is made from."""

    key: str
    places: list[str]
    """The `node_modules` folders that it may consist of, relative to the checkout."""
    has_own_scripts: bool


def _recipe_of(
    project: ProjectFolder, reuse: Reuse, top: Path, git: Git, variables: Sequence[str]
) -> _Recipe | None:
    """The recipe in that checkout, or None if more than it may decide the result."""
    folder = top / project.folder
    installer = shutil.which(project.ecosystem.program)
    with _ask(_RUNTIME, folder) as asking:
        inputs = project.inputs(top, git)
        runtime = asking.communicate()[0]
    if asking.returncode or not installer:
        return None
    settings = _settings(folder)
    if any(map(_DOUBTS.search, [*settings, *map(_without_repository, inputs.values())])):
        return None
    manifests = [path for path in inputs if os.path.basename(path) == _MANIFEST]
    digests = {path: hashlib.sha256(data).hexdigest() for path, data in inputs.items()}
    version = files.signature(os.path.realpath(installer))
    facts = (str(project), reuse, runtime, version, settings, variables, digests)
    return _Recipe(
        key=hashlib.sha256(ascii(facts).encode()).hexdigest()[:24],
        places=[os.path.join(os.path.dirname(path), MODULES) for path in manifests],
        has_own_scripts=any(_needs_finishing(project, *item) for item in inputs.items()),
    )


def _ask(command: str, folder: Path) -> subprocess.Popen[bytes]:
    with SPAWNING:
        return subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=folder,
            env=clean_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )


def _settings(folder: Path) -> list[bytes]:
    """The variables and files that the installer takes its settings from.

    Asking the installer would take as long as all the rest of making a worktree.
    """
    variables = {name.lower(): value for name, value in sorted(os.environ.items())}
    variables = {name: value for name, value in variables.items() if name.startswith(_VARIABLES)}
    places = (folder, *folder.parents, Path.home())
    paths = [place / name for place in places for name in _SETTINGS_FILES]
    paths += [Path(value) for name, value in variables.items() if name.endswith("config")]
    node_prefix = Path(os.path.realpath(shutil.which("node") or "")).parent.parent
    paths.append(Path(variables.get("npm_config_prefix", node_prefix), "etc/npmrc"))
    texts = [os.fsencode(f"{name}={value}") for name, value in variables.items()]
    return texts + [path.read_bytes() for path in paths if path.is_file()]


def _without_repository(data: bytes) -> bytes:
    """A manifest without its own repository's address, which is no dependency."""
    return re.sub(rb'"(url|repository)"\s*:\s*"[^"]*"', b"", data)


def _needs_finishing(project: ProjectFolder, path: str, data: bytes) -> bool:
    """Whether this input makes the installer do something with the project's own files."""
    name = os.path.basename(path)
    if name != _MANIFEST:
        return name == "binding.gyp"
    is_a_member = (os.path.dirname(path) or ".") != project.folder
    has_programs = is_a_member and b'"bin"' in data
    return has_programs or bool(_OWN_SCRIPTS.search(data))
