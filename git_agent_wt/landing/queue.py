"""Lets one command at a time change the user's branches and checkouts."""

from __future__ import annotations

from git_agent_wt.git.config import DAY
from git_agent_wt.state.repository import Repo
from git_agent_wt.system.locks import Lock


def turn(repo: Repo) -> Lock:
    """Waits as long as it takes, since a merge ahead of this one may be running a long test."""
    return repo.lock("merge", "the merge queue", at_least=DAY)
