"""The guard's look into submodules. Their repositories live in the worktree's admin folder and go with it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.guard.findings import Finding
from git_agent_wt.repo import provided, registry, trees, uncommitted
from git_agent_wt.repo.git import Git, line_joined
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import count, some


class Submodules(NamedTuple):
    findings: list[Finding]
    ignored: list[str]
    heads: dict[str, list[str]]
    """For each checked-out one: its git dir, relative to the admin folder, and its HEAD."""
    untouched: bool


def inspect(worktree: Worktree, checked_out: Mapping[str, Path]) -> Submodules:
    folder, admin = worktree.folder, worktree.admin
    found = Submodules([], [], {}, True)
    paths = {git_dir: path for path, git_dir in checked_out.items()}
    for path, git_dir in checked_out.items():
        state = uncommitted.Reading(folder / path, git_dir).wait()
        state = provided.without_provided(state, folder, admin, prefix=f"{path}/")
        found.ignored.extend(f"{path}/{ignored}" for ignored in state.ignored)
        if state.head:
            found.heads[path] = [str(git_dir.relative_to(admin)), state.head]
        if (
            own := [change.path for change in state.changes if not change.inside_submodule]
            + state.untracked
        ):
            found.findings.append(
                Finding("submodule", f"{path} has uncommitted work: {some(own)}", (path,))
            )
        if operation := uncommitted.paused_operation(registry.module_git(git_dir), git_dir):
            found.findings.append(Finding("submodule", f"{path} has a paused {operation}", (path,)))
    for git_dir in registry.module_dirs(admin):
        name = paths.get(git_dir, str(git_dir.relative_to(admin / "modules")))
        if _only_there(worktree, git_dir, "--all", "--reflog"):
            found = found._replace(untouched=False)
            if commits := _work_in(worktree, git_dir):
                message = f"{name} has {count(len(commits), 'commit')} found nowhere else"
                found.findings.append(Finding("submodule", message, (name,), tuple(commits)))
    return found


def _work_in(worktree: Worktree, git_dir: Path) -> list[str]:
    """A clone brings tags that are on no branch, so a tag counts only for commits that were visited here."""
    commits = _only_there(worktree, git_dir, "HEAD", "--branches", "refs/stash")
    if tagged := [each for each in _only_there(worktree, git_dir, "--tags") if each not in commits]:
        visited = set(_only_there(worktree, git_dir, "--reflog"))
        commits += [each for each in tagged if each in visited]
    return commits


def _only_there(worktree: Worktree, git_dir: Path, *tips: str) -> list[str]:
    """Commits that neither the submodule's remotes, nor the base, nor the main checkout's copy has."""
    git = registry.module_git(git_dir)
    commits = git("rev-list", "--ignore-missing", *tips, "--not", "--remotes").lines
    if commits and (recorded := _gitlinks(worktree.repo.git, worktree.base)):
        known = line_joined([*commits, *(f"^{commit}" for commit in recorded)])
        commits = git(
            "rev-list", "--ignore-missing", "--stdin", "--not", "--remotes", input=known
        ).lines
    twin = worktree.repo.common / git_dir.relative_to(worktree.admin)
    if commits and (twin / "objects").is_dir():
        main = registry.module_git(twin)
        present = main.ids(*commits)
        loose = main("rev-list", "--stdin", "--not", "--all", input=line_joined(present)).lines
        commits = [commit for commit in commits if commit not in present or commit in loose]
    return commits


def _gitlinks(git: Git, commit: str) -> list[str]:
    rows = git("ls-tree", "-r", "-d", "-z", commit).fields if commit else []
    return [row.split()[2] for row in rows if row.startswith(trees.GITLINK)]
