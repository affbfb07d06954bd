"""A timeline's list of snapshots: a file of JSON lines, each with what differs from the line before."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.repo import files, stored

FORMAT = stored.Format(version=1)
Cause = Literal["start", "before", "after", "change", "keep", "write", "rewind", "manual", "tool"]


class Snapshot(NamedTuple):
    """What is known of a snapshot without its files."""

    number: int
    time: float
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


class State(NamedTuple):
    """A snapshot's content, by path."""

    files: Mapping[str, str | None] = {}
    """A fingerprint, or None for a deleted file. Any other path is as git checks the base out."""
    staged: Mapping[str, list[str]] = {}
    """The index entries that differ from HEAD."""
    notes: Mapping[str, str] = {}
    """The files of a paused merge in the git dir."""
    uncommitted: Mapping[str, bool] = {}
    """The paths of the worktree's own changes, and whether each differs from HEAD."""


class Moment(NamedTuple):
    """A snapshot with its content."""

    snapshot: Snapshot
    state: State


_SCHEMA = stored.Schema(Snapshot)


class Log:
    """The file is only ever appended to, or replaced in one step."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def snapshots(self) -> list[Snapshot]:
        """All of them, oldest first."""
        return list({snapshot.number: snapshot for snapshot, _ in self._lines()}.values())

    def moment(self, number: int | None = None) -> Moment | None:
        """The snapshot with that number, or else the newest."""
        found = None
        for moment in self.replay():
            if number in (None, moment.snapshot.number):
                found = moment
            if number == moment.snapshot.number:
                break
        return found

    def replay(self) -> Iterator[Moment]:
        """Each snapshot in turn. A state is valid only until the next one is asked for."""
        maps: dict[str, dict[str, Any]] = {name: {} for name in State._fields}
        lines = self._lines()
        labels = {snapshot.number: snapshot for snapshot, _ in lines}
        for snapshot, delta in lines:
            try:
                for name, (added, removed) in delta.items():
                    maps[name].update(added)
                    for path in removed:
                        del maps[name][path]
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                raise stored.damaged(self._path, error) from None
            if snapshot.number in labels:
                yield Moment(labels.pop(snapshot.number), State(**maps))

    def append(self, before: State, moment: Moment) -> None:
        """Adds a snapshot. A line with the newest one's number replaces its description."""
        self._path.touch(0o600)
        with self._path.open("r+b") as file:
            # A kill or a full disk may have left half a line.
            file.seek(file.read().rfind(b"\n") + 1)
            file.truncate()
            file.write(_line(before, moment))

    def replace(self, moments: Iterable[Moment]) -> None:
        """Keeps just these."""
        lines = []
        before = State()
        for moment in moments:
            lines.append(_line(before, moment))
            before = State._make(map(dict, moment.state))
        files.write_atomically(self._path, b"".join(lines), mode=0o600, durable=True)

    def _lines(self) -> list[tuple[Snapshot, dict[str, Any]]]:
        try:
            *whole, _ = self._path.read_bytes().split(b"\n")
            rows = [FORMAT.checked(self._path, json.loads(line)) for line in whole]
            return [(Snapshot(**_SCHEMA.check(self._path, row)), row["delta"]) for row in rows]
        except FileNotFoundError:
            return []
        except (ValueError, KeyError) as error:
            raise stored.damaged(self._path, error) from None


def _line(before: State, moment: Moment) -> bytes:
    delta = {}
    for name, old, new in zip(State._fields, before, moment.state, strict=True):
        added = {
            path: value for path, value in new.items() if path not in old or old[path] != value
        }
        delta[name] = [added, [path for path in old if path not in new]]
    fields = {**FORMAT.header(), **moment.snapshot._asdict(), "delta": delta}
    return json.dumps(fields, separators=(",", ":")).encode() + b"\n"
