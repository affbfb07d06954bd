"""A block of ports for each worktree."""

from __future__ import annotations

import errno
import socket

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree

BLOCK = 10


def allocate(repo: Repo, wanted: int | None = None) -> int:
    """The first port of a free block: `wanted` if possible, and else the lowest.

    The caller holds the registry lock until it has saved the record.
    """
    firsts = [worktree.record.port for worktree in Worktree.load_all(repo)]
    taken = {port for first in firsts if first for port in _block(first)}
    candidates = list(range(repo.config.port_base, 65537 - BLOCK, BLOCK))
    if wanted:
        candidates.insert(0, wanted)
    for first in candidates:
        if taken.isdisjoint(_block(first)) and all(map(_is_free, _block(first))):
            return first
    raise AgentwtError("bad-config", f"no block of {BLOCK} ports is free from agentwt.portBase up")


def _block(first: int) -> range:
    return range(first, first + BLOCK)


def _is_free(port: int) -> bool:
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            with socket.socket(family) as probe:
                probe.bind(("", port))
        except OSError as error:
            # Any other error is a machine without IPv6, or a sandbox that forbids listening.
            if error.errno == errno.EADDRINUSE:
                return False
    return True
