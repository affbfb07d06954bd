"""`pool`: how many spare checkouts are kept ready."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import Config
from git_agent_wt.state.repository import Repo
from git_agent_wt.verbs.setup import PoolRequest
from git_agent_wt.workspace import dependencies, kept, places, spares
from git_agent_wt.worktrees import recover, starting


@dataclass(frozen=True)
class Pool:
    """How many spares are wanted, how many there are, and the dependencies that are kept."""

    size: int
    ready: int
    installations: int
    installation_bytes: int


def pool(repo: Repo, request: PoolRequest) -> Pool:
    """Reports the pool, once it has any size that was asked for."""
    if request.size is not None:
        _resize(repo, request.size)
    wanted = repo.config.pool_size if request.size is None else request.size
    sizes = [installation.about.bytes for installation in kept.load_all(repo)]
    return Pool(wanted, len(spares.ready(repo)), len(sizes), sum(sizes))


def _resize(repo: Repo, size: int) -> None:
    """Sets `agentwt.poolSize`, and makes or deletes spares to match."""
    repo.require_writable()
    kept.trim(repo)
    if not size:
        spares.turn_off(repo)
        return
    if repo.config.sparse or repo.config.is_on("core.sparseCheckout"):
        message = "spares are whole checkouts, and worktrees here are sparse"
        raise AgentwtError("unsupported", message)
    commit = starting.resolve(repo).base
    spares.store_size(repo, size)
    with repo.lock_registry():
        places.hide_root(repo)
        recover.note_location(repo)
    with spares.lock(repo):
        dependencies.keep_ahead(repo, commit)
        spares.resize(repo, size, commit)


def refill(repo: Repo) -> None:
    """Makes up the pool's number. Refills queue, so that a claim during one is not forgotten."""
    with spares.lock(repo):
        kept.trim(repo)
        current = Config(repo.git("config", "--list", "-z").fields)
        if not current.is_on("core.sparseCheckout"):
            spares.resize(repo, current.pool_size, starting.resolve(repo).base)
