"""`apply`: a worktree's changes as uncommitted edits in the caller's checkout, all or nothing."""

from __future__ import annotations

from contextlib import suppress

from git_agent_wt.actions import pending, refusal, session
from git_agent_wt.actions.merge import MergeResult
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.repo import own_changes, staging, trees
from git_agent_wt.repo.config import DAY
from git_agent_wt.repo.git import GitError
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import our_command


def apply(repo: Repo, found: Record) -> MergeResult:
    if not repo.caller or repo.caller == found.folder(repo):
        raise AgentwtError(
            "usage", f"run apply from the checkout that is to get the changes of '{found.name}'"
        )
    with (
        repo.lock("merge", "the merge queue", at_least=DAY),
        session.holding(repo, found) as record,
    ):
        pending.require_at_rest(repo, record, "applied")
        theirs = staging.take(repo, record)
        start = own_changes.start_of(repo, record, theirs.head, theirs.tree)
        pending.require_landable(repo, record, theirs, start, "applied")
        touched = {each.path for each in trees.differences(repo.git, start, theirs.tree)}
        # The files are written through a private index, so the caller's own stays as it is.
        with staging.staged(repo, repo.caller, repo.caller_git_dir, only=touched) as (ours, git):
            merged = trees.three_way(repo.git, start, ours.tree, theirs.tree)
            changes = trees.differences(repo.git, ours.tree, merged.tree)
            unresolved = {change.path for change in ours.status.changes if change.conflicted}
            if blocked := merged.conflicts or pending.in_the_way(
                repo.caller, ours.status, changes, unresolved
            ):
                message = (
                    f"worktree '{record.name}' was not applied: it conflicts with your checkout"
                )
                raise ConflictError(
                    message, blocked, f"see its changes: {our_command('diff', record.name)}"
                )
            _require_plain_edits(repo, record, changes)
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
    session.update(repo, record)
    return MergeResult(None, len(changes), None)


def _require_plain_edits(repo: Repo, record: Record, changes: list[trees.Difference]) -> None:
    """Some changes could show only in the caller's index, which is left alone."""
    unfit = {each.path for each in changes if trees.GITLINK in (each.old_mode, each.new_mode)}
    if deleted := {each.path for each in changes if each.new_mode == trees.ABSENT}:
        unfit |= deleted & {
            row[2:] for row in repo.caller_git("ls-files", "-t", "-z").fields if row.startswith("S")
        }
    if unfit:
        why = "a change of a submodule, or a deletion outside a sparse checkout, can only be merged"
        hint = f"land it: {refusal.landing(record.name, record.target)}"
        raise ConflictError(f"worktree '{record.name}' was not applied: {why}", sorted(unfit), hint)
