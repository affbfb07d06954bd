"""`diff`: all of a worktree's changes, committed or not, through git's own diff."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import own_changes, staging
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import shell


def sides(repo: Repo, record: Record, other: Record | None) -> tuple[str, str]:
    """From where its changes begin to the worktree, or from the worktree to the other one."""
    taken = [staging.take(repo, each) for each in filter(None, (record, other))]
    for each in taken:
        staging.warn_of_omissions(repo, each, "of the diff")
    if other:
        return taken[0].tree, taken[1].tree
    return own_changes.start_of(repo, record, taken[0].head, taken[0].tree), taken[0].tree


def text(
    repo: Repo, between: tuple[str, str], options: Sequence[str] = (), paths: Sequence[str] = ()
) -> str:
    """A plain patch, whatever the user's settings."""
    plain = ("--no-ext-diff", "--no-color", "--no-relative", "--src-prefix=a/", "--dst-prefix=b/")
    result = _here(repo)("diff", *plain, *options, *between, "--", *paths, ok=(0, 1, 129))
    if result.status == 129:
        raise AgentwtError("usage", f"git diff does not take {shell(*options)}")
    return result.raw.decode(errors="replace")


def show(repo: Repo, between: tuple[str, str], options: Sequence[str], paths: Sequence[str]) -> int:
    """Lends git our own output, so that it brings its colours and its pager. Returns its exit status."""
    return _here(repo)(
        "diff", *options, *between, "--", *paths, stdout=sys.stdout, stderr=sys.stderr, ok=None
    ).status


def changed(repo: Repo, between: tuple[str, str], paths: Sequence[str]) -> list[str]:
    return _here(repo)(
        "diff", "--name-only", "--no-renames", "--no-relative", "-z", *between, "--", *paths
    ).fields


def _here(repo: Repo) -> Git:
    """Paths are relative to the caller's directory, as they are for git."""
    return Git.at(repo.cwd, repo.caller_git_dir, repo.caller) if repo.caller else repo.git
