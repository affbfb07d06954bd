"""Git settings that spread a checkout over several processes."""

from __future__ import annotations

import os

from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo


def in_parallel(repo: Repo, git: Git) -> Git:
    """Even on two cores, eight workers are as quick as two, and each maps less of the pack."""
    if repo.config.get("checkout.workers"):
        return git
    return git.with_config(
        f"checkout.workers={max(os.cpu_count() or 0, 8)}", "checkout.thresholdForParallelism=500"
    )
