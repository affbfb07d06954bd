"""Installs one project's dependencies: from a kept installation if it can, and else afresh.

Only what no script has touched is kept. An install script may read the sources, or write its
folder's path down, so all of them run in each worktree.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.deps import kept, recipe
from git_agent_wt.deps.ecosystems import Project, Reuse
from git_agent_wt.deps.kept import About
from git_agent_wt.deps.recipe import Recipe
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import shell


class Site(NamedTuple):
    """A checkout to install in."""

    repo: Repo
    top: Path
    git: Git
    run: Callable[[str, str], None]
    """Runs shell code in a subfolder, and raises if it fails."""


def install(site: Site, project: Project, lock_file: Path) -> None:
    """Leaves what a fresh install would."""
    reuse = project.ecosystem.reuse
    made_from = _recipe(site, project)
    if reuse and made_from and (about := _unpacked(site, project, reuse, made_from)):
        if _ran_scripts(site, project, reuse, made_from, about):
            return
        kept.take_out(site.top, about.places)
    site.run(project.install_command(lock_file), project.folder)


def keep_ahead(site: Site, project: Project) -> None:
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
