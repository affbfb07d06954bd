"""The list of what shrinking deleted from a trash entry, from which alone `restore` rebuilds it.

It is JSON lines: a header, and then a row for each file or folder.
"""

from __future__ import annotations

import io
import json
from collections.abc import Collection
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.repo import files, stored
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash.store import Entry

_FORMAT = stored.Format(version=1)


class Row(NamedTuple):
    """One thing that shrinking deleted, and how to make it again."""

    kind: Literal["blob", "crlf", "copy", "folder"]
    """A blob, one with CRLF line ends, a copy from the main checkout, or an emptied folder."""
    path: str
    mode: int = 0
    mtime_ns: int = 0
    oid: str = ""
    size: int = 0
    submodule: str = ""
    """The git dir with the blob, relative to the admin folder. Empty for the repository itself."""


def write(repo: Repo, entry: Entry, rows: Collection[Row]) -> None:
    """Replaces the manifest. It is on the disk when this returns."""
    header = {"version": _FORMAT.version, "rows": len(rows)}
    text = io.BytesIO()
    for line in (header, *rows):
        text.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
    files.write_atomically(_path(repo, entry), text.getvalue(), durable=True)


def read(repo: Repo, entry: Entry) -> list[Row]:
    """The manifest's rows, or none if there is no manifest. Raises if it is damaged."""
    path = _path(repo, entry)
    try:
        with path.open("rb") as file:
            header = json.loads(file.readline())
            rows = [Row(*json.loads(line)) for line in file]
        _FORMAT.checked(path, header)
        if header["rows"] != len(rows) or any(_leads_outside(row.path) for row in rows):
            raise ValueError("rows are missing or wrong")
    except FileNotFoundError:
        return []
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise stored.damaged(path, error) from None
    return rows


def _path(repo: Repo, entry: Entry) -> Path:
    return entry.folder(repo) / "manifest"


def _leads_outside(path: str) -> bool:
    parts = path.split("/")
    return "" in parts or ".." in parts
