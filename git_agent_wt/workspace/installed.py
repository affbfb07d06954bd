"""What a worktree's dependencies were installed from, and whether that has changed since."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from git_agent_wt.state import provided
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.workspace import ecosystems
from git_agent_wt.workspace.ecosystems import ECOSYSTEMS, MODULES, ProjectFolder

ABSENT = ""
"""In place of a digest: the installation was taken out, or has not been finished."""


def digest(worktree: Worktree, project: ProjectFolder) -> str:
    """Changes with any file of the worktree that decides the installation."""
    inputs = project.inputs(worktree.folder, worktree.git)
    return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:32]


def is_present(worktree: Worktree, project: ProjectFolder) -> bool:
    """Whether the project's dependencies are installed. The trash drops them, so the record alone cannot say."""
    was_installed = str(project) in (worktree.record.installed or ())
    if not was_installed or worktree.record.installed_from.get(str(project)) == ABSENT:
        return False
    return not project.place or (worktree.folder / project.place).exists()


def is_ours_to_replace(worktree: Worktree, project: ProjectFolder) -> bool:
    """Whether an install would overwrite nothing but what `agentwt.deps` has made."""
    if not project.place or not os.path.lexists(worktree.folder / project.place):
        return True
    begun = {*(worktree.record.installed or ()), *worktree.record.installed_from}
    is_ours = any(str(each) in begun for each in _in_its_place(worktree, project))
    return is_ours and not (worktree.folder / project.place).is_symlink()


def _in_its_place(worktree: Worktree, project: ProjectFolder) -> list[ProjectFolder]:
    """The project, and those that install into the same folder."""
    if not project.place:
        return [project]
    return [each for each in ecosystems.configured(worktree.repo) if each.place == project.place]


def outdated(worktree: Worktree) -> list[ProjectFolder]:
    """Our installations that are not known to match the files. Release 1.1 left no note."""
    return [
        project
        for project in ecosystems.configured(worktree.repo)
        if is_present(worktree, project)
        and is_ours_to_replace(worktree, project)
        and worktree.record.installed_from.get(str(project)) != digest(worktree, project)
    ]


def take_out(worktree: Worktree, project: ProjectFolder) -> None:
    """Deletes an installation's ignored files, since pip would keep a package that is no longer listed."""
    for each in _in_its_place(worktree, project):
        worktree.note_installed_from(str(each), ABSENT)
    if project.place:
        worktree.git("clean", "--quiet", "--force", "-dX", "--", f":(literal){project.place}")


def doubts(worktree: Worktree) -> Iterator[str]:
    """Says where an installation that we do not keep up to date is not that of its lock file."""
    repo = worktree.repo
    configured = ecosystems.configured(repo)
    kept_up = {
        project.place
        for project in configured
        if project.lock_file(worktree.folder) and is_ours_to_replace(worktree, project)
    }
    copies = [path.rstrip("/") for path in provided.load(worktree.admin).copies]
    folders = {os.path.dirname(path) or "." for path in (".", *repo.config.link, *copies)}
    likely = [
        ProjectFolder(row, folder) for folder in sorted(folders) for row in ECOSYSTEMS.values()
    ]
    for project in dict.fromkeys([*configured, *likely]):
        if not project.place or project.place in kept_up:
            continue
        if not (lock_file := project.lock_file(worktree.folder)):
            if is_present(worktree, project):
                yield f"the lock file of {project.place} has gone"
            continue
        path = lock_file.relative_to(worktree.folder)
        if repo.source and _is_borrowed(worktree, project.place, copies):
            if not files.same_content(lock_file, repo.source / path):
                yield f"{project.place} is the main checkout's, whose {path} differs"
        elif not worktree.record.scratch and _is_older(worktree, project.place, path):
            yield f"{path} has changed since {project.place} was installed"


def _is_borrowed(worktree: Worktree, place: str, copies: list[str]) -> bool:
    """Whether the installation is the main checkout's: linked, copied, or found above by Node."""
    own = worktree.folder / place
    if os.path.lexists(own):
        return own.is_symlink() or place in copies
    return place == MODULES and (worktree.repo.home / place).exists() and _is_nested(worktree)


def _is_nested(worktree: Worktree) -> bool:
    return files.is_within(worktree.folder, worktree.repo.home)


def _is_older(worktree: Worktree, place: str, lock_file: Path) -> bool:
    """Whether the lock file is not the base's, and was written after the installation last was."""
    folder = worktree.folder / place
    if not folder.is_dir():
        return False
    parts = [folder, *folder.iterdir(), *folder.glob("lib/python*/site-packages")]
    written = (worktree.folder / lock_file).stat().st_mtime_ns
    if written <= max(part.lstat().st_mtime_ns for part in parts):
        return False
    pathspec = f":(literal){lock_file}"
    return bool(worktree.git("diff", "--name-only", worktree.base, "--", pathspec).text)
