"""Gives a worktree the dependencies that `agentwt.deps` names."""

from __future__ import annotations

from functools import partial

from git_agent_wt.deps import ecosystems, install
from git_agent_wt.deps.ecosystems import Project
from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.workspace import checkout, commands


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
    site = install.Site(worktree.repo, worktree.folder, worktree.git, running)
    for project in lacking(worktree):
        lock_file = project.lock_file(worktree.folder)
        if lock_file and not _is_shared(worktree, project):
            install.install(site, project, lock_file)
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
        site = install.Site(repo, top, git, partial(_run, place, None))
        for project in projects:
            if project.lock_file(top):
                install.keep_ahead(site, project)


def _run(worktree: Worktree, run: str | None, command: str, subfolder: str) -> None:
    commands.run(worktree, "agentwt.deps", command, run, subfolder)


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
