"""Drops old snapshots, to keep all timelines within `agentwt.timelineSize`."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.repository import Repo
from git_agent_wt.timeline import losses
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.timeline.store import Content, Timeline, staged_blobs


class _Candidate(NamedTuple):
    """A snapshot that may go. They sort in the order in which they do."""

    borders_on_a_loss: bool
    """The one after a loss stays as long as the one before, since it marks the loss."""
    is_manual: bool
    time: float
    number: int


def keep_within_bounds(repo: Repo) -> None:
    """Drops old snapshots of the largest timeline, those just before a loss last.

    A timeline within its equal share loses none, however much another one holds.
    Each timeline keeps its newest, and the one just before its latest loss. Otherwise, with no room
    to spare, the snapshot of a loss would drive out the only copy of what was lost.
    """
    timelines = Timeline.all(repo)
    if not _is_too_large(repo, timelines):
        return
    share = repo.config.timeline_size // len(timelines)
    batches = {each: _batches(each) for each in timelines if each.size() > share}
    while batches and _is_too_large(repo, timelines):
        largest = max(batches, key=Timeline.size)
        _drop(largest, batches[largest].pop(0))
        if not batches[largest] or largest.size() <= share:
            del batches[largest]


def _batches(timeline: Timeline) -> list[list[int]]:
    """The numbers of the snapshots that may go, in batches, since each one rewrites the log.

    Even with none there is one batch, as there may be packs that nothing needs.
    """
    numbers = [each.number for each in sorted(_candidates(timeline))]
    size = max(1, len(numbers) // 8)
    return [numbers[start : start + size] for start in range(0, len(numbers), size)] or [[]]


def _is_too_large(repo: Repo, timelines: Collection[Timeline]) -> bool:
    return sum(timeline.size() for timeline in timelines) > repo.config.timeline_size


def _candidates(timeline: Timeline) -> Iterator[_Candidate]:
    try:
        records = losses.with_lasting_losses(timeline.log)
    except AgentwtError:  # a damaged timeline is left as it is
        return
    pairs = list(pairwise(records))
    at_losses = [(before.number, after.number) for before, after in pairs if after.lost]
    at_latest_loss = at_losses[-1] if at_losses else ()
    for record, following in pairs:
        if record.number not in at_latest_loss:
            at_a_loss = bool(record.lost or following.lost)
            is_manual = record.cause == "manual"
            yield _Candidate(at_a_loss, is_manual, record.time, record.number)


def _drop(timeline: Timeline, numbers: Collection[int]) -> None:
    """Does nothing while another command has the timeline, or if it is damaged."""
    digests: set[str] = set()
    objects: set[str] = set()

    def remaining() -> Iterator[FullSnapshot]:
        for snapshot in timeline.log.replay():
            if snapshot.record.number not in numbers:
                digests.update(
                    Content.parse(each).digest for each in snapshot.state.files.values() if each
                )
                objects.update([snapshot.record.head], staged_blobs(snapshot.state.staged.values()))
                yield snapshot

    if lock := timeline.try_lock():
        with lock:
            if timeline.log.path.exists() and not timeline.log.damage():
                timeline.log.replace(remaining())
                timeline.keep_only(digests, objects)
