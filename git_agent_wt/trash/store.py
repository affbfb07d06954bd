"""The trash's entries: where they are, what they say, and how one is deleted for good.

An entry holds a removed worktree's files. What is known of the worktree is on its row; the entry's
description only repeats that, so that it can be understood and restored without the database.

The description is called `entry.json` while the entry can be restored. It is renamed to `gone.json`
before anything is deleted, so that a half-deleted entry is never offered.
"""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Literal

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git.config import DAY
from git_agent_wt.state import forgetting, records, tables
from git_agent_wt.state.records import Reason, Record, Removal
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files, locks, stored
from git_agent_wt.system.stored import Time, Value

Stage = Literal["entry", "gone"]
"""What an entry's description is called."""
PINS = "refs/agentwt/trash"
_FORMAT = stored.Format(version=stored.FIRST_UNKNOWN_TO_1X)


class Entry(Value, frozen=True):
    """A removed worktree's files: their description, and where their parts lie."""

    id: str
    record: Record
    """The worktree's record, as it was at the removal."""
    reason: Reason
    removed: Time
    pins: list[str]
    """The refs that keep its objects from git's gc."""
    head: str | None
    head_branch: str | None
    tip: str | None
    """Where the worktree's own branch was, which HEAD may have left."""
    reflog: list[list[str]]
    """The branch's, oldest first: commit, time, message."""
    had_folder: bool
    keeps_branch: bool
    untouched: bool
    """The guard saw no change. Shrinking must still prove it, file by file."""
    ignored: list[str]
    ignored_work: list[str]
    """The ignored paths that are neither caches nor as the tool provided them."""
    submodules: dict[str, list[str]]
    """For each checked-out one: its git dir, relative to the admin folder, and its HEAD."""

    @property
    def is_empty(self) -> bool:
        """Whether the worktree had made nothing, as far as the guard saw."""
        return self.untouched and not self.ignored_work

    def removed_record(self, discarded: list[str]) -> Record:
        """The worktree's row, once it is in this entry."""
        removal = Removal(
            self.removed, self.reason, self.id, self.tip, self.untouched, self.is_empty, discarded
        )
        said = self.record.agent
        if said and self.record.state == "running" and not self.record.run.ending:
            said = said._replace(waits_because="its run was killed before it changed anything")
        return self.record._replace(removal=removal, agent=said, trash_id=None)

    def folder(self, repo: Repo) -> Path:
        """The entry's own folder."""
        return folder_of(repo, self.id)

    def admin(self, repo: Repo) -> Path:
        """Where the worktree's admin folder lies."""
        return self.folder(repo) / "admin"

    def tree(self, repo: Repo) -> Path:
        """Where the worktree's files lie."""
        if self._uses_fallback_folder(repo):
            return self.fallback_folder(repo) / "tree"
        return self.folder(repo) / "tree"

    def lacks_its_files(self, repo: Repo) -> bool:
        """Whether the worktree had a folder, and that is not where it should lie."""
        return self.had_folder and not os.path.lexists(self.tree(repo))

    def scratch(self, repo: Repo) -> Path:
        """A path for temporary use, on the same file system as the files."""
        return self.tree(repo).parent / "partial"

    def shrunk_marker(self, repo: Repo) -> Path:
        """The file that exists once the entry has been shrunk."""
        return self.folder(repo) / "shrunk"

    def expires(self, repo: Repo) -> float:
        """The time after which `gc` deletes the entry."""
        return self.removed + repo.config.trash_days * DAY

    def fallback_folder(self, repo: Repo) -> Path:
        """Holds the files if the root is on another file system, which a rename cannot leave."""
        return (repo.home / self.record.path).parent / ".trash" / self.id

    def use_fallback_folder(self, repo: Repo) -> None:
        """Claims the fallback folder for this entry, which puts its `tree` there."""
        files.write_atomically(self.fallback_folder(repo) / "owner", f"{self.folder(repo)}\n")

    def _uses_fallback_folder(self, repo: Repo) -> bool:
        owner = files.read_line(self.fallback_folder(repo) / "owner")
        if owner is None:
            return False
        # A copy of the repository lists the original's entries too, and must leave their files
        # alone. If the owner is gone, the repository was moved rather than copied.
        return owner == str(self.folder(repo)) or not os.path.exists(owner)


