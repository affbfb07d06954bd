"""The journal: a folder for each operation, with its edits and the bytes that they replaced.

The folder lies under `underway/` until the operation has ended, and is then renamed into `journal/`.
"""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import DAY
from git_agent_wt.history.edits import Edit, Side
from git_agent_wt.state import records
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, stored

Kind = Literal["merge", "apply", "sync", "commit", "rewind", "rm", "rename", "undo", "revert"]
FORMAT = stored.Format(version=1)
PINS = "refs/agentwt/journal"
_FILE = "operation.json"


class JournalEntry(stored.Value, frozen=True):
    """What is stored of an operation."""

    id: str
    kind: Kind
    time: stored.Time
    owner: str | None
    names: dict[str, str]
    """The worktrees that it concerns, by their ids."""
    edits: list[dict[str, Any]]
    removed: list[str]
    """The ids of the worktrees that it moved to the trash."""
    restored: list[str]
    """The ids of those that it brought back."""
    decisive: int | None = None
    """The number of the edit whose completion makes it stand."""
    made: str | None = None
    """A commit that it made or landed. Once that is pushed, it can only be reverted."""
    undoes: str | None = None
    committing: dict[str, Any] | None = None
    """What a `git commit` that it has started will replace. Its next edit records the outcome."""
    renamed: list[str] | None = None
    """The name and branch that its worktree had before it gave it others."""
    landed: list[str] | None = None
    """The ids of the worktrees whose work it landed. Release 1.1 lands only the first it names."""
    asked: stored.Time | None = None
    """For a landing in the background, when the user asked for it."""
    cut_short: bool = False
    """The operation was interrupted, so some of what it `removed` may have held nothing."""


class _StoredEdit(stored.Value, frozen=True):
    """What `Edit.as_json` gives."""

    place: tuple[str, str] | None
    before: Side
    after: Side
    lands_on: str | None
    worktree: str | None = None


