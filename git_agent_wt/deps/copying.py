"""Copies a folder of many small files. Several `cp` at once take a fifth of Python's time."""

from __future__ import annotations

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from git_agent_wt.repo.spawning import SPAWNING

_AS_CLONES = "--reflink=auto" if sys.platform == "linux" else "-c"
_MOST_AT_ONCE = 4


def copy_folder(source: Path, destination: Path) -> None:
    """Makes the destination, with the source's files, modes and links. Raises OSError if it cannot."""
    names = [f"./{name}" for name in os.listdir(source)]
    destination.mkdir(parents=True)
    count = min(os.cpu_count() or 1, _MOST_AT_ONCE, len(names))
    with ExitStack() as running:
        copiers = []
        for first in range(count):
            command = ["cp", "-pPR", _AS_CLONES, *names[first::count], str(destination)]
            with SPAWNING:
                copier = subprocess.Popen(command, cwd=source, stderr=subprocess.DEVNULL)
            copiers.append(running.enter_context(copier))
            running.callback(copier.kill)  # if we are interrupted
        statuses = [copier.wait() for copier in copiers]
    if any(statuses):
        raise OSError(f"{source} could not be copied")
