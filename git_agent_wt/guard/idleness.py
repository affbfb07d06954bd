"""Whether anything has happened in a worktree lately."""

from __future__ import annotations

import time
from pathlib import Path

from git_agent_wt.repo import files
from git_agent_wt.repo.worktree import Worktree


def is_idle(worktree: Worktree, seconds: float) -> bool:
    """Whether there was no command, commit or file change for that long."""
    cutoff = time.time() - seconds
    if worktree.record.used > cutoff:
        return False
    # The walk of the whole folder is slow, so it comes last.
    places = (worktree.admin / "logs", worktree.admin / "reftable", worktree.folder)
    return all(_last_change(place) <= cutoff for place in places if files.is_folder(place))


def _last_change(folder: Path) -> float:
    """When anything in the folder was last written. What cannot be read may be changing now."""
    try:
        latest = folder.stat().st_mtime
        for _, entries in files.walk(folder):
            for entry in entries:
                latest = max(latest, entry.stat(follow_symlinks=False).st_mtime)
    except OSError:
        return float("inf")
    return latest
