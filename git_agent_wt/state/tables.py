"""Reads and writes the rows of worktrees and of runs. All their SQL is here."""

from __future__ import annotations

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

from git_agent_wt.git import names
from git_agent_wt.state import records
from git_agent_wt.state.database import Database
from git_agent_wt.state.records import Record
from git_agent_wt.state.runs import Run
from git_agent_wt.system import stored

_ROW = stored.Format(version=1)
_LIVE = "removed IS NULL"
_MADE = "removed IS NULL AND NOT is_planned"
_REMEMBERED = "removed IS NOT NULL AND NOT is_forgotten"


def _records(database: Database, condition: str, *values: object) -> list[Record]:
    """The matching records, each with its latest run: live ones oldest first, removed ones by their removal."""
    rows = database.read(
        "SELECT worktrees.fields, runs.fields FROM worktrees LEFT JOIN runs ON runs.id = run "
        f"WHERE {condition}",
        *values,
    )
    found = [_record_from(database.path, text, run) for text, run in rows]
    return sorted(found, key=lambda each: each.removal.time if each.removal else each.created)


def _record_from(path: Path, text: str, run: str | None) -> Record:
    record = records.parse(path, _ROW.loads(path, text))
    return record._replace(run=_run_from(path, run)) if run else record


@lru_cache(maxsize=1024)  # whoever waits reads the same rows several times a second
def _run_from(path: Path, text: str) -> Run:
    return stored.convert(path, _ROW.loads(path, text), Run)


def _looked_up_as(name: str) -> str:
    return names.composed(names.folder(name))


def with_id(database: Database, worktree_id: str) -> Record | None:
    """The record with that id, at whatever point of its life."""
    return next(iter(_records(database, "worktrees.id = ?", worktree_id)), None)


def named(database: Database, name: str) -> Record | None:
    """The live worktree of ours with that name, in either Unicode form, or with that folder name."""
    found = _records(database, f"name = ? AND is_ours AND +{_MADE}", _looked_up_as(name))
    return next(iter(found), None)


def live(database: Database, is_ours: bool = True) -> list[Record]:
    """The worktrees that have been made and not removed: ours, or those of plain git that have a row."""
    return _records(database, f"{_MADE} AND is_ours = ?", is_ours)


def planned(database: Database, name: str | None = None) -> list[Record]:
    """The worktrees that have yet to be made, or the one of that name."""
    if name is None:
        return _records(database, f"{_LIVE} AND is_planned")
    return _records(database, f"name = ? AND +{_LIVE} AND is_planned", _looked_up_as(name))


def of_items(database: Database, only_live: bool = False) -> dict[str, Record]:
    """The worktree for each item of a backlog file: its live one, or else the last to be removed."""
    found = _records(database, f"item IS NOT NULL AND {_LIVE if only_live else 'TRUE'}")
    return {str(each.item): each for each in sorted(found, key=lambda each: not each.removal)}


def unfinished(database: Database) -> list[Record]:
    """The worktrees that have an intent."""
    return _records(database, f"{_LIVE} AND intent IS NOT NULL")


def removed(database: Database, since: float = 0, until: float = math.inf) -> list[Record]:
    """The worktrees that were removed in that time, and are not forgotten yet."""
    return _records(database, f"{_REMEMBERED} AND removed BETWEEN ? AND ?", since, until)


def removed_as(database: Database, word: str) -> list[Record]:
    """The remembered removed worktrees with that name, or whose trash entry has or had that id."""
    condition = f"(name = ? OR trash_id = ?) AND +{_REMEMBERED}"
    return _records(database, condition, _looked_up_as(word), word)


def removed_and_listed(database: Database) -> list[Record]:
    """The removed worktrees that `list` may show: their agent waits, or their run has failed."""
    return _records(database, "is_listed")


def delivered(database: Database, since: float) -> list[Record]:
    """The tasks of `--land` that have landed since then."""
    return _records(database, "is_delivered AND removed >= ?", since)


def removed_ever(database: Database, group: str | None = None) -> list[Record]:
    """All removed worktrees, or those of a group, also the forgotten ones."""
    if group is None:
        return _records(database, "removed IS NOT NULL")
    return _records(database, "removed IS NOT NULL AND group_name = ?", group)


