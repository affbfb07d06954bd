"""The one way that a worktree is snapshotted."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git.calls import Git
from git_agent_wt.git.uncommitted import Reading
from git_agent_wt.state import registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.timeline import losses, survey, thinning
from git_agent_wt.timeline.log import ASKED, Cause, FullSnapshot, SnapshotRecord, State
from git_agent_wt.timeline.store import Timeline, staged_blobs
from git_agent_wt.timeline.survey import Look
from git_agent_wt.wording import some

_PATHS_NAMED = 10


class Taken(NamedTuple):
    """The snapshot that now describes the worktree."""

    snapshot: FullSnapshot
    is_new: bool
    ignored: list[str]
    """The ignored files and folders that it saw."""


def start_of(worktree: Worktree) -> FullSnapshot:
    """Snapshot 0, the base as it was checked out. It is not stored."""
    record = SnapshotRecord(
        number=0,
        time=worktree.record.created,
        cause="start",
        label=None,
        head=worktree.base,
        branch=worktree.branch or None,
        files=0,
        held=0,
        changed=[],
        changed_count=0,
        lost=0,
        only_deletes=False,
        left_out=[],
    )
    return FullSnapshot(record, State())


def require_on(repo: Repo) -> None:
    """Raises if the user has turned timelines off."""
    if not repo.config.timeline_size:
        message = "agentwt.timelineSize is 0, so no snapshots are taken"
        hint = "turn them on: git config --unset agentwt.timelineSize"
        raise AgentwtError("bad-config", message, hint)


def lacks_only_its_link(worktree: Worktree) -> bool:
    """Whether the folder's `.git` file has been deleted. A snapshot does not need that."""
    has_both_ends = files.is_folder(worktree.folder) and worktree.admin.is_dir()
    return has_both_ends and not os.path.lexists(worktree.folder / ".git")


def try_to_take(worktree: Worktree, cause: Cause, label: str | None = None) -> int | None:
    """Takes a snapshot if the timeline is on, and gives its number. A failure only warns, once."""
    reporter = worktree.repo.reporter
    failed = f"no snapshot of '{worktree.name}' was taken"
    try:
        if not worktree.repo.config.timeline_size:
            return None
        if registry.link_state(worktree) != "sound" and not lacks_only_its_link(worktree):
            return None
        record = take(worktree, cause, label).snapshot.record
        if record.left_out and cause in ("after", "keep"):
            warn_of_left_out(worktree, record.left_out)
        return record.number
    except (AgentwtError, OSError) as error:
        if not any(warning.startswith(failed) for warning in reporter.warnings):
            reporter.tell("warning", f"{failed}: {explain(error).message}")
        return None


def relabel(worktree: Worktree, number: int, label: str) -> None:
    """Gives that snapshot another label, if it is still there."""
    timeline = Timeline(worktree.repo, worktree.id)
    with timeline.lock():
        if snapshot := timeline.log.snapshot(number):
            record = snapshot.record._replace(label=label)
            timeline.log.append(State(), FullSnapshot(record, State()))


def warn_of_left_out(worktree: Worktree, paths: list[str]) -> None:
    """Names what a snapshot could not hold."""
    why = "as too large, unreadable or a repository"
    worktree.repo.reporter.tell("warning", f"left out of the snapshot, {why}: {some(paths)}")


def take(
    worktree: Worktree,
    cause: Cause,
    label: str | None = None,
    touched: Collection[str] | None = None,
) -> Taken:
    """Adds a snapshot if anything has changed. Otherwise the newest may get the cause and label.

    A watcher knows which paths were `touched` since the last one, which spares a look at each file.
    """
    if not lacks_only_its_link(worktree):
        registry.require_folder(worktree)
    worktree.ensure_record()
    timeline = Timeline(worktree.repo, worktree.id)
    with timeline.lock(), _noting_failure(timeline):
        if not worktree.reloaded():
            raise AgentwtError("not-found", f"worktree '{worktree.name}' was removed")
        reading = Reading(worktree.folder, worktree.admin)
        try:
            before = timeline.log.snapshot() or start_of(worktree)
            if touched is None:
                touched = survey.touched(worktree)
        finally:
            status = reading.wait()
        if not _is_wanted(cause, label) and survey.is_as_checked_out(
            worktree, before, status, touched
        ):
            return Taken(before, False, status.ignored)
        look = survey.look(worktree, timeline, before, status, touched)
        if look.differs_from(before) or _needs_its_own(before.record, cause, label):
            snapshot = FullSnapshot(_describe(worktree, before, look, cause, label), look.state)
            _store(worktree, timeline, before, snapshot)
        else:
            snapshot = _relabelled(timeline, before, cause, label)
    is_new = snapshot.record.number != before.record.number
    if is_new:
        thinning.keep_within_bounds(worktree.repo)
    return Taken(snapshot, is_new, status.ignored)


