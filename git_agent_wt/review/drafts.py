"""Keeps comments from the moment that an editor saves them until an agent has had its turn.

They lie beside the worktree's timeline, which stays in place even if it is removed meanwhile.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.review import sheet as sheets
from git_agent_wt.review.comments import Comment
from git_agent_wt.review.patch import Row
from git_agent_wt.review.sheet import EditedSheet, Sheet
from git_agent_wt.runs import asking
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks, stored
from git_agent_wt.timeline.store import Timeline

_FORMAT = stored.Format(version=1)
_LONG_AGO = 1_000_000_000


class Drafts:
    """One worktree's. Only the holder of `lock` uses them."""

    def __init__(self, worktree: Worktree) -> None:
        self._worktree = worktree
        self._folder = worktree.timeline_folder
        self._unsent = self._folder / "unsent.json"
        self._sheet = self._folder / "sheet.json"
        self.editors_file = self._folder / "review.diff"

    def lock(self) -> locks.Lock:
        """Takes the worktree's review lock. Raises if another review is open."""
        worktree = self._worktree
        worktree.ensure_record()
        Timeline(worktree.repo, worktree.id).make_folders()
        if lock := locks.acquire(self._folder / "review.lock"):
            return lock
        raise AgentwtError("lock-timeout", f"another review of '{worktree.name}' is open")

    def gather(self) -> list[Comment]:
        """All that no agent has had, be it from a review that was killed or a turn that failed."""
        if self.editors_file.exists():
            self.close_sheet()
        for path in sorted(self._folder.glob(asking.review_file(self._worktree, "*").name)):
            run = path.stem.rpartition("-")[2]
            if not self._worktree.repo.is_leased(run):
                self.keep([*_read(self._unsent), *_read(path)])
                path.unlink(missing_ok=True)
        return _read(self._unsent)

    def keep(self, comments: Sequence[Comment]) -> None:
        """Stores the comments in place of the earlier unsent ones."""
        _write(self._unsent, comments)

    def hand_over(self, comments: Sequence[Comment], run: str) -> None:
        """Gives the comments to a run, which deletes them once the agent's turn has succeeded."""
        _write(asking.review_file(self._worktree, run), comments)
        self.keep([each for each in _read(self._unsent) if each not in comments])

    def open_sheet(self, sheet: Sheet) -> None:
        """Writes the editor's file, with the unsent comments in it."""
        sheet, text = sheets.filled(sheet, _read(self._unsent))
        _FORMAT.write(self._sheet, sheet._asdict())
        files.write_atomically(self.editors_file, text.encode(errors="replace"), mode=0o600)
        os.utime(self.editors_file, (_LONG_AGO, _LONG_AGO))

    def was_saved(self) -> bool:
        """Whether the editor has written its file."""
        return self.editors_file.stat().st_mtime != _LONG_AGO

    def close_sheet(self) -> EditedSheet | None:
        """Reads the editor's file, whose comments are then the unsent ones. None if it was emptied."""
        try:
            saved = self.editors_file.read_text("utf-8-sig")
        except UnicodeDecodeError:
            message = f"the review is not in UTF-8: {self.editors_file}"
            raise AgentwtError("usage", message, "save it so, and review again") from None
        reading = sheets.read(self._stored_sheet(), saved) if saved.strip() else None
        if reading:
            self.keep(reading.comments)
        self.editors_file.unlink()
        self._sheet.unlink()
        return reading

    def _stored_sheet(self) -> Sheet:
        fields = _FORMAT.read(self._sheet) or {}
        try:
            rows = [Row(shown, Comment(*about)) for shown, about in fields["rows"]]
            return Sheet(fields["notes"], rows)
        except (KeyError, TypeError, ValueError):
            message = f"{self._sheet} is damaged, so the last review cannot be read"
            hint = f"take your comments out of it, and delete it: {self.editors_file}"
            raise AgentwtError("damaged", message, hint) from None


def _read(path: Path) -> list[Comment]:
    fields = _FORMAT.read(path) or {}
    rows = stored.convert(path, fields.get("comments", []), list[dict[str, object]])
    # msgspec takes a named tuple only from a list.
    listed = [[row.get(*default) for default in Comment._field_defaults.items()] for row in rows]
    return stored.convert(path, listed, list[Comment])


def _write(path: Path, comments: Sequence[Comment]) -> None:
    if comments:
        _FORMAT.write(path, {"comments": [each._asdict() for each in dict.fromkeys(comments)]})
    else:
        path.unlink(missing_ok=True)
