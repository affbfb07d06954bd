"""`logs`: what a detached run or a compared test wrote."""

from __future__ import annotations

import time
from collections.abc import Iterator

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.runs import log_file
from git_agent_wt.worktrees.select import Found

_BLOCK_BYTES = 1 << 16
_LONGEST_TEXT = 32 << 20


def read(found: Found, follow: bool) -> Iterator[bytes]:
    """The log, in blocks. With `follow`, it goes on until the run has ended."""
    with log_file.opened(found) as file:
        while True:
            more_may_come = follow and leases.is_busy(found.worktree)
            while block := file.read(_BLOCK_BYTES):
                yield block
            if not more_may_come:
                return
            time.sleep(0.1)


def as_text(blocks: Iterator[bytes]) -> str:
    """The whole log. Raises if it is too long to hold in memory."""
    whole = bytearray()
    for block in blocks:
        whole += block
        if len(whole) > _LONGEST_TEXT:
            raise AgentwtError(
                "large-file", "the log is longer than 32 MiB; read it without --json"
            )
    return whole.decode(errors="replace")