def folder_of(repo: Repo, entry_id: str) -> Path:
    """The folder of the entry with this id."""
    return repo.state / "trash" / entry_id


def ids(repo: Repo) -> list[str]:
    """The ids of all entries, at whatever stage."""
    return [name for name in files.names_in(repo.state / "trash") if name.isalnum()]


def save(repo: Repo, entry: Entry, stage: Stage = "entry") -> None:
    """Writes the entry's description."""
    _FORMAT.save(description_of(repo, entry.id, stage), entry)


def load(repo: Repo, entry_id: str, stage: Stage = "entry") -> Entry | None:
    """The entry, or None if there is none at that stage. Raises if it is damaged."""
    path = description_of(repo, entry_id, stage)
    entry = _FORMAT.load(path, Entry)
    return checked(path, entry) if entry else None


def checked(path: Path, entry: Entry) -> Entry:
    """The entry that was read at `path`, unless a field could lead a command astray."""
    records.checked(path, entry.record)
    if entry.id != path.parent.name:
        raise stored.damaged(path, "it describes another entry")
    if not _fits_together(entry):
        raise stored.damaged(path, "its fields do not fit together")
    return entry


def _fits_together(entry: Entry) -> bool:
    checks = (
        entry.pins,
        all(re.fullmatch(rf"{PINS}/{entry.id}(-\d+)?", pin) for pin in entry.pins),
        stored.are_ids(entry.head, entry.tip),
        all(map(_is_reflog_line, entry.reflog)),
        all(_is_submodule(path, row) for path, row in entry.submodules.items()),
    )
    return all(checks)


def _is_reflog_line(row: list[str]) -> bool:
    match row:
        case [commit, time, message]:
            is_a_time = bool(re.fullmatch(r"(-?\d+ [+-]\d+)?", time))
            return is_a_time and stored.are_ids(commit) and stored.are_arguments(message)
    return False


def _is_submodule(path: str, row: list[str]) -> bool:
    match row:
        case [git_dir, head]:
            return stored.are_inner_paths(path, git_dir) and stored.are_ids(head)
    return False


def require_commits(repo: Repo, entry: Entry) -> None:
    """Raises if the repository has lost a commit without which the entry cannot come back."""
    needed = [commit for commit in (entry.head, entry.tip) if commit]
    if lost := sorted(set(needed).difference(repo.git.ids(*needed))):
        raise stored.damaged(entry.folder(repo), f"the repository has lost commit {lost[0]}")


def require_pins(repo: Repo, entry: Entry) -> None:
    """Raises if someone has deleted a ref that keeps the entry's objects."""
    if lost := sorted(set(entry.pins).difference(repo.git.ids(*entry.pins))):
        raise stored.damaged(entry.folder(repo), f"its ref {lost[0]} is gone")


def load_all(repo: Repo, errors: dict[str, AgentwtError] | None = None) -> list[Entry]:
    """The entries that can be restored, newest first. A damaged one goes into `errors`."""
    found = []
    for entry_id in ids(repo):
        try:
            if entry := load(repo, entry_id):
                found.append(entry)
        except AgentwtError as error:
            if errors is not None:
                errors[entry_id] = error
    return sorted(found, key=lambda entry: entry.removed, reverse=True)


def entry_of(worktree: Worktree) -> Entry | None:
    """The entry that holds a removed worktree's files, if the trash still has it."""
    removal = worktree.removal
    return load(worktree.repo, removal.trash_id) if removal and removal.trash_id else None


def lock(repo: Repo, entry_id: str) -> locks.Lock:
    """Takes the entry's lock, waiting for it if need be."""
    what = f"trash entry {entry_id}"
    # This first lock tells a shrink in the background to give way.
    with repo.lock(f"wanted-{entry_id}", what):
        return repo.lock(f"trash-{entry_id}", what)


