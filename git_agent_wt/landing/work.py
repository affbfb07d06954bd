"""A worktree's work at one moment: its HEAD, and whatever is uncommitted on top of that."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks
from git_agent_wt.repo import registry, staging, trees
from git_agent_wt.repo.staging import Staged
from git_agent_wt.repo.trees import Difference
from git_agent_wt.repo.worktree import Worktree


class Work(NamedTuple):
    """Later edits of the files are not part of it."""

    worktree: Worktree
    staged: Staged
    uncommitted: list[Difference]
    merging: list[str]
    """The commit that a paused merge brings in, if one is paused."""

    @property
    def needs_commit(self) -> bool:
        return bool(self.uncommitted or self.merging)

    def as_commit(self) -> str:
        """HEAD, or a private commit like the one that committing the work would make."""
        if not self.needs_commit:
            return self.staged.head
        parents = [self.staged.head, *self.merging]
        return self.worktree.repo.git.private_commit(
            self.staged.tree, parents, default_message(self.worktree)
        )

    def committed_as(self, commit: str) -> Work:
        """The same work, once that commit holds it."""
        tree = trees.tree_of(self.worktree.repo.git, commit)
        return Work(self.worktree, self.staged._replace(head=commit, tree=tree), [], [])


def take(worktree: Worktree, verb: str, caller: Caller) -> Work:
    """Reads the work, or raises if the caller may not have it or a commit would not hold it all."""
    registry.require_folder(worktree)
    checks.require_permitted(worktree, verb, caller)
    is_merging = checks.require_at_rest(worktree, verb)
    staged = staging.take(worktree)
    checks.require_whole(worktree, staged, verb)
    uncommitted = []
    if staged.status.paths:
        uncommitted = trees.differences(worktree.repo.git, staged.head, staged.tree)
    merging = worktree.git.ids("MERGE_HEAD").values() if is_merging else ()
    return Work(worktree, staged, uncommitted, list(merging))


def default_message(worktree: Worktree) -> str:
    """The message for uncommitted work, where the caller gave none."""
    return f"Work from worktree {worktree.name}"


def check_message(message: str | None) -> None:
    """Refuses a commit message that git would not take."""
    if message is not None and not message.strip():
        raise AgentwtError("usage", "the commit message is empty")
    if message and "\0" in message:
        raise AgentwtError("usage", "the commit message contains a NUL character")
