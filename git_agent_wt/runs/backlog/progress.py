"""How far a backlog has got, so that the same file again does each item once, and in its order."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from git_agent_wt.runs import after, resuming, tasks
from git_agent_wt.runs.backlog.items import Item, LeftOut
from git_agent_wt.runs.backlog.reading import Backlog
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree


class Entry(NamedTuple):
    """An open item of a file."""

    backlog: Backlog
    item: Item
    digest: str
    worktree: Worktree | None
    """The one that it was given before, unless that was removed without landing."""

    @property
    def goes_on(self) -> bool:
        """Whether its task is paused."""
        earlier = self.worktree
        return bool(
            earlier and resuming.can_go_on(earlier) and not resuming.was_stopped_by_name(earlier)
        )

    def as_left_out(self) -> LeftOut:
        """Why an item that has a worktree, and does not go on, is not started again."""
        has_landed = self.worktree and self.worktree.removal and after.had_landed(self.worktree)
        return LeftOut(tasks.title_of(self.item.text), "landed" if has_landed else "started")


def entries(repo: Repo, backlogs: Sequence[Backlog]) -> Iterator[Entry]:
    """The open items of the files, in their order."""
    known = tables.of_items(repo.database) if backlogs else {}
    for backlog in backlogs:
        for item, digest in zip(backlog.items, backlog.digests(), strict=True):
            earlier = Worktree(repo, known[digest]) if digest in known else None
            yield Entry(
                backlog, item, digest, earlier if earlier and _still_counts(earlier) else None
            )


def _still_counts(worktree: Worktree) -> bool:
    return (
        not worktree.removal
        or worktree.record.has_only_a_conversation
        or after.had_landed(worktree)
    )


def phases(headings: Sequence[tuple[str, ...]], one_by_one: bool) -> list[int]:
    """A number for each task, which rises with each heading, or with each task."""
    numbers: list[int] = []
    for position, heading in enumerate(headings):
        is_next = position and (one_by_one or heading != headings[position - 1])
        numbers.append(numbers[-1] + bool(is_next) if numbers else 0)
    return numbers
