"""`--confine`: bubblewrap makes everyone else's files read-only, against accidents only."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import TypeVar

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state import admins
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.verbs.running import Running

How = TypeVar("How", bound=Running)

# bwrap stays as the command's parent and would die of a Ctrl-C that the command survives. So it
# runs with those signals ignored, and the launcher gives them back.
_IGNORING = ("/bin/sh", "-c", 'trap "" INT QUIT TERM HUP; exec "$@"', "sh")
_LAUNCHER = """
import os, signal, sys
for name in "INT", "QUIT", "TERM", "HUP", "PIPE", "XFSZ":
    signal.signal(getattr(signal, "SIG" + name), signal.SIG_DFL)
try:
    os.execvp(sys.argv[1], sys.argv[1:])
except OSError as error:
    print("cannot start", ascii(sys.argv[1]) + ":", error.strerror, file=sys.stderr)
    sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
"""
_WHOLE_SYSTEM = ("--dev-bind", "/", "/")
# The parts of the git dir that belong to the main checkout, or to all.
_SHARED = (
    "config",
    "config.worktree",
    "hooks",
    "info",
    "HEAD",
    "logs/HEAD",
    "index",
    "worktrees",
    "modules",
    "agentwt",
)


def require() -> str:
    """The path of a bubblewrap that works here."""
    if not (program := shutil.which("bwrap")):
        message = "--confine needs bubblewrap (bwrap), which was not found"
        on_linux = sys.platform == "linux"
        hint = "install the package bubblewrap" if on_linux else "it exists only on Linux"
        raise AgentwtError("cannot-confine", message, hint)
    _probe(program)
    return program


@cache  # a backlog asks for each task
def _probe(program: str) -> None:
    with SPAWNING:
        probe = subprocess.run([program, *_WHOLE_SYSTEM, "true"], capture_output=True, input=b"")
    if probe.returncode:
        reason = os.fsdecode(probe.stderr).strip()
        message = f"--confine needs bubblewrap, which does not work here: {reason}"
        raise AgentwtError("cannot-confine", message)


def where_possible(repo: Repo, request: How) -> How:
    """The request of an agent with full access, confined if this machine can do that."""
    try:
        require()
    except AgentwtError as error:
        if not request.confine:
            warning = f"the agent may run any command, and is not confined: {error.message}"
            repo.reporter.warn_once(warning)
        return request
    return request.replace(confine=True)


def command(worktree: Worktree) -> list[str]:
    """The words to put before a command to confine it to the worktree."""
    # If the folder were absent, the command could make it and put hooks there.
    (worktree.repo.common / "hooks").mkdir(exist_ok=True)
    options = [*_WHOLE_SYSTEM, *_mounts(worktree), "--chdir", str(worktree.folder)]
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER]
    return [*_IGNORING, require(), *options, "--", *launcher]


def _mounts(worktree: Worktree) -> list[str]:
    binds = {path.resolve(): "--ro-bind-try" for path in _read_only_paths(worktree)}
    # The git dir itself stays writable: git makes lock files there whenever it deletes a ref.
    for path in (worktree.repo.common, worktree.folder.resolve(), worktree.admin):
        binds[path] = "--bind"
    mounts = []
    for path in sorted(binds):  # a later mount covers an earlier one, so parents go first
        mounts += [binds[path], str(path), str(path)]
    return mounts


def _read_only_paths(worktree: Worktree) -> list[Path]:
    repo = worktree.repo
    paths = [worktree.folder.parent, repo.hooks]
    paths += [repo.common / name for name in _SHARED]
    for other in admins.checkouts(repo):
        if other.path == worktree.folder:
            continue
        paths.append(other.path)
        if other.branch:  # git does not move a branch whose reflog it cannot write
            paths.append(repo.common / "logs/refs/heads" / other.branch)
    return paths
