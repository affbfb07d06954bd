"""Notices what changed outside a worktree while its command ran. It may have been the user, so nothing
is ever reverted."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, trees
from git_agent_wt.repo.config import Config
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Reading, Status
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some


class Outside(NamedTuple):
    status: Status | None
    checkout: dict[str, object]
    config: dict[str, list[str]]
    hooks: dict[str, str | None]


def look(repo: Repo) -> Outside:
    status, checkout = None, dict[str, object]()
    listing = repo.git.start("config", "--file", repo.common / "config", "--list", "-z", ok=None)
    if repo.main:
        with suppress(AgentwtError):
            status = Reading(repo.main, repo.common).wait()
            # An ignored folder's own time changes with every build, and says nothing of its files.
            paths = (*status.paths, *(path for path in status.ignored if not path.endswith("/")))
            staged = {change.path for change in status.changes if change.staged}
            checkout = {
                path: (path in staged, files.signature(f"{repo.main}/{path}")) for path in paths
            }
    hooks = {
        os.path.relpath(entry.path, repo.home): files.signature(entry.path)
        for folder in {repo.hooks, repo.common / "hooks"}
        for _, entries in files.walk(folder, on_error=lambda prefix: None)
        for entry in entries
    }
    return Outside(status, checkout, Config(listing.wait().fields).values, hooks)


def warn(worktree: Worktree, before: Outside) -> None:
    repo = worktree.repo
    after = look(repo)
    paths = _changed(before.checkout, after.checkout)
    old, new = before.status, after.status
    if old and new and old.head and new.head and (old.head, old.branch) != (new.head, new.branch):
        with suppress(AgentwtError):
            paths = sorted(
                {*paths, *(each.path for each in trees.differences(repo.git, old.head, new.head))}
            )
        paths.append(f"HEAD (now {new.branch or 'detached'} at {new.head[:7]})")
    elif old and not new:
        paths = ["git can no longer read it"]
    # `git push -u` records the upstream of the worktree's own branch.
    keys = [
        key
        for key in _changed(before.config, after.config)
        if not key.startswith(f"branch.{worktree.branch}.")
    ]
    changes = {
        "the main checkout": paths,
        f"the shared git config ({os.path.relpath(repo.common / 'config', repo.home)})": keys,
        "the git hooks": _changed(before.hooks, after.hooks),
    }
    for what, changed in changes.items():
        if changed:
            advice = "That may have been you; nothing was reverted."
            repo.reporter.tell(
                "warning", f"{what} changed during the run: {some(changed, 10)}. {advice}"
            )


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
