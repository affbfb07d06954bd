"""A worktree's work at one moment: its HEAD, and whatever is uncommitted on top of that."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.changes import staging
from git_agent_wt.changes.staging import Staged
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.git.trees import Difference
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks, messages
from git_agent_wt.state import registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.worktrees import permission


class Work(NamedTuple):
    """A worktree's HEAD and uncommitted files, as they were read. Later edits are no part of it."""

    worktree: Worktree
    staged: Staged
    uncommitted: list[Difference]
    merging: list[str]
    """The commit that a paused merge brings in, if one is paused."""
    message: str | None = None
    """The message for what is uncommitted, from its agent or from `agentwt.messageCommand`."""

    @property
    def needs_commit(self) -> bool:
        return bool(self.uncommitted or self.merging)

    @property
    def wants_message(self) -> bool:
        """Whether `agentwt.messageCommand` has something to describe."""
        worktree = self.worktree
        if self.message or self.merging or not self.uncommitted:
            return False
        if not worktree.repo.config.message_command:
            return False
        # A repair of earlier commits keeps a made-up message, by which a rebase folds it.
        return self.staged.head == worktree.base or not worktree.last_turn.was_repair

    def described(self) -> Work:
        """This work, with a commit message if it wants one. Getting that may be slow, and cost money."""
        if not self.wants_message:
            return self
        message = messages.from_command(self.worktree, self.staged.head, self.staged.tree)
        return self._replace(message=message)

    def described_for_others(self) -> Work:
        """This work, with a message for a commit that may be pushed: never the prompt."""
        return self._replace(message=self.described().message or made_up_message(self))

    def as_commit(self) -> str:
        """HEAD, or a private commit like the one that committing the work would make."""
        if not self.needs_commit:
            return self.staged.head
        parents = [self.staged.head, *self.merging]
        return self.worktree.repo.git.private_commit(
            self.staged.tree, parents, default_message(self)
        )

    def committed_as(self, commit: str) -> Work:
        """This work, once `commit` holds it."""
        tree = trees.tree_of(self.worktree.repo.git, commit)
        return Work(self.worktree, self.staged._replace(head=commit, tree=tree), [], [])


def take(worktree: Worktree, verb: str, caller: Caller) -> Work:
    """Reads the work, or raises if the caller may not have it or a commit would not hold it all."""
    registry.require_folder(worktree)
    permission.require_permitted(worktree, verb, caller)
    is_merging = permission.require_at_rest(worktree, verb)
    staged = staging.take(worktree)
    checks.require_whole(worktree, staged, verb)
    uncommitted = []
    if staged.status.paths:
        uncommitted = trees.differences(worktree.repo.git, staged.head, staged.tree)
    merging = worktree.git.ids("MERGE_HEAD").values() if is_merging else ()
    message = messages.from_agent(worktree, staged.head) if uncommitted else None
    return Work(worktree, staged, uncommitted, list(merging), message)


def default_message(work: Work) -> str:
    """The message for uncommitted work. The first prompt describes a first commit, and no other."""
    is_first = work.staged.head == work.worktree.base
    title = messages.title_of(work.worktree) if is_first else None
    return work.message or title or made_up_message(work)


def made_up_message(work: Work) -> str:
    """A message that has nothing of a prompt in it."""
    is_first = work.staged.head == work.worktree.base
    is_repair = not is_first and work.worktree.last_turn.was_repair
    made_up = messages.repair_message if is_repair else messages.plain_message
    return made_up(work.worktree)


def check_message(message: str | None) -> None:
    """Refuses a commit message that git would not take."""
    if message is not None and not message.strip():
        raise AgentwtError("usage", "the commit message is empty")
    if message and "\0" in message:
        raise AgentwtError("usage", "the commit message contains a NUL character")
