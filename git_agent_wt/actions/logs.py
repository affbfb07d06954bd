"""`logs`: what a detached run or a compared test wrote."""

from __future__ import annotations

import time
from collections.abc import Iterator

from git_agent_wt.guard import leases
from git_agent_wt.lifecycle.select import Found
from git_agent_wt.runs import log_file

_BLOCK_BYTES = 1 << 16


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