@contextmanager
def _noting_failure(timeline: Timeline) -> Iterator[None]:
    """Stores a snapshot's failure for `doctor` to read, since a watcher has nobody to tell."""
    try:
        yield
    except (AgentwtError, OSError) as error:
        if explain(error).code != "not-found":
            timeline.note_failure(explain(error).message)
        raise
    timeline.note_failure(None)


def _is_wanted(cause: Cause, label: str | None) -> bool:
    """Whether the snapshot must be found later, even if nothing has changed."""
    return cause == "manual" or label == ASKED


def _needs_its_own(newest: SnapshotRecord, cause: Cause, label: str | None) -> bool:
    """Whether someone asks for a snapshot that the newest cannot stand in for."""
    if not _is_wanted(cause, label):
        return False
    return newest.number == 0 or bool(label and newest.label)


def _relabelled(
    timeline: Timeline, newest: FullSnapshot, cause: Cause, label: str | None
) -> FullSnapshot:
    """Gives the newest snapshot this cause and label, if they say more than its own."""
    record = newest.record
    says_more = _is_wanted(cause, label) or (record.cause == "change" and cause != "write")
    if not label or record.label or not says_more:
        return newest
    snapshot = FullSnapshot(record._replace(cause=cause, label=label), newest.state)
    timeline.log.append(newest.state, snapshot)
    return snapshot


def _describe(
    worktree: Worktree, before: FullSnapshot, look: Look, cause: Cause, label: str | None
) -> SnapshotRecord:
    lost = [] if cause == "rewind" else _lost(worktree, before, look)
    remaining = [path for path in look.changed if look.state.files.get(path)]
    return SnapshotRecord(
        number=before.record.number + 1,
        time=time.time(),
        cause=cause,
        label=label,
        head=look.head,
        branch=look.branch,
        files=len(look.state.uncommitted),
        held=len(losses.held(look.state)),
        changed=(lost or look.changed)[:_PATHS_NAMED],
        changed_count=len(look.changed),
        lost=len(lost),
        only_deletes=bool(look.changed) and not remaining,
        left_out=look.left_out,
    )


def _lost(worktree: Worktree, before: FullSnapshot, look: Look) -> list[str]:
    # A file that has become ignored, or too large, is no longer listed, and yet it is there.
    suspects = [
        path
        for path in look.changed
        if path in look.state.files or not os.path.lexists(worktree.folder / path)
    ]
    has_new_commits = _has_new_commits(worktree.repo.git, before.record.head, look.head)
    return losses.lost(before.state, look.state, suspects, has_new_commits)


def _has_new_commits(git: Git, earlier: str, head: str) -> bool:
    if earlier == head:
        return False
    return bool(git("rev-list", "--ignore-missing", "-1", head, f"^{earlier}").raw)


def _store(
    worktree: Worktree, timeline: Timeline, before: FullSnapshot, snapshot: FullSnapshot
) -> None:
    """Packs the commits and staged blobs that are new, and then adds the line that needs them."""
    known = [before.record.head, worktree.base]
    wanted = staged_blobs(snapshot.state.staged.values())
    wanted -= staged_blobs(before.state.staged.values())
    if snapshot.record.head not in known:
        wanted.add(snapshot.record.head)
    if wanted:
        timeline.add_objects(worktree.repo.git, wanted, known)
    timeline.log.append(before.state, snapshot)
