"""Notices what changed outside a worktree while its command ran.

It may have been the user, so nothing is ever reverted.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, provided, trees
from git_agent_wt.repo.config import Config
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Reading, Status
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import some


class Outside(NamedTuple):
    """The main checkout, the shared config, the hooks and the linked folders at one moment."""

    status: Status | None
    checkout: dict[str, object]
    config: dict[str, list[str]]
    hooks: dict[str, str | None]
    linked: dict[str, str]


def look(repo: Repo) -> Outside:
    """Takes the snapshot that `warn` compares with."""
    listing = repo.git.start("config", "--file", repo.common / "config", "--list", "-z", ok=None)
    status = None
    if repo.main:
        with suppress(AgentwtError):
            status = Reading(repo.main, repo.common).wait()
    checkout = _file_states(repo, status) if status else {}
    hooks = _hook_signatures(repo)
    source = repo.source or repo.home
    linked = {path: provided.fingerprint((source / path).resolve()) for path in repo.config.link}
    return Outside(status, checkout, Config(listing.wait().fields).values, hooks, linked)


def _file_states(repo: Repo, status: Status) -> dict[str, object]:
    """For each uncommitted or ignored file, a value that changes when it is edited or staged."""
    # An ignored folder's own time changes with every build, and says nothing of its files.
    paths = status.paths + [path for path in status.ignored if not path.endswith("/")]
    staged = {change.path for change in status.changes if change.staged}
    return {path: (path in staged, files.signature(f"{repo.main}/{path}")) for path in paths}


def _hook_signatures(repo: Repo) -> dict[str, str | None]:
    signatures = {}
    for folder in {repo.hooks, repo.common / "hooks"}:
        for _, entries in files.walk(folder, on_error=lambda prefix: None):
            for entry in entries:
                signatures[os.path.relpath(entry.path, repo.home)] = files.signature(entry.path)
    return signatures


def warn(worktree: Worktree, before: Outside) -> None:
    """Warns of each kind of thing that has changed since the snapshot."""
    repo = worktree.repo
    after = look(repo)
    # `git push -u` records the upstream of the worktree's own branch.
    own_keys = f"branch.{worktree.branch}."
    keys = [key for key in _changed(before.config, after.config) if not key.startswith(own_keys)]
    config_file = os.path.relpath(repo.common / "config", repo.home)
    changes = {
        "the main checkout": _changes_in_checkout(repo, before, after),
        f"the shared git config ({config_file})": keys,
        "the git hooks": _changed(before.hooks, after.hooks),
        "what agentwt.link shares": _changed(before.linked, after.linked),
    }
    for what, changed in changes.items():
        if changed:
            news = f"{what} changed during the run: {some(changed, 10)}."
            repo.reporter.tell("warning", f"{news} That may have been you; nothing was reverted.")


def _changes_in_checkout(repo: Repo, before: Outside, after: Outside) -> list[str]:
    old = before.status
    new = after.status
    if old and not new:
        return ["git can no longer read it"]
    paths = _changed(before.checkout, after.checkout)
    if not (old and old.head and new and new.head):
        return paths
    if (old.head, old.branch) == (new.head, new.branch):
        return paths
    with suppress(AgentwtError):
        committed = [each.path for each in trees.differences(repo.git, old.head, new.head)]
        paths = sorted({*paths, *committed})
    return [*paths, f"HEAD (now {new.branch or 'detached'} at {new.head[:7]})"]


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(key for key in {*before, *after} if before.get(key) != after.get(key))