def try_lock(repo: Repo, entry_id: str) -> locks.Lock | None:
    """Takes the entry's lock if it is free."""
    return repo.try_lock(f"trash-{entry_id}")


def is_locked(repo: Repo, entry_id: str) -> bool:
    """Whether a command holds the entry's lock."""
    return locks.is_held(repo.lock_path(f"trash-{entry_id}"))


def is_wanted(repo: Repo, entry_id: str) -> bool:
    """Whether someone waits for the entry's lock."""
    return locks.is_held(repo.lock_path(f"wanted-{entry_id}"))


def being_moved(repo: Repo) -> set[str]:
    """The ids of the entries that a removal or restore has not finished with."""
    return {record.trash_id for record in tables.unfinished(repo.database) if record.trash_id}


def size(repo: Repo, entry: Entry) -> int:
    """The bytes that the entry takes, with its fallback folder and its timeline."""
    folders = {entry.folder(repo), entry.tree(repo).parent, repo.timelines / entry.record.id}
    return sum(files.disk_usage(folder) for folder in folders)


def how_long_restorable(repo: Repo) -> str:
    """The words that follow an offer to restore."""
    try:
        days = repo.config.trash_days
    except AgentwtError:  # no reason to fail a removal; gc and doctor name the setting
        return "restorable"
    if not days:
        return "restorable until the next gc"
    unit = "day" if days == 1 else "days"
    return f"restorable for {days:g} {unit}"


def description_of(repo: Repo, entry_id: str, stage: Stage) -> Path:
    """The file that describes an entry at that stage."""
    return folder_of(repo, entry_id) / f"{stage}.json"


def erase(repo: Repo, entry: Entry) -> None:
    """Deletes the entry for good.

    The caller holds the entry's lock. Running it again finishes a deletion that was cut short.
    """
    folder = entry.folder(repo)
    tree = entry.tree(repo)
    if mounts := files.mounts_within(tree):
        message = f"trash entry {entry.id} was not deleted: something is mounted at {mounts[0]}"
        raise AgentwtError("io", message)
    description = description_of(repo, entry.id, "gone")
    with suppress(FileNotFoundError):
        description_of(repo, entry.id, "entry").rename(description)
    repo.git.update_refs("empty the trash", *(f"delete {pin}" for pin in entry.pins))
    _delete_timeline(Worktree(repo, entry.record))
    if tree.parent != folder:
        _delete_fallback_folder(tree)
    # The description goes last: while it is there, a later run finds the entry to finish.
    _delete_all_but(folder, description.name)
    forgetting.drop_if_traceless(repo, entry.record.id, entry.id)
    files.delete_tree(folder)


def _delete_timeline(worktree: Worktree) -> None:
    """Deletes the timeline along with the entry, unless that goes because its worktree is back."""
    if not worktree.timeline_folder.exists():
        return
    record = tables.with_id(worktree.repo.database, worktree.id)
    if record and not record.removal:
        return
    from git_agent_wt.timeline.store import Timeline

    Timeline(worktree.repo, worktree.id).delete()


def _delete_fallback_folder(tree: Path) -> None:
    # The files go before the note of their owner, without which they would not be found again.
    _delete_all_that_can_go(tree)
    files.delete_tree(tree.parent)
    files.remove_if_empty(tree.parent.parent)


def _delete_all_but(folder: Path, *kept: str) -> None:
    # The files go first, so that nothing else can keep them from going.
    for name in sorted(files.names_in(folder), key=lambda name: name != "tree"):
        if name not in kept:
            _delete_all_that_can_go(folder / name)


def _delete_all_that_can_go(path: Path) -> None:
    """Deletes a tree. Raises if something stays, but only after the rest has gone: it may hold secrets."""
    try:
        files.delete_tree(path)
    except OSError:
        # This goes on after a failure, and reaches paths that are too long to be named.
        with suppress(RecursionError):
            shutil.rmtree(path, ignore_errors=True)
        files.delete_tree(path)
