"""The sqlite database that holds all facts: its tables, its transactions and its errors.

It uses the rollback journal, since a database in WAL mode does not open in a read-only folder.
Each read and each transaction has a connection of its own, so threads and forks share none.
"""

from __future__ import annotations

import errno
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from git_agent_wt.errors import AgentwtError
from git_agent_wt.system import files, locks, stored

_VERSION = 1
# `fields` is the row as JSON. The other columns repeat what rows are looked up by.
_TABLES = f"""
CREATE TABLE worktrees (
    id PRIMARY KEY, name, is_ours, group_name, intent, run,
    removed, trash_id, is_listed, is_forgotten, has_discarded, is_planned, is_delivered, item, fields
);
CREATE INDEX by_name ON worktrees (name);
CREATE INDEX by_removal ON worktrees (removed);
CREATE INDEX by_trash_id ON worktrees (trash_id);
CREATE INDEX listed ON worktrees (removed) WHERE is_listed;
CREATE INDEX delivered ON worktrees (removed) WHERE is_delivered;
CREATE TABLE runs (id PRIMARY KEY, worktree, is_open, fields, task);
CREATE INDEX by_worktree ON runs (worktree);
CREATE INDEX open ON runs (worktree) WHERE is_open;
CREATE TABLE landing_queue (position INTEGER PRIMARY KEY, lease, subject);
CREATE TABLE notes (key PRIMARY KEY, time, fields);
PRAGMA user_version = {_VERSION};
"""
_BUSY_SECONDS = 120
MARKER = "records/newer-format.json"
"""Says that the database has been made, so that its absence is damage. Release 1.x reads it as a
record of a newer format, and the `post-checkout` hooks of all releases test for its folder."""
UNFINISHED_MIGRATION = "records/migrating"
"""Exists until the files of release 1.x have all been cleared away."""


class Database:
    """The database of one repository. Until the first write, it reads as empty."""

    def __init__(self, state: Path, path: Path | None = None) -> None:
        """`path` is another file that exists already, such as a draft or the copy."""
        self._state = state
        self._thread = threading.local()
        self._is_made = bool(path)
        self.path = path or state / "facts.db"
        self.copy = state / "facts.db.copy"

    @property
    def exists(self) -> bool:
        """Whether the database has ever been made."""
        self._is_made = self._is_made or (self._state / MARKER).exists()
        return self._is_made

    def read(self, query: str, *values: object) -> list[Any]:
        """The rows that the query selects. Inside a transaction, it sees what that has written."""
        if not self.exists:
            return []
        with self._connection() as connection:
            return connection.execute(query, list(map(_storable, values))).fetchall()

    def write(self, statement: str, *values: object) -> None:
        """Carries the statement out, in the current transaction or in one of its own."""
        with self.transaction(), self._connection() as connection:
            connection.execute(statement, list(map(_storable, values)))

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Makes the block's reads and writes one step. Others wait for it, so it must start no git."""
        if not self.exists:
            self._make_once()
        with self._connection() as connection:
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE")
            yield
            connection.execute("COMMIT")

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if current := getattr(self._thread, "in_use", None):
            yield current
            return
        with self._explaining_errors():
            self._thread.in_use = connection = self._connect()
            try:
                self._check_version(connection)
                yield connection
            finally:
                self._thread.in_use = None
                connection.rollback()

    def _connect(self) -> sqlite3.Connection:
        """This thread's connection. It is kept, since a new one parses the schema again."""
        if not self.path.is_file():
            raise stored.damaged(self.path, "it is missing")
        opened = (os.getpid(), self.path.stat().st_ino)  # a rebuild puts another file in its place
        if getattr(self._thread, "opened", None) != opened:
            address = f"{self.path.as_uri()}?mode=rw"
            new = sqlite3.connect(address, timeout=_BUSY_SECONDS, isolation_level=None, uri=True)
            new.execute("PRAGMA synchronous = NORMAL")
            new.execute("PRAGMA secure_delete = ON")  # a row that forgets leaves no prompt
            self._thread.kept, self._thread.opened = new, opened
        connection: sqlite3.Connection = self._thread.kept
        return connection

    def _check_version(self, connection: sqlite3.Connection) -> None:
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > _VERSION:
            raise stored.newer(self.path)
        if version < _VERSION:
            raise stored.damaged(self.path, "it is empty")

    @contextmanager
    def _explaining_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_BUSY:
                    message = f"another command is still using {self.path}"
                    raise AgentwtError("lock-timeout", message) from None
                case sqlite3.SQLITE_READONLY:
                    raise AgentwtError("read-only", f"{self.path} cannot be written") from None
                case sqlite3.SQLITE_FULL:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), self.path) from None
                case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_CANTOPEN:
                    raise OSError(errno.EIO, str(error), self.path) from None
            raise stored.damaged(self.path, error) from None

    # Making and replacing the whole file.

    def lock(self) -> locks.Lock:
        """Keeps other commands from making, migrating or rebuilding it."""
        if lock := locks.acquire(self._state / locks.FOLDER / "database", _BUSY_SECONDS):
            return lock
        raise AgentwtError("lock-timeout", f"another command is still making {self.path}")

    def _make_once(self) -> None:
        with self.lock():
            if not self.exists:
                self.make(lambda draft: None)

    def make(self, fill: Callable[[Database], None]) -> None:
        """Puts a new database in place, in one step, once it is filled. The caller holds `lock`."""
        self._shut_out_release_1()
        draft = self.draft(self._state / ".facts.tmp", fill)
        _journal_of(self.path).unlink(missing_ok=True)  # it would be rolled back into the new one
        draft.path.replace(self.path)
        files.write_json(self._state / MARKER, {"version": stored.FIRST_UNKNOWN_TO_1X})

    def _shut_out_release_1(self) -> None:
        """Keeps release 1.x from changing anything, by putting a file in place of its folder of locks."""
        if not (old_locks := self._state / "locks").is_file():
            files.delete_tree(old_locks)
            files.write_atomically(old_locks, "A newer git agentwt has this repository. Upgrade.\n")

    def draft(self, path: Path, fill: Callable[[Database], None]) -> Database:
        """A new database in another file."""
        draft = Database(self._state, path)
        for leftover in (path, _journal_of(path)):
            leftover.unlink(missing_ok=True)
        with draft._explaining_errors(), closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"PRAGMA synchronous = OFF; BEGIN; {_TABLES} COMMIT;")
        with draft.transaction():
            fill(draft)
        return draft

    def check_integrity(self) -> None:
        """Raises if sqlite finds a fault in any page of the file."""
        for (finding,) in self.read("PRAGMA quick_check(1)"):
            if finding != "ok":
                raise stored.damaged(self.path, finding)

    def save_copy(self) -> None:
        """Replaces the copy that `doctor` rebuilds from. It raises if the database is damaged."""
        if not self.exists:
            return
        draft = self._state / f".{files.token()}.tmp"
        try:
            self.read("VACUUM INTO ?", str(draft))
            draft.replace(self.copy)
        finally:
            draft.unlink(missing_ok=True)


def _journal_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-journal")


def _storable(value: object) -> object:
    """sqlite rejects text that is not UTF-8, as a name may be, so all but ASCII is stored as bytes."""
    return os.fsencode(value) if isinstance(value, str) and not value.isascii() else value
