"""The trash's entries: where they are, what they say, and how one is deleted for good.

An entry's description is called `entry.json` while it can be restored. It is renamed before
anything is deleted, so that a half-deleted entry is never offered: to `gone.json`, or to
`receipt.json` where only a run's verdict, conversation and log stay on.
"""

from __future__ import annotations

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.git.config import DAY
from git_agent_wt.state import records
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import LOG, Worktree
from git_agent_wt.system import files, locks, stored

Stage = Literal["entry", "receipt", "gone"]
"""What an entry's description is called."""
Reason = Literal[
    "removed", "forced", "merged", "discarded", "unchanged", "failed", "landed", "idle", "aborted"
]
LANDINGS = ("merged", "landed")
"""The reasons that say that its work has reached its target."""
VERDICTS = ("failed", "unchanged")
"""The reasons for which a run cleans up its own worktree."""
PINS = "refs/agentwt/trash"
LOG_OF_A_RECEIPT = "log"


class Entry(NamedTuple):
    """A removed worktree: its description, and where its parts lie."""

    id: str
    record: dict[str, Any]
    reason: Reason
    removed: float
    pins: list[str]
    """The refs that keep its objects from git's gc."""
    head: str | None
    head_branch: str | None
    tip: str | None
    """Where the worktree's own branch was, which HEAD may have left."""
    checkpoint: str | None
    reflog: list[list[str]]
    """The branch's, oldest first: commit, time, message."""
    had_folder: bool
    keeps_branch: bool
    untouched: bool
    """The guard saw no change. Shrinking must still prove it, file by file."""
    ignored: list[str]
    ignored_work: list[str]
    """Those of the ignored paths that are neither caches nor as the tool provided them."""
    submodules: dict[str, list[str]]
    """For each checked-out one: its git dir, relative to the admin folder, and its HEAD."""

    @property
    def stored(self) -> Record:
        """The worktree's record, as it was at the removal."""
        return records.parse(Path(self.id), self.record)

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

    def log(self, repo: Repo) -> Path:
        """Where the log of the worktree's run lies, if it has one."""
        saved = self.admin(repo) / LOG
        return saved if saved.exists() else self.folder(repo) / LOG_OF_A_RECEIPT

    def expires(self, repo: Repo) -> float:
        """The time after which `gc` deletes the entry."""
        return self.removed + repo.config.trash_days * DAY

    def fallback_folder(self, repo: Repo) -> Path:
        """Holds the files if the root is on another file system, which a rename cannot leave."""
        return (repo.home / self.stored.path).parent / ".trash" / self.id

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


_SCHEMA = stored.Schema(Entry, keys={"ignored_work": "precious"})


def folder_of(repo: Repo, entry_id: str) -> Path:
    """The folder of the entry with this id."""
    return repo.state / "trash" / entry_id


def ids(repo: Repo) -> list[str]:
    """The ids of all entries, at whatever stage."""
    return [name for name in files.names_in(repo.state / "trash") if name.isalnum()]


def save(repo: Repo, entry: Entry, stage: Stage = "entry") -> None:
    """Writes the entry's description, which has the format version of the record in it."""
    records.format_for(entry.stored).write(
        description_of(repo, entry.id, stage), _SCHEMA.as_json(entry)
    )


def load(repo: Repo, entry_id: str, stage: Stage = "entry") -> Entry | None:
    """The entry, or None if there is none at that stage. Raises if it is damaged."""
    path = description_of(repo, entry_id, stage)
    fields = records.FORMAT.read(path)
    if fields is None:
        return None
    entry = Entry(**_SCHEMA.check(path, fields))
    records.parse(path, entry.record)  # raises if the record is damaged
    if entry.id != entry_id:
        raise stored.damaged(path, "it describes another entry")
    if not _fits_together(entry):
        raise stored.damaged(path, "its fields do not fit together")
    return entry


