"""The guard's look at what lies inside a worktree: submodules, repositories and unreadable places.

Only a walk of the folder shows them all. The repositories of submodules live in the worktree's
admin folder, and go with it.
"""

from __future__ import annotations

import os
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from git_agent_wt.git import trees, uncommitted
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.guard.findings import Finding, about
from git_agent_wt.state import provided, registry
from git_agent_wt.state.admins import Checkout
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import count, some


@dataclass
class Contents:
    """What a walk found, by paths relative to the folder."""

    submodules: dict[str, Path] = field(default_factory=dict)
    """The git dir of each checked-out submodule, at any depth."""
    repositories: list[str] = field(default_factory=list)
    bare: list[str] = field(default_factory=list)
    worktrees: list[str] = field(default_factory=list)
    """Worktrees of a repository that lies outside the folder."""
    unreadable: list[str] = field(default_factory=list)

    @property
    def holds_a_repository(self) -> bool:
        """Whether there is a repository of any kind. A place that cannot be read may hide one."""
        return any((self.submodules, self.repositories, self.bare, self.worktrees, self.unreadable))


def survey(folder: Path, admin: Path | None = None, skip: Container[str] = ()) -> Contents:
    """Walks the folder, except for the paths in `skip`. `admin` is its own git dir, if any."""
    found = Contents()

    def note_unreadable(prefix: str) -> None:
        found.unreadable.append(prefix or ".")

    for prefix, entries in files.walk(folder, on_error=note_unreadable):
        names = {entry.name for entry in entries}
        path = prefix.rstrip("/") or "."
        if path in skip:
            entries.clear()
        elif ".git" in names:
            entries[:] = [entry for entry in entries if entry.name != ".git"]
            if prefix or not admin:
                _note_checkout(found, folder, path, admin)
        elif looks_like_a_git_dir(names):
            found.bare.append(path)
    return found


def looks_like_a_git_dir(names: Container[str]) -> bool:
    """Whether a folder with these names in it is a bare repository."""
    return "HEAD" in names and "objects" in names and "refs" in names


def _note_checkout(found: Contents, folder: Path, path: str, admin: Path | None) -> None:
    """Notes what kind of checkout the `.git` at `path` makes it, if any."""
    git_dir = files.linked_git_dir(folder / path)
    if not git_dir:
        # Some tools leave an empty `.git` file, to stop git's search for a repository.
        dot_git = folder / path / ".git"
        if os.path.lexists(dot_git / "HEAD") or os.path.isdir(dot_git / "objects"):
            found.repositories.append(path)
    elif admin and files.is_within(git_dir, admin / "modules"):
        found.submodules[path] = git_dir
    elif (git_dir / "commondir").exists() and not files.is_within(git_dir, folder.resolve()):
        found.worktrees.append(path)
    elif git_dir.exists():
        found.repositories.append(path)


def nested_findings(
    worktree: Worktree,
    inside: Contents,
    untracked: list[str],
    ignored: list[str],
    checkouts: Iterable[Checkout],
) -> list[Finding]:
    """Names what is nested, from the walk of the folder, its status and git's list of worktrees."""
    worktrees = {*inside.worktrees, *_registered_within(worktree.folder, checkouts)}
    repositories = _without_provided(worktree, _repositories(inside, untracked, ignored))
    return [
        *about("nested-repo", sorted(repositories - worktrees)),
        *about("contains-worktree", sorted(worktrees)),
    ]


def _registered_within(folder: Path, checkouts: Iterable[Checkout]) -> list[str]:
    paths = [checkout.path for checkout in checkouts if checkout.path != folder]
    return [
        str(path.relative_to(folder))
        for path in paths
        if files.is_within(path, folder) and path.exists()
    ]


def _repositories(inside: Contents, untracked: list[str], ignored: list[str]) -> set[str]:
    found = set(inside.repositories)
    # A status lists a nested repository as one path that ends in a slash.
    found.update(path.rstrip("/") for path in untracked if path.endswith("/"))
    # A bare repository that the project tracks, as a test fixture, is no one's work.
    not_tracked = {*untracked, *ignored}
    found.update(path for path in inside.bare if _is_listed(f"{path}/HEAD", not_tracked))
    return found


def _is_listed(file: str, paths: set[str]) -> bool:
    """Whether a status's paths name the file, or a folder that it is in."""
    return file in paths or any(f"{folder}/" in paths for folder in files.ancestors(file))


