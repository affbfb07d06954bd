"""Refuses a name, folder or branch that some file system, or git, would take for an existing one."""

from __future__ import annotations

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, names, records
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import shell


def require_free(worktree: Worktree, branch_may_exist: bool = False, hint: str = "") -> None:
    """Raises if something is in the way of a worktree that is about to be made or restored."""
    clash = _record_clash(worktree) or _folder_clash(worktree)
    clash = clash or _branch_clash(worktree, branch_may_exist)
    if clash:
        message, usual_hint = clash
        raise AgentwtError("name-taken", message, hint or usual_hint)


def check_upstream(worktree: Worktree) -> None:
    """Refuses a branch name that would inherit a foreign upstream, which `git push` would follow.

    A removed branch's settings stay, since we write no shared config.
    """
    section = f"branch.{worktree.branch}"
    if not (upstream := worktree.repo.config.get(f"{section}.merge")):
        return
    message = (
        f"an earlier branch '{worktree.branch}' has left its upstream, {upstream}, in git's config"
    )
    hint = f"drop that: {shell('git', 'config', '--remove-section', section)}"
    if upstream != worktree.ref:
        raise AgentwtError("name-taken", message, hint)
    worktree.repo.reporter.tell("warning", f"{message}; {hint}")


def _record_clash(worktree: Worktree) -> tuple[str, str] | None:
    name = worktree.name
    for other in records.folder_names(worktree.repo):
        if other == worktree.folder.name:
            spelling = "" if other == name else f", as {other}"
            hint = "choose another name, or reuse it with --resume"
            return f"worktree '{name}' already exists{spelling}", hint
        if names.folded(other) == names.key(name):
            difference = "only in letter case or Unicode form"
            return f"'{name}' differs from worktree '{other}' {difference}", "choose another name"
    return None


def _folder_clash(worktree: Worktree) -> tuple[str, str] | None:
    root = worktree.folder.parent
    for other in files.names_in(root):
        if names.folded(other) == names.key(worktree.name):
            return f"{root / other} already exists", "choose another name"
    return None


def _branch_clash(worktree: Worktree, may_exist: bool) -> tuple[str, str] | None:
    hint = "choose another name, or --branch"
    wanted = names.folded(worktree.branch)
    listing = worktree.repo.git("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads")
    for branch in listing.lines:
        other = names.folded(branch)
        if branch == worktree.branch:
            if not may_exist:
                return f"branch '{branch}' already exists", hint
        elif files.is_within(other, wanted) or files.is_within(wanted, other):
            return f"branch '{branch}' is in the way of '{worktree.branch}'", hint
    return None