class Operation:
    """An operation that is under way. Each change to it is stored before it takes effect."""

    def __init__(self, repo: Repo, entry: JournalEntry) -> None:
        self.repo = repo
        self.entry = entry
        self.id = entry.id
        self.folder = repo.state / "underway" / entry.id
        self.store = self.folder / "files"
        """The bytes of the files that it replaces and writes."""
        self.edits = edits_of(repo, entry)
        self.reason = " ".join([entry.kind, *list(entry.names.values())[:1]])
        """What reflogs say of it."""
        self._subjects = set(entry.names)
        self._removed_in_vain = False

    def add(self, edit: Edit, decisive: bool) -> None:
        """Stores the intent to make an edit."""
        self._save(
            edits=[*self.entry.edits, edit.as_json(self.repo)],
            decisive=len(self.edits) if decisive else self.entry.decisive,
            committing=None,
        )
        self.edits.append(edit)

    @property
    def next_pin(self) -> str:
        """The ref whose existence will say that the next edit is complete."""
        return self._pin(len(self.edits))

    def drop_last_edit(self) -> None:
        """Forgets an edit that has been put back. It writes no file, as the disk may be full."""
        self.edits.pop()
        delete_pins(self.repo, self.next_pin)
        self.entry = self.entry._replace(edits=self.entry.edits[:-1], decisive=None)

    def is_complete(self, edit: Edit) -> bool:
        """Whether the writer got to the end of that edit."""
        number = next(number for number, each in enumerate(self.edits) if each is edit)
        return bool(self.repo.git.ids(self._pin(number)))

    def stands(self) -> bool:
        """Whether the operation is past its point of no return."""
        decisive = self.entry.decisive
        return decisive is not None and self.is_complete(self.edits[decisive])

    def will_publish(self, commit: str, landed: list[str] | None = None) -> None:
        """Notes the commit that the operation makes or lands, to be stored with its next edit."""
        self.entry = self.entry._replace(made=commit, landed=landed)

    def will_rename(self, worktree: Worktree, name: str) -> None:
        """Notes a rename before it is begun."""
        self._save(names={worktree.id: name}, renamed=[worktree.name, worktree.branch])

    def will_commit(self, intent: dict[str, Any]) -> None:
        """Notes a `git commit` before it is started."""
        self._save(committing=intent)

    def will_remove(self, worktree: Worktree) -> None:
        """Notes a removal before it is tried."""
        names = {**self.entry.names, worktree.id: worktree.name}
        self._save(names=names, removed=[*self.entry.removed, worktree.id])

    def has_spared(self, worktree_id: str) -> None:
        """Takes `will_remove` back, as the worktree stays."""
        self._take_back_removal(worktree_id)
        if worktree_id not in self._subjects:
            names = {each: name for each, name in self.entry.names.items() if each != worktree_id}
            self.entry = self.entry._replace(names=names)

    def left_nothing_of(self, worktree_id: str) -> None:
        """Notes that a removal has put nothing in the trash. An `undo` still means that removal."""
        self._take_back_removal(worktree_id)
        self._removed_in_vain = True

    def _take_back_removal(self, worktree_id: str) -> None:
        removed = [each for each in self.entry.removed if each != worktree_id]
        self.entry = self.entry._replace(removed=removed)

    def has_restored(self, worktree: Worktree) -> None:
        """Notes that the operation brought a worktree back from the trash."""
        self._save(restored=[*self.entry.restored, worktree.id])

    @property
    def changed_something(self) -> bool:
        entry = self.entry
        return any((self.edits, entry.removed, entry.restored, entry.undoes, entry.renamed))

    @property
    def public_id(self) -> str | None:
        """The id that `undo` takes, or None if there is nothing to undo."""
        return self.id if self.changed_something else None

    def close(self) -> None:
        """Moves the operation into the journal, or deletes it if it has changed nothing.

        A removal that left nothing stays if an `undo` would otherwise take an earlier operation.
        """
        shields_another = self._removed_in_vain and files.names_in(self.repo.state / "journal")
        if not self.changed_something and not shields_another:
            files.delete_tree(self.folder)
            return
        self.drop_new_bytes()
        self._save()
        folder_of(self.repo, self.id).parent.mkdir(exist_ok=True)
        self.folder.rename(folder_of(self.repo, self.id))

    def drop_new_bytes(self) -> None:
        """Deletes from the store all but what the edits replace."""
        replaced = {content for edit in self.edits for content in edit.before.files.values()}
        needed = {content.partition(":")[2] for content in replaced if content}
        for name in set(files.names_in(self.store)) - needed:
            files.delete_tree(self.store / name)

    def _pin(self, number: int) -> str:
        return f"{PINS}/{self.id}/{number}"

    def _save(self, **fields: Any) -> None:
        entry = self.entry._replace(**fields)
        FORMAT.save(self.folder / _FILE, entry)
        self.entry = entry


def new_entry(kind: Kind, worktrees: Iterable[Worktree], owner: str | None) -> JournalEntry:
    """An operation on these worktrees that has done nothing yet."""
    names = {worktree.id: worktree.name for worktree in worktrees}
    return JournalEntry(files.token(8), kind, time.time(), owner or None, names, [], [], [])


def folder_of(repo: Repo, operation_id: str) -> Path:
    """Where a finished operation lies."""
    return repo.state / "journal" / operation_id


def edits_of(repo: Repo, entry: JournalEntry) -> list[Edit]:
    """An operation's edits, in the order in which they were made."""
    try:
        return [Edit.from_json(repo, fields) for fields in entry.edits]
    except (LookupError, TypeError, ValueError) as error:
        raise stored.damaged(folder_of(repo, entry.id), error) from None


def read(folder: Path) -> JournalEntry | None:
    """The operation in that folder, or None if it has stored nothing. Raises if it is damaged."""
    entry = _read_outline(folder)
    if entry and not _has_sound_edits(folder / _FILE, entry):
        raise stored.damaged(folder / _FILE, "its fields do not fit together")
    return entry