def _without_provided(worktree: Worktree, repositories: set[str]) -> set[str]:
    """The repositories, less those that set-up made and no one has changed since."""
    if not repositories:
        return repositories
    known = provided.load(worktree.admin)
    return {path for path in repositories if not known.is_unchanged(worktree.folder, f"{path}/")}


@dataclass
class Submodules:
    """What a worktree's submodules hold. Paths are relative to the worktree."""

    findings: list[Finding] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    heads: dict[str, list[str]] = field(default_factory=dict)
    """For each checked-out one: its git dir, relative to the admin folder, and its HEAD."""
    untouched: bool = True
    """Whether none has a commit of its own, not even in a reflog."""


def inspect_submodules(worktree: Worktree, checked_out: Mapping[str, Path]) -> Submodules:
    """Looks at the files of the checked-out submodules, and at the commits of all of them.

    `checked_out` gives the git dir for each path.
    """
    found = Submodules()
    for path, git_dir in checked_out.items():
        _look_at_checkout(worktree, path, git_dir, found)
    paths = {git_dir: path for path, git_dir in checked_out.items()}
    for git_dir in registry.module_dirs(worktree.admin):
        name = paths.get(git_dir, str(git_dir.relative_to(worktree.admin / "modules")))
        _look_at_commits(worktree, name, git_dir, found)
    return found


def _look_at_checkout(worktree: Worktree, path: str, git_dir: Path, found: Submodules) -> None:
    status = uncommitted.Reading(worktree.folder / path, git_dir).wait()
    status = provided.without_provided(status, worktree.folder, worktree.admin, prefix=f"{path}/")
    found.ignored += [f"{path}/{ignored}" for ignored in status.ignored]
    if status.head:
        found.heads[path] = [str(git_dir.relative_to(worktree.admin)), status.head]
    changed = [change.path for change in status.changes if not change.inside_submodule]
    if work := changed + status.untracked:
        message = f"{path} has uncommitted work: {some(work)}"
        found.findings.append(Finding("submodule", message, (path,)))
    if operation := uncommitted.paused_operation(registry.module_git(git_dir), git_dir):
        found.findings.append(Finding("submodule", f"{path} has a paused {operation}", (path,)))


def _look_at_commits(worktree: Worktree, name: str, git_dir: Path, found: Submodules) -> None:
    if not _only_there(worktree, git_dir, "--all", "--reflog"):
        return
    found.untouched = False
    if commits := _work_in(worktree, git_dir):
        message = f"{name} has {count(len(commits), 'commit')} found nowhere else"
        found.findings.append(Finding("submodule", message, (name,), tuple(commits)))


def _work_in(worktree: Worktree, git_dir: Path) -> list[str]:
    """The commits that someone made in the submodule and has not abandoned.

    A clone brings tags that are on no branch, so a tag counts only for commits in a reflog.
    """
    commits = _only_there(worktree, git_dir, "HEAD", "--branches", "refs/stash")
    tagged = _only_there(worktree, git_dir, "--tags")
    if only_tagged := [commit for commit in tagged if commit not in commits]:
        visited = set(_only_there(worktree, git_dir, "--reflog"))
        commits += [commit for commit in only_tagged if commit in visited]
    return commits


def _only_there(worktree: Worktree, git_dir: Path, *tips: str) -> list[str]:
    """The commits that the submodule's remotes, the base and the main checkout's copy all lack."""
    git = registry.module_git(git_dir)
    commits = git("rev-list", "--ignore-missing", *tips, "--not", "--remotes").lines
    if commits and (in_base := _gitlinks(worktree.repo.git, worktree.base)):
        revisions = line_joined(commits + [f"^{commit}" for commit in in_base])
        flags = ("--ignore-missing", "--stdin", "--not", "--remotes")
        commits = git("rev-list", *flags, input=revisions).lines
    main_copy = worktree.repo.common / git_dir.relative_to(worktree.admin)
    if commits and (main_copy / "objects").is_dir():
        commits = _on_no_ref(registry.module_git(main_copy), commits)
    return commits


def _on_no_ref(git: Git, commits: list[str]) -> list[str]:
    """The commits that this repository lacks, or that none of its refs reaches."""
    present = git.ids(*commits)
    unreachable = git("rev-list", "--stdin", "--not", "--all", input=line_joined(present)).lines
    return [commit for commit in commits if commit not in present or commit in unreachable]


def _gitlinks(git: Git, commit: str) -> list[str]:
    """The submodule commits that this commit records."""
    if not commit:
        return []
    rows = git("ls-tree", "-r", "-d", "-z", commit).fields
    return [row.split()[2] for row in rows if row.startswith(trees.GITLINK)]
