"""Notes that only save time or give advice, such as `list`'s cache. Losing one costs no work."""

from __future__ import annotations

import json
import time
from contextlib import suppress
from typing import TypeVar

from git_agent_wt.errors import AgentwtError
from git_agent_wt.state.database import Database
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import stored

T = TypeVar("T")
OF_A_CALL = "call"
"""Starts the keys of notes that the runs of one call share, which `gc` deletes after a day."""


def read(repo: Repo, key: str, shape: type[T], longest_age: float = float("inf")) -> T | None:
    """The note with that key. None if it is absent, damaged or older than that many seconds."""
    with suppress(AgentwtError, ValueError, TypeError):
        for written, text in repo.database.read(
            "SELECT time, fields FROM notes WHERE key = ?", key
        ):
            if 0 <= time.time() - written < longest_age:
                return stored.convert(repo.database.path, json.loads(text), shape)
    return None


def write(repo: Repo, key: str, value: object) -> None:
    """Stores a note, if the repository has our folder and that can be written."""
    if repo.state.is_dir():
        with suppress(AgentwtError, OSError):
            insert(repo.database, key, value, time.time())


def insert(database: Database, key: str, value: object, written: float) -> None:
    """Stores a note with that time, in place of any with its key."""
    text = json.dumps(stored.as_json(value))
    database.write("REPLACE INTO notes VALUES (?, ?, ?)", key, written, text)


def delete(repo: Repo, prefix: str, older_than: float | None = None) -> None:
    """Deletes the notes whose keys start like that: all, or those of more than that many seconds."""
    cutoff = float("inf") if older_than is None else time.time() - older_than
    repo.database.write("DELETE FROM notes WHERE instr(key, ?) = 1 AND time < ?", prefix, cutoff)
