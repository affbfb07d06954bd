"""`pool`: how many spare checkouts are kept ready."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.actions import enter, origin
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.config import Config
from git_agent_wt.repo.repository import Repo
from git_agent_wt.workspace import spares

_WAIT_SECONDS = 3600


@dataclass(frozen=True)
class Pool:
    size: int
    ready: int


def report(repo: Repo) -> Pool:
    return Pool(repo.config.pool_size, len(spares.ready(repo)))


def resize(repo: Repo, size: int) -> Pool:
    repo.require_writable()
    if size and (repo.config.sparse or repo.config.is_on("core.sparseCheckout")):
        raise AgentwtError(
            "unsupported", "spares are whole checkouts, and worktrees here are sparse"
        )
    commit = origin.resolve(repo, None, None, False).base if size else None
    if size or repo.config.get("agentwt.poolSize") is not None:
        repo.git("config", "--local", "--replace-all", "agentwt.poolSize", str(size))
    enter.hide_root(repo)
    with repo.lock("pool", "the pool", _WAIT_SECONDS):
        spares.resize(repo, size, commit)
    return Pool(size, len(spares.ready(repo)))


def refill(repo: Repo) -> None:
    """In the background. Refills queue, so that a claim during one is not forgotten."""
    with repo.lock("pool", "the pool", _WAIT_SECONDS):
        config = Config(repo.git("config", "--list", "-z").fields)
        if not config.is_on("core.sparseCheckout"):
            spares.resize(repo, config.pool_size, origin.resolve(repo, None, None, False).base)
