"""The one way that a worktree is snapshotted."""

from __future__ import annotations

import time
from collections.abc import Collection
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import files, index, own_changes, provided, registry, trees
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import MERGE_NOTES, Reading, Status
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import base_files, losses, thinning
from git_agent_wt.timeline.log import Cause, Moment, Snapshot, State
from git_agent_wt.timeline.reading import Reader
from git_agent_wt.timeline.store import Timeline, staged_blobs
from git_agent_wt.wording import some

_PATHS_NAMED = 10


class Taken(NamedTuple):
    """The snapshot that now describes the worktree."""

    moment: Moment
    is_new: bool
    ignored: list[str]
    """The ignored files and folders that it saw."""


def start_of(worktree: Worktree) -> Moment:
    """Snapshot 0, the base as it was checked out. It is not stored."""
    created = worktree.record.created
    snapshot = Snapshot(
        0, created, "start", None, worktree.base, worktree.branch, 0, 0, [], 0, 0, False, []
    )
    return Moment(snapshot, State())


def require_on(repo: Repo) -> None:
    """Raises if the user has turned timelines off."""
    if not repo.config.timeline_size:
        hint = "turn them on: git config --unset agentwt.timelineSize"
        raise AgentwtError(
            "bad-config", "agentwt.timelineSize is 0, so no snapshots are taken", hint
        )


def try_to_take(worktree: Worktree, cause: Cause, label: str | None = None) -> None:
    """Takes a snapshot if the timeline is on. A failure warns, once, and stops nothing."""
    reporter = worktree.repo.reporter
    failed = f"no snapshot of '{worktree.name}' was taken"
    try:
        if not worktree.repo.config.timeline_size or registry.link_state(worktree) != "sound":
            return
        left_out = take(worktree, cause, label).moment.snapshot.left_out
        if left_out and cause in ("after", "keep"):
            warn_of_left_out(worktree, left_out)
    except (AgentwtError, OSError) as error:
        if not any(warning.startswith(failed) for warning in reporter.warnings):
            reporter.tell("warning", f"{failed}: {explain(error).message}")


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
    """Adds a snapshot if anything has changed. Otherwise the newest gets the label, if it has none.

    A watcher knows which paths were `touched` since the last one, which spares a look at every file.
    """
    registry.require_folder(worktree)
    timeline = Timeline(worktree.repo, worktree.id)
    with timeline.lock():
        if not worktree.reloaded():
            raise AgentwtError("not-found", f"worktree '{worktree.name}' was removed")
        reading = Reading(worktree.folder, worktree.admin)
        try:
            before = timeline.log.moment() or start_of(worktree)
            touched = base_files.touched(worktree) if touched is None else touched
        finally:
            status = reading.wait()
        taking = _Taking(worktree, timeline, before, status)
        moment = taking.record(cause, label, touched)
    if moment.snapshot.number != before.snapshot.number:
        thinning.keep_within_bounds(worktree.repo)
    return Taken(moment, moment.snapshot.number != before.snapshot.number, status.ignored)