def _read_outline(folder: Path) -> JournalEntry | None:
    """The operation in that folder, with its edits unchecked: checking them is most of the work."""
    path = folder / _FILE
    if not (entry := FORMAT.load(path, JournalEntry)):
        return None
    checks = (
        entry.id == folder.name,
        entry.names.keys() >= set(entry.removed),
        entry.names.keys() >= set(entry.landed or ()),
        entry.names or not entry.edits,
        stored.are_arguments(*entry.names.values()),
        stored.are_ids(entry.made),
        entry.renamed is None
        or (len(entry.names) == 1 and records.is_name_and_branch(entry.renamed)),
        entry.decisive is None or 0 <= entry.decisive < len(entry.edits),
    )
    if not all(checks):
        raise stored.damaged(path, "its fields do not fit together")
    return entry


def _has_sound_edits(path: Path, entry: JournalEntry) -> bool:
    if entry.committing and not _is_an_intent_to_commit(path, entry.committing):
        return False
    return all(_is_an_edit(path, each) for each in entry.edits)


def _is_an_edit(path: Path, fields: dict[str, Any]) -> bool:
    edit = stored.convert(path, fields, _StoredEdit)
    checks = (
        _is_a_side(edit.before),
        _is_a_side(edit.after),
        edit.before.files.keys() == edit.after.files.keys(),
        stored.are_arguments(*edit.place or ()),
    )
    return all(checks)


def _is_an_intent_to_commit(path: Path, fields: dict[str, Any]) -> bool:
    has_a_tree = stored.are_ids(str(fields.get("tree")))
    return has_a_tree and _is_an_edit(path, fields) and fields["place"] is not None


def _is_a_side(side: Side) -> bool:
    entries = [each for listed in side.entries.values() for each in listed]
    checks = (
        stored.are_inner_paths(*side.files, *side.entries, *side.notes, *side.refs),
        side.head is None or stored.are_inner_paths(side.head),
        stored.are_ids(*side.refs.values()),
        all(re.fullmatch(r"\S \d+ [0-9a-f]+ \d", each) for each in entries),
    )
    return all(checks)


def load_all(repo: Repo, stage: Literal["journal", "underway"] = "journal") -> list[JournalEntry]:
    """The finished operations, or those under way, newest first. Warns of each that is damaged.

    Their edits are not checked: `read` the one that is to be used.
    """
    entries = []
    for operation_id in files.names_in(repo.state / stage):
        try:
            if entry := _read_outline(repo.state / stage / operation_id):
                entries.append(entry)
        except AgentwtError as error:
            repo.reporter.tell("warning", f"operation {operation_id} is left out: {error.message}")
    return sorted(entries, key=lambda entry: -entry.time)


def undone_by(entries: Sequence[JournalEntry]) -> dict[str, str]:
    """For each operation that stands undone, the undo that did it. `entries` are newest first."""
    undone: dict[str, str] = {}
    for entry in entries:
        if entry.undoes and entry.id not in undone:
            undone[entry.undoes] = entry.id
    return undone


def expire(repo: Repo, everything: bool = False) -> None:
    """Deletes the operations that are older than `agentwt.trashDays`, or all of them."""
    cutoff = time.time() if everything else time.time() - repo.config.trash_days * DAY
    for operation_id in files.names_in(repo.state / "journal"):
        folder = folder_of(repo, operation_id)
        if folder.stat().st_mtime <= cutoff:
            if folder.is_dir():
                files.delete_tree(folder / _FILE)  # so that half of one is never offered
            delete_pins(repo, f"{PINS}/{operation_id}/")
            files.delete_tree(folder)


def delete_pins(repo: Repo, prefix: str) -> None:
    """Deletes the pins of one operation, or of one edit."""
    pins = repo.git("for-each-ref", "--format=%(refname)", prefix, f"{prefix}-*").lines
    if pins:
        repo.git.update_refs("forget", *(f"delete {pin}" for pin in pins))
