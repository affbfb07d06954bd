"""A worktree's work at one moment: its HEAD, and whatever is uncommitted on top of that."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.changes import staging
from git_agent_wt.changes.staging import Staged
from git_agent_wt.errors import AgentwtError
from git_agent_wt.gate import ignored_sources
from git_agent_wt.git import trees
from git_agent_wt.git.trees import Difference
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks, messages
from git_agent_wt.state import registry
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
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
    is_interim: bool = False
    """What is uncommitted is a repair's, or is committed only for one. No hook sees that commit."""
    ignored_sources: list[str] = []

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
        """This work, for a commit that the user has asked for, and that stays as it is."""
        return self.described()._replace(is_interim=False)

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
        staged = self.staged._replace(head=commit, tree=tree)
        return Work(self.worktree, staged, [], [], ignored_sources=self.ignored_sources)


def take(worktree: Worktree, verb: str, caller: Caller, any_size: bool = False) -> Work:
    """Reads the work, or raises if the caller may not have it or a commit would not hold it all."""
    registry.require_folder(worktree)
    permission.require_permitted(worktree, verb, caller)
    is_merging = permission.require_at_rest(worktree, verb)
    staged = staging.take(worktree, any_size)
    checks.require_whole(worktree, staged, verb)
    uncommitted = []
    if staged.status.paths:
        uncommitted = trees.differences(worktree.repo.git, staged.head, staged.tree)
    merging = worktree.git.ids("MERGE_HEAD").values() if is_merging else ()
    message = messages.from_agent(worktree, staged.head) if uncommitted else None
    is_interim = not message and _is_of_a_repair(worktree, staged, is_merging)
    hidden = ignored_sources.find(worktree, staged.status)
    return Work(worktree, staged, uncommitted, list(merging), message, is_interim, hidden)


def _is_of_a_repair(worktree: Worktree, staged: Staged, is_merging: bool) -> bool:
    """Whether what is uncommitted only mends earlier commits. A branch that stays gets real ones."""
    if is_merging:
        return messages.is_interim(files.read_line(worktree.admin / "MERGE_MSG") or "")
    has_commits = staged.head != worktree.base
    return worktree.last_turn.was_repair and has_commits and not worktree.record.branch_stays


def default_message(work: Work) -> str:
    """The message for uncommitted work. A backlog's item describes a first commit, and no other."""
    is_first = work.staged.head == work.worktree.base
    title = messages.public_title(work.worktree) if is_first else None
    message = work.message or title or messages.naming_files(work.uncommitted)
    return messages.interim(message) if work.is_interim else message


def check_message(message: str | None) -> None:
    """Refuses a commit message that git would not take."""
    if message is not None and not message.strip():
        raise AgentwtError("usage", "the commit message is empty")
    if message and "\0" in message:
        raise AgentwtError("usage", "the commit message contains a NUL character")
