"""Commits a worktree's uncommitted work on its branch, in edits that can be undone."""

from __future__ import annotations

import os
from dataclasses import dataclass

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import index, trees
from git_agent_wt.git.uncommitted import MERGE_NOTES
from git_agent_wt.history import journal, recording, writer
from git_agent_wt.history.edits import Edit, Place, Side, head_ref
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing.work import Work, default_message
from git_agent_wt.state import git_hooks
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import count, some


@dataclass(frozen=True)
class Committed:
    """What was committed."""

    commit: str | None
    """None if there was nothing to commit."""
    files: int
    name: str
    operation: str | None = None


def commit_all(work: Work, message: str | None, owner: str | None) -> Committed:
    """Commits whatever is uncommitted, as an operation of its own."""
    worktree = work.worktree
    repo = worktree.repo
    worktree.touch()
    if not work.needs_commit:
        return Committed(None, 0, worktree.name)
    if not message:
        work = work.described_for_others()
    with recording.recorded(repo, journal.new_entry("commit", [worktree], owner)) as operation:
        made = commit(operation, work, message, decisive=True)
    files = len(trees.differences(repo.git, work.staged.head, made))
    return Committed(made, files, worktree.name, operation.id)


def commit(operation: Operation, work: Work, message: str | None, decisive: bool = False) -> str:
    """A real `git commit`, with the user's identity, hooks and signing.

    The work is staged in the worktree's own index first, so that a kill at any moment leaves that
    index fit for the next commit.
    """
    worktree = work.worktree
    place = Place.of(worktree)
    staging = _staging(operation, work, work.staged.head)
    writer.write(operation, staging)
    before = _refs_and_notes(work)
    is_interim = work.is_interim and not message
    if not message and not work.merging:
        message = default_message(work)
    variables = recording.expect_commit(operation, place, before, work.staged.tree)
    _git_commit(worktree, message, variables, with_hooks=not is_interim)
    made = recording.note_commit(operation, decisive)
    _stage_again(operation, work, staging, made)
    return made


def absorb(operation: Operation, work: Work) -> str:
    """Puts work that lands inside another commit on the branch too, as a private commit."""
    git = work.worktree.repo.git
    made = git.private_commit(work.staged.tree, [work.staged.head], default_message(work))
    staging = _staging(operation, work, made)
    writer.write(operation, staging)
    _stage_again(operation, work, staging, made)
    return made


def describe(work: Work) -> str:
    """How much is committed, with the names of the new files."""
    changes = work.uncommitted
    for merged in work.merging:  # what a paused merge has brought is not the worktree's
        differing = trees.differences(work.worktree.repo.git, merged, work.staged.tree)
        paths = {change.path for change in differing}
        changes = [change for change in changes if change.path in paths]
    new = [change.path for change in changes if change.old_mode == trees.ABSENT]
    files = count(len(changes), "uncommitted file")
    if work.merging:
        files = f"the paused merge, with {files}"
    return f"{files} (new: {some(new, 10)})" if new else files


def _staging(operation: Operation, work: Work, new_head: str) -> Edit:
    """The edit that makes the index equal the work's tree, and moves HEAD to `new_head`."""
    place = Place.of(work.worktree)
    flags = ("--cached", "--ita-invisible-in-index", "--ignore-submodules=none", "-z")
    unstaged = trees.parse_differences(
        place.git("diff-index", *flags, work.staged.tree, "--").fields
    )
    wanted = {change.path: index.entry(change.old_mode, change.old_id) for change in unstaged}
    ref = head_ref(work.staged.status.branch)
    expected = Side(refs={ref: work.staged.head}, head=ref)
    return writer.prepare(
        operation, place, expected, Side(entries=wanted, refs={ref: new_head}, head=ref)
    )


def _stage_again(operation: Operation, work: Work, staging: Edit, head: str) -> None:
    """Content that was staged and then reverted on disk is in no commit, so it stays staged."""
    committed = {change.path for change in work.uncommitted}
    changes = work.staged.status.changes
    only_staged = {each.path for each in changes if each.staged and not each.conflicted} - committed
    entries = {
        path: staging.before.entries[path] for path in only_staged & staging.before.entries.keys()
    }
    if entries:
        ref = head_ref(work.staged.status.branch)
        at_head = Side(refs={ref: head}, head=ref)
        wanted = at_head._replace(entries=entries)
        writer.write(operation, writer.prepare(operation, staging.place, at_head, wanted))


def _refs_and_notes(work: Work) -> Side:
    """HEAD, and what `git commit` deletes when it concludes a merge."""
    head = work.staged.head
    place = Place.of(work.worktree)
    ref = head_ref(work.staged.status.branch)
    if not work.merging:
        return Side(refs={ref: head}, head=ref)
    refs = {ref: head, "AUTO_MERGE": place.git.ids("AUTO_MERGE").get("AUTO_MERGE")}
    return Side(refs=refs, notes=writer.read_notes(place, MERGE_NOTES), head=ref)


def _git_commit(
    worktree: Worktree, message: str | None, variables: dict[str, str], with_hooks: bool
) -> None:
    """Runs `git commit`. With no message, that takes the one that a paused merge has prepared."""
    git = git_hooks.with_users_hooks(worktree, worktree.git).with_config("maintenance.auto=false")
    flags = ["--file=-"] if message else ["--no-edit", "--cleanup=strip"]
    if not with_hooks:
        git = git.with_config(f"core.hooksPath={os.devnull}")
        flags.append("--no-verify")  # for the hooks that are declared in config
    git = git.with_env(**variables)
    result = git("commit", "--quiet", *flags, input=os.fsencode(message or ""), ok=None)
    said = (result.text + result.stderr).strip()
    if result.status:
        reason = f":\n{said}" if said else ": a commit hook said no"
        message = f"git could not commit the work of '{worktree.name}'{reason}"
        raise AgentwtError("commit-failed", message)
    worktree.repo.reporter.tell("output", said)