def with_discarded_commits(database: Database) -> list[Record]:
    """The removed worktrees, forgotten or not, that took commits with them."""
    return _records(database, "has_discarded")


def write(database: Database, record: Record) -> None:
    """Stores a record, and its latest run."""
    removal = record.removal
    columns = (
        record.id,
        _looked_up_as(record.name),
        record.is_ours,
        record.group,
        record.intent,
        record.run.id,
        removal and removal.time,
        removal and removal.trash_id,
        bool(record.waits_because or record.is_a_failed_run),
        bool(removal and removal.is_forgotten),
        bool(removal and removal.discarded),
        record.is_planned and not record.intent,
        record.is_delivered,
        record.item,
        _ROW.dumps(record._replace(run=Run())),
    )
    with database.transaction():
        database.write(f"REPLACE INTO worktrees VALUES ({','.join('?' * len(columns))})", *columns)
        if record.run.id:
            write_run(database, record.id, record.run)


def change_removal(database: Database, worktree_id: str, **fields: Any) -> None:
    """Gives a worktree's `Removal` these fields, if it is still removed."""
    with database.transaction():
        record = with_id(database, worktree_id)
        if record and record.removal:
            write(database, record._replace(removal=record.removal._replace(**fields)))


def delete(database: Database, worktree_id: str) -> None:
    """Deletes a worktree's row, and those of its runs."""
    with database.transaction():
        database.write("DELETE FROM worktrees WHERE id = ?", worktree_id)
        database.write("DELETE FROM runs WHERE worktree = ?", worktree_id)


def _runs(database: Database, condition: str, *values: object) -> list[Run]:
    rows = database.read(
        "SELECT runs.fields FROM runs JOIN worktrees ON worktrees.id = worktree "
        f"WHERE {condition} ORDER BY runs.rowid",
        *values,
    )
    return [_run_from(database.path, text) for (text,) in rows]


def run(database: Database, run_id: str) -> Run | None:
    """The run with that id."""
    return next(iter(_runs(database, "runs.id = ?", run_id)), None)


def open_runs(database: Database) -> list[Run]:
    """The runs of live worktrees that have no verdict. Some may have been killed."""
    return _runs(database, f"is_open AND +{_LIVE}")


def has_open_runs_of(database: Database, dispatcher: str) -> bool:
    """Whether any run lives on that dispatcher's lease."""
    query = "SELECT 1 FROM runs WHERE is_open AND json_extract(fields, '$.dispatcher') = ? LIMIT 1"
    return bool(database.read(query, dispatcher))


def current_runs(database: Database, worktree_id: str) -> list[Run]:
    """A worktree's latest run, and its other runs that have no verdict."""
    return _runs(database, "worktree = ? AND (is_open OR runs.id = run)", worktree_id)


def write_run(database: Database, worktree_id: str, run: Run) -> None:
    """Stores a run. Any task that was stored with it stays."""
    database.write(
        "INSERT INTO runs (id, worktree, is_open, fields) VALUES (?1, ?2, ?3, ?4) "
        "ON CONFLICT (id) DO UPDATE SET is_open = ?3, fields = ?4",
        run.id,
        worktree_id,
        run.stage != "ended",
        _ROW.dumps(run),
    )


def change_run(database: Database, run_id: str, **fields: Any) -> None:
    """Gives a run these fields, if its row is still there."""
    with database.transaction():
        for (worktree_id,) in database.read("SELECT worktree FROM runs WHERE id = ?", run_id):
            if current := run(database, run_id):
                write_run(database, worktree_id, current._replace(**fields))


def write_task(database: Database, run_id: str, task: object) -> None:
    """Stores a run's prompt and options. They may be long, and are read only to start it."""
    database.write("UPDATE runs SET task = ? WHERE id = ?", _ROW.dumps(task), run_id)


def task_of(database: Database, run_id: str) -> tuple[str, dict[str, Any]] | None:
    """The id of a run's worktree, and the fields that `write_task` has stored."""
    query = "SELECT worktree, task FROM runs WHERE id = ? AND task IS NOT NULL"
    for worktree_id, text in database.read(query, run_id):
        return worktree_id, _ROW.loads(database.path, text)
    return None
