"""Keeps all timelines together within `agentwt.timelineSize`."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.repository import Repo
from git_agent_wt.timeline import losses
from git_agent_wt.timeline.log import Moment
from git_agent_wt.timeline.store import Content, Timeline


class _Candidate(NamedTuple):
    """A snapshot that may go. They sort in the order in which they do."""

    borders_on_a_loss: bool
    """The one after a loss stays as long as the one before, since it marks the loss."""
    is_manual: bool
    time: float
    timeline: str
    number: int


def keep_within_bounds(repo: Repo) -> None:
    """Drops old snapshots, those just before a loss last.

    Each timeline keeps its newest, and the one just before its latest loss. Otherwise, with no room
    to spare, the snapshot of a loss would drive out the only copy of what was lost.
    """
    timelines = Timeline.all(repo)
    if not _is_too_large(repo, timelines):
        return
    candidates = sorted(each for timeline in timelines for each in _candidates(timeline))
    # In batches, since each one rewrites a log, and so that the next snapshots find room.
    batch_size = max(1, len(candidates) // 8)
    while candidates and _is_too_large(repo, timelines):
        batch, candidates = candidates[:batch_size], candidates[batch_size:]
        for timeline in timelines:
            if numbers := {each.number for each in batch if each.timeline == timeline.id}:
                _drop(timeline, numbers)


def _is_too_large(repo: Repo, timelines: Collection[Timeline]) -> bool:
    return sum(timeline.size() for timeline in timelines) > repo.config.timeline_size


def _candidates(timeline: Timeline) -> Iterator[_Candidate]:
    try:
        snapshots = losses.with_lasting_losses(timeline.log)
    except AgentwtError:  # a damaged timeline is left as it is
        return
    pairs = list(pairwise(snapshots))
    at_losses = [(before.number, after.number) for before, after in pairs if after.lost]
    at_latest_loss = at_losses[-1] if at_losses else ()
    for snapshot, following in pairs:
        if snapshot.number not in at_latest_loss:
            at_a_loss = bool(snapshot.lost or following.lost)
            is_manual = snapshot.cause == "manual"
            yield _Candidate(at_a_loss, is_manual, snapshot.time, timeline.id, snapshot.number)


def _drop(timeline: Timeline, numbers: Collection[int]) -> None:
    """Does nothing while another command has the timeline."""
    digests: set[str] = set()

    def remaining() -> Iterator[Moment]:
        for moment in timeline.log.replay():
            if moment.snapshot.number not in numbers:
                digests.update(
                    Content.parse(each).digest for each in moment.state.files.values() if each
                )
                yield moment

    if lock := timeline.try_lock():
        with lock:
            timeline.log.replace(remaining())
            timeline.keep_only(digests)