class _Taking:
    """One look at a worktree, compared with the snapshot before."""

    def __init__(
        self, worktree: Worktree, timeline: Timeline, before: Moment, status: Status
    ) -> None:
        self._worktree = worktree
        self._git = worktree.repo.git
        self._timeline = timeline
        self._before = before
        self._status = status
        self._head = status.head or before.snapshot.head  # a branch with no commit has no head
        self._reader = Reader(worktree, timeline, before.state.files)

    def record(self, cause: Cause, label: str | None, touched: Collection[str]) -> Moment:
        previous = self._before.snapshot
        is_asked_for = cause == "manual" and (not previous.number or (label and previous.label))
        if not is_asked_for and self._is_as_checked_out(touched):
            return self._before
        self._timeline.make_folders()
        state = self._read(touched)
        self._reader.save_signatures()
        changed = self._changed(state)
        if is_asked_for or changed or self._git_state_has_changed(state):
            return self._add(Moment(self._describe(state, changed, cause, label), state))
        if label and not previous.label and previous.number:
            relabelled = Moment(previous._replace(label=label), self._before.state)
            self._timeline.log.append(self._before.state, relabelled)
            return relabelled
        return self._before

    def _is_as_checked_out(self, touched: Collection[str]) -> bool:
        if self._before.snapshot.number or self._status.paths or self._head != self._worktree.base:
            return False
        return not base_files.look_up(self._worktree, touched)

    def _read(self, touched: Collection[str]) -> State:
        worktree, status = self._worktree, self._status
        others = {*touched, *self._before.state.files}
        if not self._before.snapshot.number:
            others.update(base_files.all_if_few(worktree))
        committed = self._paths_since(worktree.base)
        changed = {*committed, *(change.path for change in status.changes)}
        new = {path for path in status.untracked if not path.endswith("/")}
        self._reader.read(changed, new, others)
        staged = index.read(
            worktree.git, [change.path for change in status.changes if change.staged]
        )
        notes = {name: files.read_line(worktree.admin / name) for name in MERGE_NOTES}
        present_notes = {name: text for name, text in notes.items() if text is not None}
        return State(self._reader.files, staged, present_notes, self._own_paths(committed))

    def _own_paths(self, since_base: list[str]) -> dict[str, bool]:
        worktree = self._worktree
        committed = since_base
        if since_base:
            with worktree.repo.git_with_scratch_objects() as git:
                target = own_changes.target_tip(git, worktree)
                start = own_changes.span(git, worktree, self._head, target).start
                committed = [change.path for change in trees.differences(git, start, self._head)]
        uncommitted = provided.without_provided(self._status, worktree.folder, worktree.admin).paths
        return dict.fromkeys(committed, False) | dict.fromkeys(uncommitted, True)

    def _paths_since(self, commit: str) -> list[str]:
        if commit == self._head:
            return []
        return [change.path for change in trees.differences(self._git, commit, self._head)]

    def _changed(self, state: State) -> list[str]:
        paths = losses.changed(self._before.state, state)
        return [
            path
            for path in paths
            if path not in self._reader.untouched or path in self._before.state.files
        ]

    def _git_state_has_changed(self, state: State) -> bool:
        snapshot, earlier = self._before
        then = (snapshot.head, snapshot.branch, snapshot.left_out, earlier.staged, earlier.notes)
        return then != (
            self._head,
            self._status.branch,
            self._left_out(),
            state.staged,
            state.notes,
        )

    def _left_out(self) -> list[str]:
        nested = [path for path in self._status.untracked if path.endswith("/")]
        return sorted({*self._reader.left_out, *nested, *self._status.unreadable})

    def _describe(
        self, state: State, changed: list[str], cause: Cause, label: str | None
    ) -> Snapshot:
        previous, earlier = self._before
        # A file that is now ignored, or too large, is no longer listed, and yet it is there.
        gone = [
            path
            for path in changed
            if path in state.files or not files.signature(self._worktree.folder / path)
        ]
        lost = (
            [] if cause == "rewind" else losses.lost(earlier, state, gone, self._has_new_commits())
        )
        return Snapshot(
            number=previous.number + 1,
            time=time.time(),
            cause=cause,
            label=label,
            head=self._head,
            branch=self._status.branch,
            files=len(state.uncommitted),
            held=len(losses.held(state)),
            changed=(lost or changed)[:_PATHS_NAMED],
            changed_count=len(changed),
            lost=len(lost),
            only_deletes=bool(changed) and not any(map(state.files.get, changed)),
            left_out=self._left_out(),
        )

    def _has_new_commits(self) -> bool:
        earlier = self._before.snapshot.head
        if earlier == self._head:
            return False
        return bool(self._git("rev-list", "--ignore-missing", "-1", self._head, f"^{earlier}").raw)

    def _add(self, moment: Moment) -> Moment:
        previous, earlier = self._before
        wanted = staged_blobs(moment.state.staged.values()) - staged_blobs(earlier.staged.values())
        if self._head not in (previous.head, self._worktree.base):
            wanted.add(self._head)
        if wanted:
            self._timeline.add_objects(self._git, wanted, [previous.head, self._worktree.base])
        self._timeline.log.append(earlier, moment)
        return moment
