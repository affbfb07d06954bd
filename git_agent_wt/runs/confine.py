"""`--confine`: bubblewrap makes everyone else's files read-only. It guards against accidents only."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import registry
from git_agent_wt.repo.git import SPAWNING
from git_agent_wt.repo.worktree import Worktree

# bwrap stays as the command's parent and would die of a Ctrl-C that the command survives, so it runs
# with those signals ignored, and this gives them back.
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
        hint = (
            "install the package bubblewrap"
            if sys.platform == "linux"
            else "it exists only on Linux"
        )
        raise AgentwtError(
            "cannot-confine", "--confine needs bubblewrap (bwrap), which was not found", hint
        )
    with SPAWNING:
        probe = subprocess.run(
            [program, "--dev-bind", "/", "/", "true"], capture_output=True, input=b""
        )
    if probe.returncode:
        reason = os.fsdecode(probe.stderr).strip()
        raise AgentwtError(
            "cannot-confine", f"--confine needs bubblewrap, which does not work here: {reason}"
        )
    return program


def command(worktree: Worktree) -> list[str]:
    """The git dir itself stays writable, because git makes lock files there whenever it deletes a ref."""
    repo = worktree.repo
    folder = worktree.folder
    (repo.common / "hooks").mkdir(exist_ok=True)
    others = [each for each in registry.checkouts(repo) if each.path != folder]
    closed = [each.path for each in others]
    # Git does not move a branch whose reflog it cannot write.
    closed += [repo.common / "logs/refs/heads" / each.branch for each in others if each.branch]
    closed += [folder.parent, repo.hooks, *(repo.common / name for name in _SHARED)]
    binds = dict.fromkeys((path.resolve() for path in closed), "--ro-bind-try")
    binds |= dict.fromkeys((repo.common, folder.resolve(), worktree.admin), "--bind")
    # A later mount covers an earlier one, so parents go first.
    mounts = [word for path in sorted(binds) for word in (binds[path], str(path), str(path))]
    launcher = (sys.executable, "-I", "-S", "-c", _LAUNCHER)
    return [
        *_IGNORING,
        require(),
        "--dev-bind",
        "/",
        "/",
        *mounts,
        "--chdir",
        str(folder),
        "--",
        *launcher,
    ]
