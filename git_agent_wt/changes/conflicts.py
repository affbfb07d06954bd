"""The conflicts that are still in a worktree's files: unresolved ones, and markers left behind."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from git_agent_wt.git import trees
from git_agent_wt.git.calls import Git
from git_agent_wt.state.worktree import Worktree

if TYPE_CHECKING:
    from git_agent_wt.changes.staging import Staged

_USUAL_SIZE = 7
_BYTES_THAT_TELL_A_BINARY = 8000  # as in git


def unresolved(git: Git, worktree: Worktree, staged: Staged) -> list[str]:
    """An agent that edits a conflict away has resolved it, even without `git add`.

    Many conflicts have no markers, so the file must also differ from what the merge left there,
    which is noted as AUTO_MERGE.
    """
    conflicted = [change.path for change in staged.status.changes if change.conflicted]
    if not conflicted:
        return []
    left = worktree.git.ids("AUTO_MERGE").get("AUTO_MERGE", staged.tree)
    edited = {change.path for change in trees.differences(git, left, staged.tree)}
    marked = suspects(worktree.folder, conflicted)
    return [path for path in conflicted if path not in edited or path in marked]


def suspects(folder: Path, paths: Iterable[str]) -> list[str]:
    """The files on disk that have a line like a conflict marker. Git is not asked."""
    return [path for path in paths if _markers(_text_of(folder / path), f"{_USUAL_SIZE},")]


def with_new_markers(git: Git, worktree: Worktree, start: str, tree: str) -> list[str]:
    """The files of the tree that have markers which they did not have at the start.

    A marker is as long as git would write it there, so the attribute `conflict-marker-size` lets
    a file show some.
    """
    changes = {each.path: each for each in trees.differences(git, start, tree)}
    moved = {each.old_id for each in changes.values()}
    written = [path for path, each in changes.items() if each.new_id not in moved]
    found = []
    for path in suspects(worktree.folder, written):
        change = changes[path]
        is_new = change.old_mode in (trees.ABSENT, trees.GITLINK)
        before = b"" if is_new else git("cat-file", "blob", change.old_id).raw
        size = _marker_size(worktree, path)
        if _markers(_text_of(worktree.folder / path), size) - _markers(before, size):
            found.append(path)
    return found


def _marker_size(worktree: Worktree, path: str) -> str:
    value = worktree.git("check-attr", "-z", "conflict-marker-size", "--", path).fields[2]
    return value if re.fullmatch(r"[1-9][0-9]{0,3}", value) else str(_USUAL_SIZE)


def _markers(text: bytes, size: str) -> Counter[bytes]:
    """The lines that open or close a conflict. `size` is how often a pattern repeats the sign."""
    if b"<<<" not in text and b">>>" not in text:
        return Counter()
    return Counter(re.findall(rf"(?m)^(?:<{{{size}}}|>{{{size}}}) [^\r\n]*".encode(), text))


def _text_of(path: Path) -> bytes:
    """A text file's bytes. Empty for anything else."""
    with suppress(OSError):
        if os.path.isfile(path) and not os.path.islink(path):
            with open(path, "rb") as file:
                start = file.read(_BYTES_THAT_TELL_A_BINARY)
                return b"" if b"\0" in start else start + file.read()
    return b""
