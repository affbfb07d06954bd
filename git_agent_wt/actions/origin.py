"""Where a new worktree starts: a commit, a pull request, or the caller's uncommitted work."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import own_changes
from git_agent_wt.repo.repository import Repo


class Origin(NamedTuple):
    base: str
    target: str | None
    carried: bool = False


def resolve(repo: Repo, base: str | None, pr: int | None, carry: bool) -> Origin:
    if (base is not None) + (pr is not None) + carry > 1:
        raise AgentwtError(
            "usage", "--base, --pr and --carry each say where to start; give only one"
        )
    if pr is not None:
        return Origin(_fetch_pull_request(repo, pr), repo.branch)
    if base is not None or (repo.config.base and not carry):
        return Origin(_commit(repo, base), repo.branch)
    if not repo.head:
        raise AgentwtError("no-commit", "there is no commit to start from; make a first commit")
    carried = _carry(repo) if carry else None
    return Origin(carried or repo.head, repo.branch, bool(carried))


def _commit(repo: Repo, given: str | None) -> str:
    revision = repo.config.base if given is None else given
    git = repo.caller_git
    # In two steps, since `:/text` would swallow the suffix.
    found = git("rev-parse", "--verify", "--quiet", "--end-of-options", revision, ok=None).text
    if found.isalnum() and (commit := git.ids(f"{found}^{{commit}}")):
        return commit.popitem()[1]
    source = "agentwt.base" if given is None else "the base"
    raise AgentwtError("bad-revision", f"{source} is '{revision}', which is not a commit")


def _carry(repo: Repo) -> str | None:
    from git_agent_wt.repo import staging, trees

    if not repo.caller:
        raise AgentwtError("usage", "--carry needs a checkout to carry from")
    with staging.staged(repo, repo.caller, repo.caller_git_dir) as (taken, _):
        staging.warn_of_omissions(repo, taken, "of what is carried")
    if taken.tree == trees.tree_of(repo.git, taken.head):
        return None
    return repo.git.private_commit(taken.tree, [taken.head], own_changes.CARRIED)


def _fetch_pull_request(repo: Repo, number: int) -> str:
    remotes = repo.git("remote").lines
    # In a fork, pull requests are opened against the remote that is usually called upstream.
    preferred = ["upstream", repo.config.get(f"branch.{repo.branch}.remote"), "origin", *remotes]
    layouts = (f"refs/pull/{number}/head", f"refs/merge-requests/{number}/head")
    tried = [remote for remote in dict.fromkeys(preferred) if remote and remote in remotes]
    with repo.reporter.progress(f"fetching pull request {number}"):
        for remote in tried:
            for line in repo.git("ls-remote", "--", remote, *layouts).lines[:1]:
                commit, ref = line.split("\t")
                quiet = (
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--no-recurse-submodules",
                    "--refmap=",
                )
                repo.git("fetch", *quiet, "--no-auto-maintenance", "--", remote, ref)
                return _commit(repo, commit)
    where = f"on {' or '.join(tried)}" if tried else "because the repository has no remote"
    raise AgentwtError("bad-revision", f"pull request {number} was not found {where}")
