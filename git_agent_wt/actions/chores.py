"""The work that commands leave to a background process."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import records
from git_agent_wt.repo.repository import Repo


def do(repo: Repo, chores: Sequence[str]) -> None:
    """Whatever fails here is done by the next `gc`, which also says why."""
    started = time.monotonic()
    for chore in sorted(
        chores, key=lambda chore: ["shrink", "gc", "settle", "refill"].index(chore.split(":")[0])
    ):
        kind, _, name = chore.partition(":")
        if kind in ("settle", "refill"):
            # The second of the checkout must be over, and a short run is not to compete with a refill.
            time.sleep(max(0, started + 1 - time.monotonic()))
        with suppress(AgentwtError, OSError):
            _do(repo, kind, name)


def _do(repo: Repo, kind: str, name: str) -> None:
    if kind == "shrink":
        from git_agent_wt.actions import trash

        trash.tidy(repo, expire=False, wait=False)
    elif kind == "gc":
        from git_agent_wt.actions import gc

        gc.gc(repo, wait=False)
    elif kind == "refill":
        from git_agent_wt.actions import pool

        pool.refill(repo)
    elif lock := records.try_lock(repo, name):
        from git_agent_wt.workspace import checkout

        with lock:
            if (record := records.load(repo, name)) and not record.intent:
                checkout.settle_index(repo, record)
