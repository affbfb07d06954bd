"""`sync`: merges the target into a worktree, leaving any conflict there for an agent to resolve."""

from __future__ import annotations

from dataclasses import dataclass

from git_agent_wt.actions import commit, pending, session
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.repo import git_hooks, own_changes, provided, trees
from git_agent_wt.repo.git import Git, GitError, nul_joined
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Reading, Status
from git_agent_wt.wording import our_command, shell, some
from git_agent_wt.workspace import checkout


@dataclass(frozen=True)
class Synced:
    commit: str | None
    """The worktree's new HEAD; None if it already had all of the target."""
    files: int
    conflicts: tuple[str, ...] = ()


def sync(repo: Repo, found: Record) -> Synced:
    session.update(repo, found)
    with session.holding(repo, found) as record:
        if not (tip := own_changes.target_tip(repo.git, record)):
            why = (
                f"its target, {record.target}, is gone"
                if record.target
                else "it was made from a detached HEAD"
            )
            raise AgentwtError(
                "no-target", f"worktree '{record.name}' has no branch to sync with: {why}"
            )
        commit.record_pending(repo, record, None, "synced")
        folder, admin = record.folder(repo), record.admin(repo)
        git = git_hooks.with_users_hooks(repo, record, record.git(repo)).with_config(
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
        _make_room(
            repo, record, pending.in_the_way(folder, status, arriving, set(status.paths)), status
        )
        flags = ("--quiet", "--ff", "--commit", "--no-squash", "--no-edit", "--no-autostash")
        try:
            git(
                "merge",
                *flags,
                "-m",
                f"Merge branch '{record.target}' into {record.branch}",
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
            if record.carried:
                start = own_changes.span(git, record, str(status.head), tip).start
                conflicts = _settle_carried(git, start, tip, conflicts)
            if conflicts:
                raise ConflictError(
                    f"{record.target} conflicts with '{record.name}'; the conflict is now in the worktree",
                    conflicts,
                    f"have an agent resolve it: {our_command('run', '--name', record.name, '--resume', '--')} AGENT",
                    f"or edit the files in {folder}",
                    f"then land it: {our_command('merge', record.name)}",
                ) from None
            commit.git_commit(repo, record, git, None)
        finally:
            checkout.follow_submodules(repo, record, str(status.head))
        head = git("rev-parse", "HEAD").text
        return Synced(head, len(trees.differences(git, str(status.head), head)))


def _make_room(repo: Repo, record: Record, blocked: list[str], status: Status) -> None:
    """Set-up's edit of a tracked file, such as a lock file, gives way to the target's. Nothing else does."""
    folder, known = record.folder(repo), provided.load(record.admin(repo))
    edits = [each.path for each in status.changes if each.path in blocked]
    spent = [
        path
        for path in edits
        if known.is_unchanged(folder, path) and path not in (known.doubtful or ())
    ]
    if rest := [path for path in blocked if path not in spent]:
        hints = [f"move them out of {folder} first"] if set(rest) - set(edits) else []
        if edits := [path for path in edits if path in rest]:
            hints.append(
                f"to drop those edits: {shell('git', '-C', folder, 'checkout', 'HEAD', '--', *edits)}"
            )
        message = f"worktree '{record.name}' was not synced: {record.target} would overwrite what is in no commit"
        raise ConflictError(message, rest, *hints)
    if spent:
        record.git(repo)(
            "checkout-index",
            "--force",
            "--index",
            "-z",
            "--stdin",
            input=nul_joined(spent),
            uninterruptible=True,
        )
        repo.reporter.tell(
            "note", f"dropped set-up's edit of {some(spent)}, which {record.target} has changed"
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
