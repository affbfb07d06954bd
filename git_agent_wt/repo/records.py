"""The small JSON file that each worktree has. `Worktree` is the only code that changes one."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.repo import conversation, files, names, stored
from git_agent_wt.repo.repository import Repo

FORMAT = stored.Format(version=1)
_HIGHEST_FIRST_PORT = 65526

Intent = Literal["creating", "removing", "restoring"]
StoredState = Literal["active", "running", "preserved"]
Ending = Literal["succeeded", "failed", "timed-out", "test-failed", "setup-failed", "interrupted"]


class Record(NamedTuple):
    """What is stored of a worktree."""

    id: str
    """Names git's admin folder. Never reused: a process left in a removed worktree would
    otherwise commit onto the next one's branch."""
    name: str
    path: str
    """Relative to the main checkout when it is inside, so that the repository can be moved."""
    branch: str
    base: str
    created: float
    used: float
    state: StoredState = "active"
    keep: bool = False
    """It is never swept. While it is preserved, users see that as the state `kept`."""
    target: str | None = None
    carried: bool = False
    """Its base is a commit of someone's uncommitted work."""
    owner: str | None = None
    group: str | None = None
    port: int | None = None
    owes_setup: bool = False
    """`agentwt.setup` has yet to succeed here, so it runs before any command does."""
    installed: list[str] | None = None
    """The values of `agentwt.deps` that have been installed here."""
    intent: Intent | None = None
    """What a command has begun to do to it, and not finished."""
    trash_id: str | None = None
    """The entry that an unfinished removal or restore moves it to or from."""
    scratch: bool = False
    """It exists only to test a merge."""
    checked_out: int | None = None
    """When its checkout was complete, in nanoseconds. A file with no later change time is untouched."""
    forked_at: str | None = None
    """The commit that its branch began at, where that is a snapshot's HEAD and not the base."""
    landings: list[list[str]] | None = None
    """Each tip that `merge` landed under other commit ids, with the commit that it became."""
    brought_in: list[str] | None = None
    """The foreign commits that syncs took in, and the last tip of a worktree that it was stacked on."""
    syncs: list[list[str]] | None = None
    """For each sync with a rewritten branch: HEAD, the branch's tip, and its version that went."""
    former_tips: list[str] | None = None
    """Where the branch of a landed worktree below it has been."""
    former_parents: list[str] | None = None
    """The ids of the removed worktrees that it was stacked on, the earliest first."""
    title: str | None = None
    """The start of its first prompt."""
    agent: dict[str, Any] | None = None
    """The fields of a `Conversation`."""
    client_session: str | None = None
    """The session of Claude Code that made it for a subagent."""
    command: list[str] | None = None
    run: str | None = None
    """Names the latest run's lease, and marks its processes."""
    started: float | None = None
    seconds: float | None = None
    exit_code: int | None = None
    ending: Ending | None = None
    changes: list[int] | None = None
    """Commits and files when the latest run ended."""
    warnings: list[str] | None = None
    test: dict[str, Any] | None = None
    """The latest test, as the fields of a `TestResult`."""


_SCHEMA = stored.Schema(Record)


def stored_path(repo: Repo, folder: Path) -> str:
    """A folder as it is written down: relative to the main checkout if it lies inside."""
    if files.is_within(folder, repo.home):
        return str(folder.relative_to(repo.home))
    return str(folder)


def file_of(repo: Repo, name: str) -> Path:
    """Where the record of that name lies."""
    return repo.state / "records" / f"{names.folder(name)}.json"


def parse(path: Path, fields: Mapping[str, Any]) -> Record:
    """A record from the fields that were read at `path`. Raises if they are not sound."""
    if fields.get("state") == "kept":  # as release 1.0 writes it
        fields = {**fields, "state": "preserved", "keep": True}
    if fields.get("rewritten"):  # release 1.0 notes only the latest landing
        fields = {**fields, "landings": [fields["rewritten"]]}
    record = Record(**_SCHEMA.check(path, fields))
    if record.agent:
        record = record._replace(agent=conversation.SCHEMA.check(path, record.agent))
    checks = (
        re.fullmatch(r"agentwt-[0-9a-f]+", record.id),
        stored.are_ids(record.base),
        stored.are_arguments(record.name, record.path, record.branch, record.target, record.run),
        "\n" not in f"{record.branch}{record.target}",  # git is asked about them in lines
        0 <= (record.port or 0) <= _HIGHEST_FIRST_PORT,
        record.changes is None or len(record.changes) == 2,
        record.intent != "restoring" or record.trash_id,
        _is_a_test(record.test or {}),
        re.fullmatch(r"[0-9a-f]*", record.trash_id or ""),
        _are_commits(record.brought_in, record.former_tips),
        all(_is_row(row, 2) for row in record.landings or ()),
        all(_is_row(row, 3) for row in record.syncs or ()),
        record.name[:1] not in ("", "."),
        os.path.basename(record.path) == names.folder(record.name),
    )
    if not all(checks):
        raise stored.damaged(path, "its fields do not fit together")
    return record


def _is_a_test(fields: Mapping[str, Any]) -> bool:
    command = fields.get("command", "")
    trees = fields.get("trees", [])
    return isinstance(command, str) and isinstance(trees, list) and _are_commits(trees)


def _are_commits(*lists: Sequence[object] | None) -> bool:
    return all(re.fullmatch(r"[0-9a-f]{40,64}", str(each)) for ids in lists for each in ids or ())


def _is_row(row: object, length: int) -> bool:
    return isinstance(row, list) and len(row) == length and _are_commits(row)


def read(repo: Repo, name: str) -> Record | None:
    """The record of that name, or None if there is none."""
    path = file_of(repo, name)
    fields = FORMAT.read(path)
    if fields is None:
        return None
    record = parse(path, fields)
    if names.key(record.name) != names.key(name):
        raise stored.damaged(path, "it describes another worktree")
    return record


def folder_names(repo: Repo) -> list[str]:
    """The name of each record, as its folder spells it."""
    listed = files.names_in(repo.state / "records")
    return [name.removesuffix(".json") for name in listed if name.endswith(".json")]


def write(repo: Repo, record: Record) -> None:
    """Saves a record. One with an intent gets a marker, so that recovery need not read them all."""
    if record.intent:
        marker = _marker(repo, record.name)
        marker.parent.mkdir(exist_ok=True)
        marker.touch()
    FORMAT.write(file_of(repo, record.name), record._asdict())
    if not record.intent:
        unmark(repo, record.name)


def delete(repo: Repo, name: str) -> None:
    """Deletes a record and its marker."""
    file_of(repo, name).unlink(missing_ok=True)
    unmark(repo, name)


def unfinished(repo: Repo) -> list[str]:
    """The names whose records are marked as having an intent."""
    return files.names_in(repo.state / "pending")


def unmark(repo: Repo, name: str) -> None:
    """Takes a name off the `unfinished` list."""
    _marker(repo, name).unlink(missing_ok=True)


def _marker(repo: Repo, name: str) -> Path:
    return repo.state / "pending" / names.folder(name)
