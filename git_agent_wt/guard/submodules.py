"""The guard's look into submodules.

Their repositories live in the worktree's admin folder, and go with it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from git_agent_wt.git import trees, uncommitted
from git_agent_wt.git.calls import Git, line_joined
from git_agent_wt.guard.findings import Finding
from git_agent_wt.state import provided, registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import count, some


@dataclass
class Submodules:
    """What a worktree's submodules hold. Paths are relative to the worktree."""

    findings: list[Finding] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    heads: dict[str, list[str]] = field(default_factory=dict)
    """For each checked-out one: its git dir, relative to the admin folder, and its HEAD."""
    untouched: bool = True
    """Whether none has a commit of its own, not even in a reflog."""


def inspect(worktree: Worktree, checked_out: Mapping[str, Path]) -> Submodules:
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
    """Those of the commits that this repository lacks, or that none of its refs reaches."""
    present = git.ids(*commits)
    unreachable = git("rev-list", "--stdin", "--not", "--all", input=line_joined(present)).lines
    return [commit for commit in commits if commit not in present or commit in unreachable]


def _gitlinks(git: Git, commit: str) -> list[str]:
    """The submodule commits that this commit records."""
    if not commit:
        return []
    rows = git("ls-tree", "-r", "-d", "-z", commit).fields
    return [row.split()[2] for row in rows if row.startswith(trees.GITLINK)]
