"""Where a worktree's branch goes, which branch it is proposed for, and fetching both."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.forge import calls
from git_agent_wt.git.calls import QUIET_FETCH
from git_agent_wt.state import lineage
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import some


class RemoteBranch(NamedTuple):
    """A branch, under its name on a remote."""

    remote: str
    branch: str
    becomes_upstream: bool = False
    """Whether a push to it also makes it the upstream."""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def name(self) -> str:
        return f"{self.remote}/{self.branch}"

    @property
    def tracking_ref(self) -> str:
        return f"refs/remotes/{self.name}"


def destination(worktree: Worktree) -> RemoteBranch:
    """Where to push: the upstream, unless it is on another remote or work lands on it; else the same name."""
    remote = _remote_of(worktree)
    upstream = upstream_of(worktree.repo, worktree.branch)
    if not upstream or upstream.ref in landing_refs(worktree):
        return RemoteBranch(remote, worktree.branch, becomes_upstream=True)
    if upstream.remote != remote:  # as from a fork
        return RemoteBranch(remote, worktree.branch)
    return upstream


def upstream_of(repo: Repo, branch: str) -> RemoteBranch | None:
    """The branch that a local one tracks."""
    ref = repo.config.get(f"branch.{branch}.merge") or ""
    if not ref.startswith("refs/heads/"):
        return None
    remote = repo.config.get(f"branch.{branch}.remote") or ""
    return RemoteBranch(remote, ref.removeprefix("refs/heads/"))


def landing_refs(worktree: Worktree) -> set[str]:
    """The branches that work lands on, under their names here and upstream."""
    repo = worktree.repo
    targets = [each.target for each in (worktree, *lineage.live_parents(worktree))]
    branches = [branch for branch in (*targets, repo.default_branch) if branch]
    upstreams = [repo.config.get(f"branch.{branch}.merge") for branch in branches]
    return {*(f"refs/heads/{branch}" for branch in branches), *filter(None, upstreams)}


def _remote_of(worktree: Worktree) -> str:
    """Chooses the remote: as git's own push does, then the target's remote, `origin`, or the only one."""
    config = worktree.repo.config
    remotes = config.remotes
    keys = (
        f"branch.{worktree.branch}.pushRemote",
        "remote.pushDefault",
        f"branch.{worktree.branch}.remote",
        f"branch.{worktree.target}.remote",
    )
    for remote in (*map(config.get, keys), "origin"):
        if remote in remotes:
            return str(remote)
    if len(remotes) == 1:
        return remotes[0]
    if not remotes:
        raise AgentwtError("no-remote", "the repository has no remote to push to")
    hint = "choose one: git config remote.pushDefault REMOTE"
    raise AgentwtError("no-remote", f"it could be pushed to {some(remotes)}", hint)


def on_remote(repo: Repo, branch: str, fallback: str) -> RemoteBranch:
    """A local branch's upstream, or else its namesake on the remote `fallback`."""
    upstream = upstream_of(repo, branch)
    if upstream and upstream.remote in repo.config.remotes:
        return upstream
    return RemoteBranch(fallback, branch)


def remote_for_requests(worktree: Worktree, pushed_to: str) -> str:
    """The remote that takes the worktree's pull requests, which in a fork is not the one that is pushed to."""
    repo = worktree.repo
    remotes = repo.config.remotes
    for remote in remotes:
        if chosen_repository(repo, remote) is not None:
            return remote
    if "upstream" in remotes:
        return "upstream"
    lowest = (worktree, *lineage.live_parents(worktree))[-1]
    return on_remote(repo, lowest.target or repo.default_branch or "", pushed_to).remote


def chosen_repository(repo: Repo, remote: str) -> str | None:
    """The path of the repository for requests, as `gh` or `glab` has noted it on a remote.

    It is empty if they mean the remote's own, and None if they have noted nothing there.
    """
    for key in ("gh-resolved", "glab-resolved-base", "glab-resolved"):
        for mark in repo.config.values.get(f"remote.{remote}.{key}", ()):
            if mark == "base":
                return ""
            if mark and mark.partition(":")[0] != "head":
                return mark.removeprefix("base:")
    return None


def settings(repo: Repo, remote: str) -> list[str]:
    """Settings with which a remote's relative path means in a worktree what it does at home."""
    keys = (f"remote.{remote}.url", f"remote.{remote}.pushurl")
    urls = [url for key in keys for url in repo.config.values.get(key, ()) if url]
    relative = [url for url in urls if not os.path.isabs(url) and os.path.exists(repo.home / url)]
    return [f"url.{repo.home / url}.insteadOf={url}" for url in relative]


def fetch(repo: Repo, remote: str, wanted: Sequence[RemoteBranch]) -> None:
    """Updates remote-tracking refs only: the usual ones, and the wanted, which a shallow clone lacks."""
    usual = repo.config.values.get(f"remote.{remote}.fetch", ())
    refspecs = [each for each in usual if each and (":refs/remotes/" in each or each[0] == "^")]
    # Unlike a name, a pattern may match nothing.
    refspecs += [f"+{each.ref}*:{each.tracking_ref}*" for each in wanted if each.remote == remote]
    if refspecs:
        calls.run(repo, "git", *repo.git.prefix, "fetch", *QUIET_FETCH, "--", remote, *refspecs)
