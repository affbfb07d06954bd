"""What differs between two snapshots, and whether that is a loss of work."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from git_agent_wt.timeline.log import Log, SnapshotRecord, State
from git_agent_wt.timeline.store import AS_IN_BASE, Content

_EMPTY = hashlib.sha256().hexdigest()
_ALWAYS_A_LOSS = 5
_SHARE_THAT_IS_A_LOSS = 1 / 4


def changed(before: State, after: State) -> list[str]:
    """The paths whose files differ."""
    paths = before.files.keys() | after.files.keys()
    return sorted(path for path in paths if _version(before, path) != _version(after, path))


def held(state: State) -> set[str]:
    """The paths where the worktree's own changes have left a file."""
    return {path for path in state.uncommitted if state.files.get(path)}


def lost(before: State, after: State, paths: Collection[str], has_new_commits: bool) -> list[str]:
    """The changed `paths` whose work has vanished, if they are enough to be a loss.

    One scratch file that goes, among many that stay, is none.
    """
    surviving = {Content.parse(each).digest for path in paths if (each := after.files.get(path))}
    vanished = [
        path
        for path in sorted(held(before).intersection(paths))
        if _has_vanished(after, path, has_new_commits) and not _was_renamed(before, path, surviving)
    ]
    at_stake = sum(before.uncommitted.values())
    if len(vanished) >= min(_ALWAYS_A_LOSS, at_stake * _SHARE_THAT_IS_A_LOSS):
        return vanished
    return []


def with_lasting_losses(log: Log) -> list[SnapshotRecord]:
    """The snapshots, with no loss marked whose work came back by itself, as after `git stash pop`."""
    listed = log.records()
    before_losses = {before.number for before, after in pairwise(listed) if after.lost}
    if not before_losses:
        return listed
    had: dict[str, str | None] = {}
    missed: dict[int, dict[str, str | None]] = {}
    regained = set()
    for snapshot, state in log.replay():
        if snapshot.is_whole_rewind:  # a loss that needed one was real
            missed.clear()
        for number, work in list(missed.items()):
            if not _unlike(work, state):
                regained.add(number)
                del missed[number]
        if snapshot.lost and (work := _unlike(had, state)):
            missed[snapshot.number] = work
        had = {}
        if snapshot.number in before_losses:
            had = {path: state.files[path] for path in held(state)}
    return [each._replace(lost=0) if each.number in regained else each for each in listed]


def before_latest_loss(snapshots: Sequence[SnapshotRecord]) -> SnapshotRecord | None:
    """The snapshot just before the latest loss that has not been rewound."""
    for position in range(len(snapshots) - 1, 0, -1):
        if snapshots[position].is_whole_rewind:
            break
        earlier = snapshots[position - 1]
        # A slow deletion may be spread over several snapshots.
        is_half_way = earlier.lost and earlier.only_deletes and snapshots[position].only_deletes
        if snapshots[position].lost and not (is_half_way and position > 1):
            return earlier
    return None


def before_loss_of_folder(snapshots: Sequence[SnapshotRecord]) -> int:
    """The number of the snapshot to go back to when the whole folder has gone."""
    whole = list(snapshots)
    while whole and whole[-1].may_be_half_deleted:
        whole.pop()
    if not whole:
        return 0
    before_loss = before_latest_loss(whole) if whole[-1].lost else None
    return (before_loss or whole[-1]).number


def peak_that_was_lost(snapshots: Sequence[SnapshotRecord], since: float) -> SnapshotRecord | None:
    """The fullest snapshot before a loss since that time, if the newest has half as much or less."""
    pairs = pairwise(snapshots)
    peaks = [before for before, after in pairs if after.lost and after.time >= since]
    peak = max(peaks, key=lambda snapshot: (snapshot.held, snapshot.number), default=None)
    return peak if peak and snapshots[-1].held * 2 <= peak.held else None


def _unlike(work: Mapping[str, str | None], state: State) -> dict[str, str | None]:
    """The files of `work` that the state does not have as they are."""
    return {path: each for path, each in work.items() if state.files.get(path) != each}


def _version(state: State, path: str) -> str | None:
    fingerprint = state.files.get(path, AS_IN_BASE)
    return AS_IN_BASE if fingerprint and fingerprint.endswith(AS_IN_BASE) else fingerprint


def _has_vanished(after: State, path: str, has_new_commits: bool) -> bool:
    """Whether the file is gone, emptied, or back at a version that git had already."""
    fingerprint = after.files.get(path)
    if not fingerprint or Content.parse(fingerprint).digest == _EMPTY:
        return True
    if path not in after.uncommitted:
        return True
    return not after.uncommitted[path] and not has_new_commits


def _was_renamed(before: State, path: str, surviving: Collection[str]) -> bool:
    content = Content.parse(str(before.files[path]))
    return content.is_stored and content.digest != _EMPTY and content.digest in surviving
