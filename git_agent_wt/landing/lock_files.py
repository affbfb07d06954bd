"""A lock file in conflict: its package manager makes it again, and that is checked against both sides."""

from __future__ import annotations

import re
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from git_agent_wt.git import trees
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.workspace import ecosystems, supervisor

_WORD = re.compile(rb"""[^\s"',:;(){}\[\]]+""")
_DIGIT = re.compile(rb"\d")
_NO_PIN = re.compile(rb'^#.*|^content-hash = .*|"hash":\s*\{[^}]*\}', re.MULTILINE)
"""Comments, and Poetry's and pipenv's digests of the manifest."""


class LockFile(NamedTuple):
    """A lock file in conflict, with the pins of each side of the merge."""

    path: str
    command: str
    base: Counter[bytes]
    work: Counter[bytes]
    target: Counter[bytes]

    def remake(self, worktree: Worktree) -> None:
        """Has the package manager make the file fit the manifests."""
        folder = str(PurePosixPath(self.path).parent)
        supervisor.run_step(worktree, "the package manager", self.command, subfolder=folder)

    def has_both_sides(self, worktree: Worktree) -> bool:
        """Whether the file now has the target's pins, changed as the work has changed its own."""
        file = worktree.folder / self.path
        now = _pins(file.read_bytes() if file.is_file() else b"")
        dropped_by_work = self.base - self.work
        added_by_target = self.target - self.base
        added_by_work_alone = self.work - self.base - added_by_target
        missing = (self.target - dropped_by_work) + added_by_work_alone - now
        come_back = (now - self.work - added_by_target) & dropped_by_work
        return not missing and not come_back

    def put_in_conflict(self, worktree: Worktree) -> None:
        """Gives the file its conflict back."""
        worktree.git("checkout", "--merge", "--", f":(literal){self.path}")


def take_the_targets(worktree: Worktree, conflicts: Sequence[str]) -> dict[str, LockFile]:
    """Resolves for the target each lock file that can be made again, and returns those by path."""
    git = worktree.git
    taken = {}
    for path in conflicts:
        row = ecosystems.of_lock_file(PurePosixPath(path).name)
        if not row or not row.relock or not shutil.which(row.program):
            continue
        stages = git("ls-files", "-z", "--unmerged", "--", f":(literal){path}").fields
        ids = {stage: oid for _, oid, stage, *_ in map(str.split, stages)}
        if "2" not in ids or "3" not in ids:  # one side has deleted it
            continue
        blobs = trees.blobs(git, ids.values())
        sides = (_pins(blobs.get(ids.get(stage, ""), b"")) for stage in "123")
        if not git("checkout", "MERGE_HEAD", "--", f":(literal){path}", ok=None).status:
            taken[path] = LockFile(path, row.relock, *sides)
    return taken


def _pins(content: bytes) -> Counter[bytes]:
    """The words that have a digit: in any format, those are the versions, digests and addresses."""
    return Counter(filter(_DIGIT.search, _WORD.findall(_NO_PIN.sub(b"", content))))
