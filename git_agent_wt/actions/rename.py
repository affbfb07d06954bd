"""`rename`: gives a worktree, its folder and its branch a new name."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, report
from git_agent_wt.verbs.working import RenameRequest
from git_agent_wt.wording import shell
from git_agent_wt.worktrees import new_name, renaming, select


@dataclass(frozen=True)
class Renamed:
    """The worktree as it now is."""

    worktree: report.Worktree
    operation: str


def rename(repo: Repo, request: RenameRequest) -> Renamed:
    """Renames the worktree. A branch that is not named after it keeps its name."""
    names.check(request.new)
    worktree = select.one(repo, request.old)
    if not worktree.is_ours:
        hint = f"move it with git: {shell('git', 'worktree', 'move', worktree.folder)} NEW-PATH"
        raise AgentwtError(
            "usage", f"git agentwt did not make the worktree '{worktree.name}'", hint
        )
    branch = worktree.branch
    prefix = repo.config.branch_prefix
    if branch == prefix + worktree.name and not worktree.record.branch_stays:
        branch = names.branch(prefix, request.new)
    entry = journal.new_entry("rename", [], request.owner)
    goal = new_name.Goal(request.new, branch)
    renamed = new_name.give(worktree, goal, Caller(request.owner), entry)
    _warn_of_what_has_the_old_name(worktree, renamed)
    return Renamed(describe.describe(renamed), entry.id)


def _warn_of_what_has_the_old_name(before: Worktree, after: Worktree) -> None:
    tell = after.repo.reporter.tell
    renaming.warn_of_virtualenvs(after)
    if after.branch != before.branch and after.repo.config.get(f"branch.{before.branch}.merge"):
        tell("warning", f"{before.branch} stays on the remote; push still updates that")
    if (said := after.conversation) and said.has_begun:
        tell("warning", "a follow-up will start a new conversation: some clients find it by folder")
