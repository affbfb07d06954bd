"""Gives a worktree the dependencies that `agentwt.deps` names."""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.calls import Git
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import shell
from git_agent_wt.workspace import checkout, ecosystems, kept, recipe, supervisor
from git_agent_wt.workspace.ecosystems import Project, Reuse
from git_agent_wt.workspace.kept import About
from git_agent_wt.workspace.recipe import Recipe


def lacking(worktree: Worktree) -> list[Project]:
    """The projects that the worktree has a lock file for, and no installation."""
    return [
        project
        for project in ecosystems.configured(worktree.repo)
        if project.lock_file(worktree.folder) and not _is_installed(worktree, project)
    ]


def _is_installed(worktree: Worktree, project: Project) -> bool:
    """The trash drops installations, so the record alone cannot say."""
    if str(project) not in (worktree.record.installed or ()):
        return False
    into = project.ecosystem.into
    return not into or (worktree.folder / project.folder / into).exists()


def install_lacking(worktree: Worktree, run: str | None) -> None:
    """Installs them in order, and raises at the first that fails."""
    running = partial(_run, worktree, run)
    site = Site(worktree.repo, worktree.folder, worktree.git, running)
    for project in lacking(worktree):
        lock_file = project.lock_file(worktree.folder)
        if lock_file and not _is_shared(worktree, project):
            _install_at(site, project, lock_file)
            _hide(worktree, project)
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
        site = Site(repo, top, git, partial(_run, place, None))
        for project in projects:
            if project.lock_file(top):
                _keep_one_ahead(site, project)


def _run(worktree: Worktree, run: str | None, command: str, subfolder: str) -> None:
    supervisor.run_step(worktree, "agentwt.deps", command, run, subfolder)


def _is_shared(worktree: Worktree, project: Project) -> bool:
    """Warns if the installer would write through a link: `npm ci` begins by emptying the folder."""
    into = (worktree.folder / project.folder / (project.ecosystem.into or "")).resolve()
    if files.is_within(into, worktree.folder.resolve()):
        return False
    warning = f"{project} was not installed: it would write through a link, to {into}"
    worktree.repo.reporter.tell("warning", warning)
    return True


def _hide(worktree: Worktree, project: Project) -> None:
    """A project that has no virtualenv of its own may have no rule to ignore ours."""
    folder = worktree.folder / project.folder / ecosystems.VIRTUALENV
    is_ours = project.ecosystem.into == ecosystems.VIRTUALENV and folder.is_dir()
    if is_ours and not (folder / ".gitignore").exists():
        files.write_atomically(folder / ".gitignore", "*\n")


# Installs one project's dependencies: from a kept installation if it can, and else afresh.
# Only what no script has touched is kept. An install script may read the sources, or write its
# folder's path down, so all of them run in each worktree.


class Site(NamedTuple):
    """A checkout to install in."""

    repo: Repo
    top: Path
    git: Git
    run: Callable[[str, str], None]
    """Runs shell code in a subfolder, and raises if it fails."""


def _install_at(site: Site, project: Project, lock_file: Path) -> None:
    """Leaves what a fresh install would."""
    reuse = project.ecosystem.reuse
    made_from = _recipe(site, project)
    if reuse and made_from and (about := _unpacked(site, project, reuse, made_from)):
        if _ran_scripts(site, project, reuse, made_from, about):
            return
        kept.take_out(site.top, about.places)
    site.run(project.install_command(lock_file), project.folder)


def _keep_one_ahead(site: Site, project: Project) -> None:
    """Makes sure that the project's installation is kept, if it is of a kind that can be."""
    reuse = project.ecosystem.reuse
    if reuse and (made_from := _recipe(site, project)):
        with kept.lock(site.repo, made_from.key):
            if not kept.load(site.repo, made_from.key):
                _unpack_and_keep(site, project, reuse, made_from)


def _recipe(site: Site, project: Project) -> Recipe | None:
    """None where nothing may be reused. What is there already may be anyone's."""
    reuse = project.ecosystem.reuse
    if not reuse or not site.repo.config.deps_size:
        return None
    made_from = recipe.of(project, reuse, site.top, site.git)
    if not made_from or any(os.path.lexists(site.top / place) for place in made_from.places):
        return None
    return made_from


def _unpacked(site: Site, project: Project, reuse: Reuse, made_from: Recipe) -> About | None:
    """Puts the packages in place. Of several callers at once, only the first runs the installer."""
    repo = site.repo
    if repo.config.pool_size:
        repo.chores.add("refill")
    with kept.lock(repo, made_from.key):
        if not (installation := kept.load(repo, made_from.key)):
            return _unpack_and_keep(site, project, reuse, made_from)
    if not _can_be_built(installation.about, reuse):
        return None
    if not kept.provide(repo, installation, site.top):
        return None
    repo.reporter.tell("note", f"reused the dependencies of {project}")
    return installation.about


def _unpack_and_keep(site: Site, project: Project, reuse: Reuse, made_from: Recipe) -> About:
    repo = site.repo
    site.run(reuse.unpack, project.folder)
    about = kept.survey(str(project), site.top, made_from.places)
    to_keep = about
    if not _can_be_built(about, reuse):
        to_keep = about._replace(places=[], bytes=0)  # only that fact is worth remembering
    if to_keep.bytes < repo.config.deps_size:
        with suppress(OSError), repo.reporter.progress("keeping the dependencies"):
            kept.add(repo, made_from.key, to_keep, site.top)
        repo.chores.add("refill")  # which also deletes what no longer fits
    return about


def _can_be_built(about: About, reuse: Reuse) -> bool:
    return not about.unbuilt or bool(reuse.build)


def _ran_scripts(
    site: Site, project: Project, reuse: Reuse, made_from: Recipe, about: About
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
