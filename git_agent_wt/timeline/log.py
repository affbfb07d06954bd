"""A timeline's list of snapshots: a file of JSON lines, each with what differs from the line before."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system import files, stored

FORMAT = stored.Format(version=1)
PROVIDED = "provided:"
"""Starts the name of a note that marks a path as provided."""
SOME_PATHS = "some paths "
"""Starts the label of a rewind that left the rest of the worktree alone."""
ASKED = "asked"
"""The label of the snapshot with which an agent's turn starts."""
IN_REVIEW = "opened for review"
REVIEWED = "reviewed"
"""What that label becomes, unless the review is called off."""
Cause = Literal["start", "before", "after", "change", "keep", "write", "rewind", "manual", "tool"]


class SnapshotRecord(stored.Value, frozen=True):
    """What is known of a snapshot without its files."""

    number: int
    time: stored.Time
    cause: Cause
    label: str | None
    head: str
    branch: str | None
    files: int
    """How many files the worktree's own changes touch."""
    held: int
    """How many of those exist."""
    changed: list[str]
    """The first few of the paths that differ from the snapshot before."""
    changed_count: int
    lost: int
    """In how many files work has vanished since the snapshot before, if that was a loss."""
    only_deletes: bool
    left_out: list[str]

    @property
    def may_be_half_deleted(self) -> bool:
        """Whether a watcher may have caught the folder while it was being deleted."""
        return self.cause == "change" and self.only_deletes

    @property
    def only_marks(self) -> bool:
        """Whether the tool took the snapshot only for its label's sake, with nothing changed."""
        return self.label in (ASKED, IN_REVIEW, REVIEWED) and not self.changed_count

    @property
    def is_whole_rewind(self) -> bool:
        """Whether the snapshot follows a rewind of the whole worktree."""
        return self.cause == "rewind" and not (self.label or "").startswith(SOME_PATHS)


class State(NamedTuple):
    """A snapshot's content, by path."""

    files: Mapping[str, str | None] = {}
    """A fingerprint, or None for a deleted file. Any other path is as git checks the base out."""
    staged: Mapping[str, list[str]] = {}
    """The index entries that differ from HEAD."""
    notes: Mapping[str, str] = {}
    """The files of a paused merge in the git dir, and the marks of provided paths."""
    uncommitted: Mapping[str, bool] = {}
    """The paths of the worktree's own changes, and whether each differs from HEAD."""


class FullSnapshot(NamedTuple):
    """A snapshot with its content."""

    record: SnapshotRecord
    state: State


class Damage(NamedTuple):
    """A line that cannot be used. Those after it depend on it."""

    error: AgentwtError
    sound_lines: int
    """How many come before it."""


_Delta = dict[str, Any]
"""For each of a state's maps: what is added or replaced, and the paths that are removed."""


class Log:
    """A timeline's log. The file is only ever appended to, or replaced in one step."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def records(self) -> list[SnapshotRecord]:
        """The record of each snapshot, oldest first."""
        return list({record.number: record for record, _ in self._lines()}.values())

    def snapshot(self, number: int | None = None) -> FullSnapshot | None:
        """The snapshot with that number, or else the newest."""
        found = None
        for snapshot in self.replay():
            if number in (None, snapshot.record.number):
                found = snapshot
            if number == snapshot.record.number:
                break
        return found

    def replay(self) -> Iterator[FullSnapshot]:
        """Each snapshot in turn. A state is valid only until the next one is asked for."""
        maps = _empty_maps()
        lines = self._lines()
        labels = {record.number: record for record, _ in lines}
        for record, delta in lines:
            self._apply(delta, maps)
            if record.number in labels:
                yield FullSnapshot(labels.pop(record.number), State(**maps))

    def damage(self) -> Damage | None:
        """What is wrong with the first line that cannot be used, if there is one."""
        maps = _empty_maps()
        for position, line in enumerate(self._whole_lines()):
            try:
                _, delta = self._parse(line)
                self._apply(delta, maps)
            except AgentwtError as error:
                return Damage(error, sound_lines=position)
        return None

    def append(self, before: State, snapshot: FullSnapshot) -> None:
        """Adds a snapshot. A line with an earlier one's number replaces its description."""
        self.path.touch(0o600)
        with self.path.open("r+b") as file:
            # A kill or a full disk may have left half a line.
            file.seek(file.read().rfind(b"\n") + 1)
            file.truncate()
            file.write(_line(before, snapshot))

    def replace(self, snapshots: Iterable[FullSnapshot]) -> None:
        """Rewrites the log with just these snapshots."""
        lines = []
        before = State()
        for snapshot in snapshots:
            lines.append(_line(before, snapshot))
            before = State._make(map(dict, snapshot.state))
        files.write_atomically(self.path, b"".join(lines), mode=0o600, durable=True)

    def _lines(self) -> list[tuple[SnapshotRecord, _Delta]]:
        return [self._parse(line) for line in self._whole_lines()]

    def _whole_lines(self) -> list[bytes]:
        try:
            return self.path.read_bytes().split(b"\n")[:-1]
        except FileNotFoundError:
            return []

    def _parse(self, line: bytes) -> tuple[SnapshotRecord, _Delta]:
        try:
            row = FORMAT.checked(self.path, json.loads(line))
            return stored.convert(self.path, row, SnapshotRecord), row["delta"]
        except (ValueError, KeyError) as error:
            raise stored.damaged(self.path, error) from None

    def _apply(self, delta: _Delta, maps: dict[str, dict[str, Any]]) -> None:
        try:
            for name, (added, removed) in delta.items():
                maps[name].update(added)
                for path in removed:
                    del maps[name][path]
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise stored.damaged(self.path, error) from None


def _empty_maps() -> dict[str, dict[str, Any]]:
    return {name: {} for name in State._fields}


def _line(before: State, snapshot: FullSnapshot) -> bytes:
    delta = {}
    for name, old, new in zip(State._fields, before, snapshot.state, strict=True):
        added = {
            path: value for path, value in new.items() if path not in old or old[path] != value
        }
        delta[name] = [added, [path for path in old if path not in new]]
    fields = {**FORMAT.header(), **stored.as_json(snapshot.record), "delta": delta}
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"
