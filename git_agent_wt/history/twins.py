"""Refuses a tree that has two paths of which a checkout's disk could hold only one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from git_agent_wt.errors import ConflictError
from git_agent_wt.git import spelling, trees
from git_agent_wt.git.calls import Git
from git_agent_wt.git.names import folded
from git_agent_wt.git.trees import Difference
from git_agent_wt.system import files


class Clash(ConflictError):
    """A new file's path differs from another only in case or in Unicode form."""

    def __init__(self, new: str, other: str) -> None:
        message = f"{new} and {other} are one name to this disk"
        super().__init__(message, [new, other], "rename one of them first")


def require_none(git: Git, checkout: Path, tree: str, changes: Sequence[Difference]) -> None:
    """Raises if the changes that lead to `tree` add a twin. Twin folders merely share their files."""
    added = [change.path for change in changes if change.old_mode == trees.ABSENT]
    if not added or not spelling.is_ignored_in(checkout):
        return
    leaves = set(git("ls-tree", "-r", "-z", "--full-tree", "--name-only", tree).fields)
    folders = {folder for path in leaves for folder in files.ancestors(path)}
    twins = spelling.by_folded(leaves | folders)
    for path in added:
        for new in (path, *files.ancestors(path)):
            for other in twins.get(folded(new), ()):
                if other != new and not {new, other} <= folders:
                    raise Clash(new, other)