def _fits_together(entry: Entry) -> bool:
    checks = (
        entry.pins,
        all(re.fullmatch(rf"{PINS}/{entry.id}(-\d+)?", pin) for pin in entry.pins),
        stored.are_ids(entry.head, entry.tip, entry.checkpoint),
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


def load_all(
    repo: Repo, *stages: Stage, errors: dict[str, AgentwtError] | None = None, since: float = 0
) -> list[Entry]:
    """The entries at these stages, or else those that can be restored, newest first.

    A damaged entry goes into `errors`, and is never deleted. `since` leaves out earlier removals.
    """
    found = []
    for entry_id in ids(repo):
        try:
            for stage in stages or ("entry",):
                entry = load(repo, entry_id, stage)
                if entry and entry.removed >= since:
                    found.append(entry)
        except AgentwtError as error:
            if errors is not None:
                errors[entry_id] = error
    return sorted(found, key=lambda entry: entry.removed, reverse=True)


def find(repo: Repo, word: str, *stages: Stage) -> Entry | None:
    """The entry with this id, or else the newest with this name, or branch, or path.

    Unless stages are given, an entry that holds something goes before a newer one that is empty.
    """
    entries = load_all(repo, *stages)
    meant = (
        [each for each in entries if each.id == word]
        or [each for each in entries if is_called(each, word)]
        or [each for each in entries if each.stored.branch == word]
        or [each for each in entries if records.lies_at(repo, each.stored, word)]
    )
    if not stages:
        # A later experiment of the same name that made nothing must not hide the one that did.
        meant.sort(key=is_empty)
    return meant[0] if meant else None


def is_called(entry: Entry, name: str) -> bool:
    """Whether that is its worktree's name, in any spelling."""
    return names.composed(names.folder(entry.stored.name)) == names.composed(names.folder(name))


def resumable(repo: Repo, name: str) -> Entry | None:
    """The entry in which a run of that name would go on."""
    entry = find(repo, name)
    return entry if entry and is_called(entry, name) and entry.stored.is_ours else None


def is_empty(entry: Entry) -> bool:
    """Whether the worktree had made nothing, as far as the guard saw."""
    return entry.untouched and not entry.ignored_work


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
    moving: set[str] = set()
    for name in records.unfinished(repo):
        try:
            record = records.read(repo, name)
        except AgentwtError:  # then it could be any entry of that name
            entries = load_all(repo)
            moving.update(each.id for each in entries if names.folder(each.stored.key) == name)
            continue
        if record and record.trash_id:
            moving.add(record.trash_id)
    return moving


def size(repo: Repo, entry: Entry) -> int:
    """The bytes that the entry takes, with its fallback folder and its timeline."""
    folders = {entry.folder(repo), entry.tree(repo).parent, repo.timelines / entry.stored.id}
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


def erase(repo: Repo, entry: Entry, leave_receipt: bool = False) -> None:
    """Deletes the entry for good, or with `leave_receipt` all but its description and log.

    The caller holds the entry's lock. Running it again finishes a deletion that was cut short.
    """
    folder = entry.folder(repo)
    tree = entry.tree(repo)
    if mounts := files.mounts_within(tree):
        message = f"trash entry {entry.id} was not deleted: something is mounted at {mounts[0]}"
        raise AgentwtError("io", message)
    description = _rename_description(repo, entry.id, "receipt" if leave_receipt else "gone")
    repo.git.update_refs("empty the trash", *(f"delete {pin}" for pin in entry.pins))
    _delete_timeline(Worktree(repo, entry.stored))
    if leave_receipt and entry.log(repo).exists():
        entry.log(repo).rename(folder / LOG_OF_A_RECEIPT)
    if tree.parent != folder:
        _delete_fallback_folder(tree)
    if leave_receipt:
        _delete_all_but(folder, description.name, LOG_OF_A_RECEIPT)
    else:
        # The description goes last: while it is there, a later run finds the entry to finish.
        _delete_all_but(folder, description.name)
        files.delete_tree(folder)


def _delete_timeline(worktree: Worktree) -> None:
    """Deletes it along with the entry, unless that goes because its worktree is back."""
    repo, worktree_id = worktree.repo, worktree.id
    if not worktree.timeline_folder.exists():
        return
    if not worktree.is_ours and records.file_of(repo, worktree.key).exists():
        return
    # The admin folder speaks for a worktree whose record is damaged.
    has_admin_folder = (repo.common / "worktrees" / worktree_id).exists()
    if has_admin_folder or any(each.id == worktree_id for each in Worktree.load_all(repo)):
        return
    from git_agent_wt.timeline.store import Timeline

    Timeline(repo, worktree_id).delete()


def _rename_description(repo: Repo, entry_id: str, stage: Stage) -> Path:
    """Moves the entry on to a later stage, and returns its description's new path."""
    renamed = description_of(repo, entry_id, stage)
    for earlier in (
        description_of(repo, entry_id, "entry"),
        description_of(repo, entry_id, "receipt"),
    ):
        if earlier.exists():
            earlier.rename(renamed)
    return renamed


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
    """Raises if something stays, but only after the rest has gone: it may hold secrets."""
    try:
        files.delete_tree(path)
    except OSError:
        # This goes on after a failure, and reaches paths that are too long to be named.
        with suppress(RecursionError):
            shutil.rmtree(path, ignore_errors=True)
        files.delete_tree(path)
