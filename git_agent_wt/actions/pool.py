"""`pool`: how many spare checkouts are kept ready."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import start_point
from git_agent_wt.repo.config import Config
from git_agent_wt.repo.repository import Repo
from git_agent_wt.workspace import root, spares


@dataclass(frozen=True)
class Pool:
    """How many spares are wanted, and how many there are."""

    size: int
    ready: int


def report(repo: Repo) -> Pool:
    """The pool as it is."""
    return Pool(repo.config.pool_size, len(spares.ready(repo)))


def resize(repo: Repo, size: int) -> Pool:
    """Sets `agentwt.poolSize`, and makes or deletes spares to match."""
    repo.require_writable()
    if not size:
        spares.turn_off(repo)
        return Pool(0, len(spares.ready(repo)))
    if repo.config.sparse or repo.config.is_on("core.sparseCheckout"):
        message = "spares are whole checkouts, and worktrees here are sparse"
        raise AgentwtError("unsupported", message)
    commit = start_point.resolve(repo).base
    spares.store_size(repo, size)
    root.hide(repo)
    with spares.lock(repo):
        spares.resize(repo, size, commit)
    return Pool(size, len(spares.ready(repo)))


def refill(repo: Repo) -> None:
    """Makes up the pool's number. Refills queue, so that a claim during one is not forgotten."""
    with spares.lock(repo):
        current = Config(repo.git("config", "--list", "-z").fields)
        if not current.is_on("core.sparseCheckout"):
            spares.resize(repo, current.pool_size, start_point.resolve(repo).base)
