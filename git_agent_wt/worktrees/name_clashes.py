"""Refuses a name, folder or branch that some file system, or git, would take for an existing one."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state import admins
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import Hint, shell


class _Clash(NamedTuple):
    message: str
    hint: str


def require_free(worktree: Worktree, branch_may_exist: bool = False, hint: str | Hint = "") -> None:
    """Raises if something is in the way of a worktree that is about to get its name."""
    clash = _place_clash(worktree)
    if not clash and not worktree.record.branch_stays:
        clash = _branch_clash(worktree, _refs(worktree), branch_may_exist)
    if clash:
        raise AgentwtError("name-taken", clash.message, hint or clash.hint)


def require_free_for_new_branch(worktree: Worktree, base: str | None) -> None:
    """Raises if a new worktree's name is taken. If its name or base is a branch, `--on` may have been meant."""
    # A scratch worktree's name is random, and git itself refuses a branch that clashes.
    refs = [] if worktree.record.scratch else _refs(worktree, base)
    if clash := _place_clash(worktree) or _branch_clash(worktree, refs, may_exist=False):
        raise AgentwtError("name-taken", *clash)
    check_upstream(worktree)
    if worktree.record.group:  # only one attempt could be on the branch
        return
    for word in filter(None, (worktree.name, base)):
        if any(_is_branch_called(ref, word) for ref in refs):
            _hint_at_borrowing(worktree, word)
            return


def _refs(worktree: Worktree, base: str | None = None) -> list[str]:
    """All local branches, and the remote ones that its name or base could mean."""
    patterns = ["refs/heads", f"refs/remotes/*/{worktree.name}"]
    if base and not names.ref_problem(base):
        patterns.append(f"refs/remotes/{base}")
    return worktree.repo.git("for-each-ref", "--format=%(refname)", *patterns).lines


def _is_branch_called(ref: str, word: str) -> bool:
    return bool(re.fullmatch(rf"refs/(heads|remotes(/[^/]+)?)/{re.escape(word)}", ref))


def _hint_at_borrowing(worktree: Worktree, word: str) -> None:
    from git_agent_wt.worktrees import borrowing

    repo = worktree.repo
    for checkout in admins.checkouts(repo)[1:]:
        if checkout.branch == worktree.name:
            note = f"'{worktree.name}' now means this new worktree, and no longer {checkout.path}"
            repo.reporter.tell("note", note)
    with suppress(AgentwtError):  # it could not be had
        if borrowing.require(repo, word).name != repo.default_branch:
            repo.reporter.tell("hint", borrowing.hint(word))


def _place_clash(worktree: Worktree) -> _Clash | None:
    if worktree.is_ours:
        return _record_clash(worktree) or _folder_clash(worktree)
    taken = [checkout.path for checkout in admins.checkouts(worktree.repo)]
    if os.path.lexists(worktree.folder) or worktree.folder in taken:
        return _Clash(f"{worktree.folder} already exists", "move it aside")
    return None


def check_upstream(worktree: Worktree) -> None:
    """Refuses a branch name that would inherit a foreign upstream, which `git push` would follow.

    A removed branch's settings stay, for its restore.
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


def _record_clash(worktree: Worktree) -> _Clash | None:
    name = worktree.name
    everyone = [*Worktree.load_all(worktree.repo), *Worktree.load_planned(worktree.repo)]
    for other in (each.folder.name for each in everyone if each.id != worktree.id):
        if other == worktree.folder.name:
            spelling = "" if other == name else f", as {other}"
            hint = "choose another name, or reuse it with --resume"
            return _Clash(f"worktree '{name}' already exists{spelling}", hint)
        if names.folded(other) == names.key(name):
            difference = "only in letter case or Unicode form"
            return _Clash(
                f"'{name}' differs from worktree '{other}' {difference}", "choose another name"
            )
    return None


def _folder_clash(worktree: Worktree) -> _Clash | None:
    root = worktree.folder.parent
    for other in files.names_in(root):
        if names.folded(other) == names.key(worktree.name):
            return _Clash(f"{root / other} already exists", "choose another name")
    return None


def _branch_clash(worktree: Worktree, refs: Sequence[str], may_exist: bool) -> _Clash | None:
    hint = "choose another name, or --branch"
    wanted = names.folded(worktree.branch)
    local = [ref.removeprefix("refs/heads/") for ref in refs if ref.startswith("refs/heads/")]
    for branch in local:
        other = names.folded(branch)
        if branch == worktree.branch:
            if not may_exist:
                return _Clash(
                    f"branch '{branch}' already exists",
                    f"to work on it: {shell('--on', branch)}; else {hint}",
                )
        elif files.is_within(other, wanted) or files.is_within(wanted, other):
            return _Clash(f"branch '{branch}' is in the way of '{worktree.branch}'", hint)
    return None
