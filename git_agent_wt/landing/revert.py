"""`undo --revert`: a new commit takes one worktree's changes off its target, whatever has landed since."""

from __future__ import annotations

import time
from typing import NamedTuple

from git_agent_wt.changes import changelogs
from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.git import commits, trees
from git_agent_wt.guard import leases
from git_agent_wt.history import branches, journal, recording, writer
from git_agent_wt.history.branches import Branch
from git_agent_wt.history.journal import Operation
from git_agent_wt.landing import build, queue, scratch
from git_agent_wt.landing.outcomes import end_of
from git_agent_wt.landing.verdicts import Trial, Verdicts
from git_agent_wt.state import git_hooks, tables
from git_agent_wt.state.records import Delivery, Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.trash import store
from git_agent_wt.wording import Hint, shell
from git_agent_wt.worktrees import bring_back, locking, select

_MOST_TRIES = 20


class Reverted(NamedTuple):
    """What a revert has done. A dry run has no commit and no operation."""

    worktree: Worktree
    delivery: Delivery
    commit: str | None = None
    operation: str | None = None
    is_back: bool = False


def revert(repo: Repo, name: str, owner: str | None, dry_run: bool) -> Reverted:
    """Tests the target without the worktree's changes, and then moves it there."""
    worktree, delivery = _landed(repo, name)
    with queue.turn_to_test(repo):
        for _ in range(_MOST_TRIES):
            target = branches.look(repo, delivery.target)
            tree = _without(worktree.again(), target)
            target.require_room(target.changes_to(tree))
            if dry_run:
                return Reverted(worktree, delivery)
            _require_passing(worktree, delivery, target, tree)
            try:
                with queue.turn(repo), locking.name(repo, worktree.key):
                    reverted = _publish(worktree.again(), delivery, target, tree, owner)
            except writer.ChangedMeanwhile:
                continue
            if reverted.is_back and (failure := bring_back.make_ready(reverted.worktree)):
                repo.reporter.tell("warning", failure.message)
            return reverted
    raise AgentwtError("lock-timeout", f"{delivery.target} kept moving while {name} was reverted")


def _landed(repo: Repo, name: str) -> tuple[Worktree, Delivery]:
    """The latest worktree of that name to have landed, even if the trash no longer has it."""
    gone = [Worktree(repo, each) for each in reversed(tables.removed_ever(repo.database))]
    meant = [select.live(repo, name), *(each for each in gone if each.record.is_called(name))]
    for worktree in filter(None, meant):
        if worktree.record.delivery:
            return worktree, worktree.record.delivery
    message = f"no landing of '{name}' is known"
    raise AgentwtError("not-found", message, Hint("see what was done", "undo", ["--list"]))


def _without(worktree: Worktree, target: Branch) -> str:
    """The target's files without the worktree's changes."""
    git, delivery = worktree.repo.git, worktree.record.delivery
    assert delivery

    def is_on_target(commit: str) -> bool:
        return bool(git.ids(f"{commit}^{{commit}}")) and git.is_ancestor(commit, target.tip)

    if not is_on_target(delivery.commit):
        raise AgentwtError("not-found", f"the landing of '{worktree.name}' is not on {target.name}")
    if delivery.revert and is_on_target(delivery.revert[0]):
        message = f"'{worktree.name}' is reverted already, by {delivery.revert[0][:7]}"
        raise AgentwtError("not-found", message)
    with branches.with_attributes_of(target) as merging:
        merged = trees.three_way(merging, delivery.commit, target.tip, delivery.before)
    merged = changelogs.take_out(git, merged)
    if merged.conflicts:
        message = f"'{worktree.name}' was not reverted: later commits have changed the same lines"
        by_hand = shell("git", "revert", f"{delivery.before[:12]}..{delivery.commit[:12]}")
        raise ConflictError(message, merged.conflicts, f"to resolve that by hand: {by_hand}")
    if not target.changes_to(merged.tree):
        raise AgentwtError(
            "not-found", f"{target.name} no longer has the changes of '{worktree.name}'"
        )
    return merged.tree


def _require_passing(worktree: Worktree, delivery: Delivery, target: Branch, tree: str) -> None:
    repo = worktree.repo
    if not (command := (delivery.test or repo.config.test).strip()):
        repo.reporter.tell("note", "the revert is not tested, since agentwt.test is not set")
        return
    label = f"{target.name} without {worktree.name}"
    with scratch.opened(repo, command) as place:
        verdicts = Verdicts(repo, command, place, is_dry_run=False)
        if verdicts.passes(Trial(tree), target.tip, label, confirmed=True):
            return
    run = verdicts.failed[Trial(tree)]
    repo.reporter.tell("output", end_of(run.output) or "")
    raise AgentwtError(
        "test-failed", f"'{worktree.name}' was not reverted: without it, {run.failure}"
    )


def _publish(
    worktree: Worktree, delivery: Delivery, target: Branch, tree: str, owner: str | None
) -> Reverted:
    repo = worktree.repo
    committer = build.committer_in(repo, target.git)
    (landed,) = commits.read(repo.git, [delivery.commit], committer.encoding)
    message = (
        f'Revert "{landed.subject}"\n\nThis reverts {delivery.before[:12]}..{delivery.commit[:12]}.'
    )
    commit = committer.commit(tree, [target.tip], committer.cleaned(message))
    with recording.recorded(repo, journal.new_entry("revert", [worktree], owner)) as operation:
        edit = target.edit_to(operation, commit)
        operation.will_publish(commit)
        writer.write(operation, edit, decisive=True)
        tables.write(repo.database, _marked(worktree.again(), delivery, commit))
        back = _bring_back(operation, worktree.again())
        if back:  # its old commits would read as landed, so its work goes on top of the revert
            again = committer.commit(
                trees.tree_of(repo.git, target.tip), [commit], landed.message, like=landed
            )
            writer.write(operation, branches.look(repo, back.branch).edit_to(operation, again))
    if target.place:
        git_hooks.notify(back or worktree, target.git, "post-commit")
    return Reverted(
        back or worktree, delivery, commit, operation.id, bool(back and worktree.removal)
    )


def _marked(worktree: Worktree, delivery: Delivery, commit: str) -> Record:
    reverted = delivery._replace(revert=(commit, time.time()))
    return worktree.record.without_land()._replace(delivery=reverted)


def _bring_back(operation: Operation, worktree: Worktree) -> Worktree | None:
    """The worktree, from the trash if need be, unless its branch is not ours to move."""
    repo = operation.repo
    if not worktree.is_ours or worktree.record.branch_stays:
        return None
    if not worktree.removal:
        is_as_landed = not leases.is_busy(worktree) and describe.describe(worktree).landed
        return worktree if is_as_landed else None
    try:
        entry = store.entry_of(worktree)
        back = bring_back.from_trash(repo, entry.id, worktree.name, None) if entry else None
    except AgentwtError as error:
        repo.reporter.tell("warning", f"its worktree stays in the trash: {error.message}")
        return None
    if back:
        operation.has_restored(back)
        back.preserve()
    return back
