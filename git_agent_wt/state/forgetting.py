"""How a finished row forgets, once the trash no longer has its files."""

from __future__ import annotations

from git_agent_wt.state import tables
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree


def drop_if_traceless(repo: Repo, worktree_id: str, trash_id: str) -> None:
    """Deletes the row of an experiment that made nothing and said nothing. Its entry has just gone."""
    record = tables.with_id(repo.database, worktree_id)
    if not record or not record.removal or record.removal.trash_id != trash_id:
        return
    worktree = Worktree(repo, record)
    has_more_to_tell = worktree.log.exists() or record.waits_because or record.is_left_paused
    is_needed = has_more_to_tell or record.removal.continued_in or record.removal.is_a_landing
    if record.scratch or (record.removal.is_empty and not is_needed):
        worktree.delete()


def forget(repo: Repo, until: float, spares_waiting: bool) -> None:
    """Cuts down the rows that were removed until then, and deletes their logs and runs."""
    for record in tables.removed(repo.database, until=until):
        worktree = Worktree(repo, record)
        is_unfinished = record.waits_because or record.is_left_paused
        if worktree.is_in_trash or (spares_waiting and is_unfinished):
            continue
        with repo.database.transaction():
            if worktree.is_current():
                worktree.delete()
                tables.write(repo.database, forgotten(record))


def forgotten(record: Record) -> Record:
    """What is kept for good: enough to know a landed task or rival again, and discarded commits."""
    assert record.removal
    return Record(
        record.id,
        record.name,
        record.path,
        record.branch,
        record.base,
        record.created,
        record.used,
        target=record.target,
        borrows_branch=record.borrows_branch,
        admin=record.admin,
        group=record.group,
        title_digest=record.digest,
        is_a_task=record.is_a_task,
        item=record.item,
        delivery=record.delivery and record.delivery._replace(new_files=[], remarks=[], test=None),
        removal=record.removal._replace(is_forgotten=True),
    )
