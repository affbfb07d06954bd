"""Where worktrees go: the root folder, which git must not see, and a block of ports for each."""

from __future__ import annotations

import errno
import os
import re
import socket
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state import registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files

# A file at the top of a checkout, what must be in it, and what then goes wrong with a root inside.
_ROOT_PROBLEMS = (
    ("package.json", rb"", "JavaScript tools crawl into worktrees, and Node looks upwards"),
    ("Cargo.toml", rb"(?m)^\W*\[workspace[].]", "cargo looks upwards for its workspace"),
    ("go.work", rb"", "go looks upwards for its workspace"),
    ("Dockerfile", rb"", "a build context takes in the worktrees and their secrets"),
)
_BLOCK = 10


def root_in_checkout(repo: Repo) -> str | None:
    """The root's path in the main checkout, if it lies there. Raises if it holds tracked files."""
    if not repo.main or not files.is_within(repo.root, repo.main):
        return None
    if files.is_within(repo.root, repo.common):
        return None
    path = os.path.relpath(repo.root, repo.main)
    # Hiding such a folder would hide the user's new files there too.
    if repo.config.root and _holds_tracked_files(repo, path):
        message = f"agentwt.root is {path}, which holds tracked files; give it its own folder"
        raise AgentwtError("bad-config", message)
    return path


def trouble_with_root(repo: Repo) -> str | None:
    """Why the default root does not suit this project, unless its user has chosen a root."""
    if not repo.main or repo.config.root:
        return None
    for name, pattern, reason in _ROOT_PROBLEMS:
        path = repo.main / name
        if path.is_file() and re.search(pattern, path.read_bytes()):
            return f"{name}: {reason}"
    return None


def hide_root(repo: Repo) -> None:
    """Keeps a root that lies in the main checkout out of its `git status`.

    The caller holds the registry lock, so that no removal drops the root meanwhile.
    """
    if not (path := root_in_checkout(repo)):
        return
    registry.exclude(repo, registry.literal_pattern(path) + "/")
    own_rules = repo.root / ".gitignore"
    if not os.path.lexists(own_rules) and _is_shown_again(repo, path):
        files.write_atomically(own_rules, registry.ROOT_RULES)


def _is_shown_again(repo: Repo, path: str) -> bool:
    """Whether a `!` line of a `.gitignore`, which outranks `info/exclude`, matches the root."""
    rules = [files.read_line(repo.home / above / ".gitignore") for above in Path(path).parents]
    if not any("!" in (text or "") for text in rules):
        return False
    repo.root.mkdir(parents=True, exist_ok=True)  # git must see that it is a folder
    return repo.git("check-ignore", "--quiet", "--no-index", f"./{path}", ok=(0, 1)).status == 1


def _holds_tracked_files(repo: Repo, path: str) -> bool:
    """A placeholder such as .gitkeep does not count."""
    tracked = repo.git.with_env(GIT_LITERAL_PATHSPECS="1")("ls-files", "-z", "--", path).fields
    return any(not os.path.basename(each).startswith(".") for each in tracked)


def allocate_ports(repo: Repo, worktrees: list[Worktree], wanted: int | None = None) -> int:
    """The first port of a free block: `wanted` if possible, and else the lowest.

    The caller holds the registry lock from loading all `worktrees` until it has saved the record.
    """
    firsts = [worktree.record.port for worktree in worktrees]
    taken = {port for first in firsts if first for port in _block(first)}
    candidates = list(range(repo.config.port_base, 65537 - _BLOCK, _BLOCK))
    if wanted:
        candidates.insert(0, wanted)
    for first in candidates:
        if taken.isdisjoint(_block(first)) and all(map(_is_free, _block(first))):
            return first
    raise AgentwtError("bad-config", f"no block of {_BLOCK} ports is free from agentwt.portBase up")


def _block(first: int) -> range:
    return range(first, first + _BLOCK)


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
