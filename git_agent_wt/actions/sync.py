"""`sync`: merges the target into a worktree, leaving any conflict there for an agent to resolve."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing import checks, committing
from git_agent_wt.lifecycle import locking, select
from git_agent_wt.repo import git_hooks, own_changes, provided, trees
from git_agent_wt.repo.git import Git, GitError, nul_joined
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Reading, Status
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import our_command, shell, some
from git_agent_wt.workspace import submodules


@dataclass(frozen=True)
class Synced:
    commit: str | None
    """The worktree's new HEAD; None if it already had all of the target."""
    files: int
    conflicts: tuple[str, ...] = ()


def sync(repo: Repo, name: str | None, caller: Caller) -> Synced:
    selected = select.one(repo, name)
    with locking.held(selected) as worktree:
        if not (tip := own_changes.target_tip(repo.git, worktree)):
            why = (
                f"its target, {worktree.target}, is gone"
                if worktree.target
                else "it was made from a detached HEAD"
            )
            raise AgentwtError(
                "no-target", f"worktree '{worktree.name}' has no branch to sync with: {why}"
            )
        committing.record_pending(worktree, None, "synced", caller)
        worktree.touch()
        folder, admin = worktree.folder, worktree.admin
        git = git_hooks.with_users_hooks(worktree, worktree.git).with_config(
            "maintenance.auto=false"
        )
        status = Reading(folder, admin).wait()
        if git.is_ancestor(tip, "HEAD"):
            return Synced(None, 0)
        incoming = trees.differences(git, git("merge-base", "HEAD", tip).text, tip)
        tracked = set(git("ls-files", "-z").fields)
        arriving = [
            each for each in incoming if each.path not in tracked or each.path in status.paths
        ]
        _make_room(worktree, checks.in_the_way(folder, status, arriving, set(status.paths)), status)
        flags = ("--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-autostash")
        try:
            git(
                "merge",
                *flags,
                "-m",
                f"Merge branch '{worktree.target}' into {worktree.branch}",
                tip,
                uninterruptible=True,
            )
        except GitError:
            if not (
                conflicts := [
                    each.path for each in Reading(folder, admin).wait().changes if each.conflicted
                ]
            ):
                raise
            if worktree.record.carried:
                start = own_changes.span(git, worktree, str(status.head), tip).start
                conflicts = _settle_carried(git, start, tip, conflicts)
            if conflicts:
                raise ConflictError(
                    f"{worktree.target} conflicts with '{worktree.name}'; the conflict is now in the worktree",
                    conflicts,
                    f"have an agent resolve it: {our_command('run', '--name', worktree.name, '--resume', '--')} AGENT",
                    f"or edit the files in {folder}",
                    f"then land it: {our_command('merge', worktree.name)}",
                ) from None
            committing.git_commit(worktree, git, None)
        finally:
            submodules.follow(worktree, str(status.head))
        head = git("rev-parse", "HEAD").text
        return Synced(head, len(trees.differences(git, str(status.head), head)))


def _make_room(worktree: Worktree, blocked: list[str], status: Status) -> None:
    """Set-up's edit of a tracked file, such as a lock file, gives way to the target's. Nothing else does."""
    repo = worktree.repo
    folder, known = worktree.folder, provided.load(worktree.admin)
    edits = [each.path for each in status.changes if each.path in blocked]
    spent = [
        path
        for path in edits
        if known.is_unchanged(folder, path) and path not in (known.maybe_work or ())
    ]
    if rest := [path for path in blocked if path not in spent]:
        hints = [f"move them out of {folder} first"] if set(rest) - set(edits) else []
        if edits := [path for path in edits if path in rest]:
            hints.append(
                f"to drop those edits: {shell('git', '-C', folder, 'checkout', 'HEAD', '--', *edits)}"
            )
        message = f"worktree '{worktree.name}' was not synced: {worktree.target} would overwrite what is in no commit"
        raise ConflictError(message, rest, *hints)
    if spent:
        worktree.git(
            "checkout-index",
            "--force",
            "--index",
            "-z",
            "--stdin",
            input=nul_joined(spent),
            uninterruptible=True,
        )
        repo.reporter.tell(
            "note", f"dropped set-up's edit of {some(spent)}, which {worktree.target} has changed"
        )


def _settle_carried(git: Git, start: str, tip: str, conflicts: list[str]) -> list[str]:
    """Git takes what was carried for the worktree's own edits, which then conflict with the user's later
    version of them. Returns the conflicts that are real."""
    merged = trees.three_way(git, start, tip, "HEAD")
    if false := [path for path in conflicts if path not in merged.conflicts]:
        flags = ("--no-overlay", "--pathspec-from-file=-", "--pathspec-file-nul")
        git.with_env(GIT_LITERAL_PATHSPECS="1")(
            "checkout", *flags, merged.tree, input=nul_joined(false), uninterruptible=True
        )
    return [path for path in conflicts if path in merged.conflicts]
