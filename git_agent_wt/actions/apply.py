"""`apply`: a worktree's changes as uncommitted edits in the caller's checkout, all or nothing."""

from __future__ import annotations

from contextlib import suppress

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks
from git_agent_wt.landing.result import MergeResult
from git_agent_wt.lifecycle import locking, select
from git_agent_wt.repo import own_changes, staging, trees
from git_agent_wt.repo.config import DAY
from git_agent_wt.repo.git import GitError
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import merge_command, our_command


def apply(repo: Repo, name: str, caller: Caller) -> MergeResult:
    selected = select.one(repo, name)
    if not repo.caller or repo.caller == selected.folder:
        raise AgentwtError(
            "usage", f"run apply from the checkout that is to get the changes of '{selected.name}'"
        )
    with (
        repo.lock("merge", "the merge queue", at_least=DAY),
        locking.held(selected) as worktree,
    ):
        checks.require_at_rest(worktree, "applied", caller)
        theirs = staging.take(worktree)
        start = own_changes.start_of(worktree, theirs.head, theirs.tree)
        checks.require_landable(worktree, theirs, start, "applied")
        touched = {each.path for each in trees.differences(repo.git, start, theirs.tree)}
        # The files are written through a private index, so the caller's own stays as it is.
        with staging.staged(repo, repo.caller, repo.caller_git_dir, only=touched) as (ours, git):
            merged = trees.three_way(repo.git, start, ours.tree, theirs.tree)
            changes = trees.differences(repo.git, ours.tree, merged.tree)
            unresolved = {change.path for change in ours.status.changes if change.conflicted}
            if blocked := merged.conflicts or checks.in_the_way(
                repo.caller, ours.status, changes, unresolved
            ):
                message = (
                    f"worktree '{worktree.name}' was not applied: it conflicts with your checkout"
                )
                raise ConflictError(
                    message, blocked, f"see its changes: {our_command('diff', worktree.name)}"
                )
            _require_plain_edits(worktree, changes)
            git("update-index", "-q", "--ignore-submodules", "--refresh", ok=(0, 1))
            # The caller's edits look clean in this index, so git would delete those outside a sparse checkout.
            update = ("read-tree", "-u", "--no-recurse-submodules", "--no-sparse-checkout")
            git(*update, "-m", "--dry-run", ours.tree, merged.tree)
            try:
                # Git only warns about a file that it cannot delete.
                if "unable to unlink" in (
                    said := git(*update, "-m", ours.tree, merged.tree, uninterruptible=True).stderr
                ):
                    raise GitError("read-tree", said)
            except GitError:
                with suppress(GitError):
                    git("read-tree", "-m", "-i", ours.tree, merged.tree)
                    git(*update, "--reset", ours.tree, uninterruptible=True)
                raise
    worktree.touch()
    return MergeResult(None, len(changes), None, warnings=tuple(repo.reporter.warnings))


def _require_plain_edits(worktree: Worktree, changes: list[trees.Difference]) -> None:
    """Some changes could show only in the caller's index, which is left alone."""
    repo = worktree.repo
    unfit = {each.path for each in changes if trees.GITLINK in (each.old_mode, each.new_mode)}
    if deleted := {each.path for each in changes if each.new_mode == trees.ABSENT}:
        unfit |= deleted & {
            row[2:] for row in repo.caller_git("ls-files", "-t", "-z").fields if row.startswith("S")
        }
    if unfit:
        why = "a change of a submodule, or a deletion outside a sparse checkout, can only be merged"
        hint = f"land it: {merge_command(worktree.name, worktree.target)}"
        raise ConflictError(
            f"worktree '{worktree.name}' was not applied: {why}", sorted(unfit), hint
        )
