"""Planned worktrees: rows whose runs are queued. Each gets its folder when its turn has come."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard import leases
from git_agent_wt.state import lineage, tables
from git_agent_wt.state.records import START_REFS, Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import STOPPED
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.options import Starting
from git_agent_wt.workspace import setup
from git_agent_wt.worktrees import create, locking, session
from git_agent_wt.worktrees.starting import StartPoint


class Draft(NamedTuple):
    """A planned worktree that has yet to be stored."""

    record: Record
    task: object
    """What is stored with its run."""
    follows_target: bool
    replaces: Worktree | None = None
    """The row without a folder whose task and conversation it takes over."""


def store(repo: Repo, drafts: Sequence[Draft]) -> list[Worktree]:
    """Stores them in one step, less those that another caller has just started."""
    if not drafts:
        return []
    fixed = [each.record for each in drafts if not each.follows_target]
    if fixed:
        repo.git.update_refs("queue", *(f"create {each.start_ref} {each.base}" for each in fixed))
    database = repo.database
    stored = []
    with database.transaction():
        present = [*tables.live(database), *tables.planned(database)]
        by_name = {names.key(each.name): each.id for each in present}
        by_item = {each.item: each.id for each in present if each.item}
        for record, task, _, earlier in drafts:
            its_own = (None, earlier and earlier.id)
            if by_item.get(record.item or "") not in its_own or (earlier and not _is_free(earlier)):
                continue
            if by_name.get(names.key(record.name)) not in its_own:
                raise AgentwtError("name-taken", f"worktree '{record.name}' already exists")
            tables.write(database, record)
            tables.write_task(database, record.run.id, task)
            stored.append(Worktree(repo, record))
            if earlier:
                _replace(earlier.again(), stored[-1])
    return stored


def _is_free(earlier: Worktree) -> bool:
    """Whether nothing has become of a task that had no folder."""
    current = earlier.again()
    if current.removal:
        return current.record.has_only_a_conversation
    return current.is_planned and not is_starting(current)


def is_starting(worktree: Worktree) -> bool:
    """Whether a planned worktree has got its slot, and its folder is about to be made."""
    run = worktree.run
    return worktree.is_planned and run.stage == "started" and leases.is_alive(worktree.repo, run)


def _replace(earlier: Worktree, successor: Worktree) -> None:
    if earlier.is_planned:
        earlier.retire()
    earlier.hand_on(successor)


def check_out(worktree: Worktree, sparse: Sequence[str], follows_target: bool) -> None:
    """Makes a planned worktree, which then still owes its set-up. If that fails, it stays planned."""
    repo = worktree.repo
    with locking.name(repo, worktree.name):
        session.schedule_gc(repo)
        current = worktree.again()
        tip = lineage.target_tip(repo.git, current) if follows_target else None
        point = StartPoint(tip or current.base, current.target)
        worktree.start_from(point.base, setup.is_configured(repo))
        if tip:
            worktree.note_lineage(create.lineage_at(point, Worktree.load_all(repo)))
        create.make(worktree, Starting(sparse=sparse), point, defer_setup=True)
    if not follows_target:
        repo.git.update_refs("start", f"delete {worktree.record.start_ref}")


def cancel(worktree: Worktree) -> bool:
    """Ends a planned worktree for `rm`, so that `undo` gives its task back. False if it has started."""
    with worktree.repo.database.transaction():
        if not _is_free(worktree) or not worktree.reloaded():
            return False
        worktree.note_order(lambda record: record._replace(pause=STOPPED if record.agent else None))
        worktree.retire(is_dismissed=True)
    return True


def drop_unused_pins(repo: Repo) -> None:
    """Deletes the refs that kept the starts of planned worktrees which never came to be."""
    unused = []
    for ref in repo.git("for-each-ref", "--format=%(refname)", START_REFS).lines:
        record = tables.with_id(repo.database, ref.rpartition("/")[2])
        # One without a row is just being stored.
        if record and not record.is_planned and not record.pause:
            unused.append(f"delete {ref}")
    if unused:
        repo.git.update_refs("forget", *unused)
