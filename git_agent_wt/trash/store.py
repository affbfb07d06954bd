"""The trash's entries: where they are, what they say, and how they finally go.

An entry's description is called `entry.json` while it can be restored. It is renamed before anything
is deleted, so that a half-deleted entry is never offered: to `gone.json`, or to `receipt.json` where
only a background run's verdict and log stay on.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, locks, names, records, stored
from git_agent_wt.repo.config import DAY
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import LOG

Stage = Literal["entry", "receipt", "gone"]
Reason = Literal[
    "removed", "forced", "merged", "discarded", "unchanged", "failed", "landed", "idle", "aborted"
]
VERDICTS = ("failed", "unchanged")
"""The reasons for which a run cleans up its own worktree."""
PINS = "refs/agentwt/trash"
FORMAT = stored.Format(version=1)


class Entry(NamedTuple):
    id: str
    record: dict[str, Any]
    reason: Reason
    removed: float
    pins: list[str]
    head: str | None
    head_branch: str | None
    tip: str | None
    checkpoint: str | None
    reflog: list[list[str]]
    had_folder: bool
    keeps_branch: bool
    untouched: bool
    """The guard saw no change. Shrinking must still prove it, file by file."""
    ignored: list[str]
    precious: list[str]
    """Those of the ignored paths that are neither caches nor as the tool placed them."""
    submodules: dict[str, list[str]]

    @property
    def stored(self) -> Record:
        """The worktree's record, as it was at the removal."""
        return records.parse(Path(self.id), self.record)

    def folder(self, repo: Repo) -> Path:
        return folder_of(repo, self.id)

    def admin(self, repo: Repo) -> Path:
        return self.folder(repo) / "admin"

    def annex(self, repo: Repo) -> Path:
        """Holds the files where the root is on another file system, which a rename cannot leave."""
        return (repo.home / self.stored.path).parent / ".trash" / self.id

    def tree(self, repo: Repo) -> Path:
        return (self.annex(repo) if self._owns_annex(repo) else self.folder(repo)) / "tree"

    def _owns_annex(self, repo: Repo) -> bool:
        """A copy of the repository lists the original's entries too, and must leave their files alone."""
        owner = files.read_line(self.annex(repo) / "owner")
        return owner is not None and (owner == str(self.folder(repo)) or not os.path.exists(owner))

    def log(self, repo: Repo) -> Path:
        saved = self.admin(repo) / LOG
        return saved if saved.exists() else self.folder(repo) / "log"

    def expires(self, repo: Repo) -> float:
        return self.removed + repo.config.trash_days * DAY


_SCHEMA = stored.Schema(Entry)


def folder_of(repo: Repo, entry_id: str) -> Path:
    return repo.state / "trash" / entry_id


def ids(repo: Repo) -> list[str]:
    return [name for name in files.names_in(repo.state / "trash") if name.isalnum()]


def save(repo: Repo, entry: Entry) -> None:
    FORMAT.write(entry.folder(repo) / "entry.json", entry._asdict())


def load(repo: Repo, entry_id: str, stage: Stage = "entry") -> Entry | None:
    path = folder_of(repo, entry_id) / f"{stage}.json"
    if (fields := FORMAT.read(path)) is None:
        return None
    entry = Entry(**_SCHEMA.check(path, fields))
    records.parse(path, entry.record)
    if entry.id != entry_id or not all(
        str(pin).startswith(f"{PINS}/{entry_id}") for pin in entry.pins
    ):
        raise stored.damaged(path, "it describes another entry")
    return entry


def load_all(
    repo: Repo, *stages: Stage, errors: dict[str, AgentwtError] | None = None
) -> list[Entry]:
    """Newest first. A damaged entry goes into `errors`, and is never deleted."""
    found: list[Entry] = []
    stages = stages or ("entry",)
    for entry_id in ids(repo):
        try:
            found += filter(None, (load(repo, entry_id, stage) for stage in stages))
        except AgentwtError as error:
            if errors is not None:
                errors[entry_id] = error
    return sorted(found, key=lambda entry: -entry.removed)


def find(repo: Repo, name_or_id: str, *stages: Stage) -> Entry | None:
    entries = load_all(repo, *stages)
    matching = [entry for entry in entries if entry.id == name_or_id] or [
        entry for entry in entries if names.folder(entry.stored.name) == names.folder(name_or_id)
    ]
    # A later experiment of the same name that made nothing must not hide the one that did.
    return next(iter(matching if stages else sorted(matching, key=is_empty)), None)


def is_empty(entry: Entry) -> bool:
    return entry.untouched and not entry.precious


def lock(repo: Repo, entry_id: str) -> locks.Lock:
    """The first lock tells a shrink in the background to give way."""
    with repo.lock(f"wanted-{entry_id}", f"trash entry {entry_id}"):
        return repo.lock(f"trash-{entry_id}", f"trash entry {entry_id}")


def is_wanted(repo: Repo, entry_id: str) -> bool:
    return locks.is_held(repo.lock_path(f"wanted-{entry_id}"))


def try_lock(repo: Repo, entry_id: str) -> locks.Lock | None:
    return repo.try_lock(f"trash-{entry_id}")


def in_transit(repo: Repo) -> set[str]:
    """The entries that a removal or restore has not finished with."""
    moving = set()
    for name in records.unfinished(repo):
        try:
            record = records.read(repo, name)
        except AgentwtError:
            moving |= {
                entry.id for entry in load_all(repo) if names.folder(entry.stored.name) == name
            }
        else:
            moving |= {record.trash_id} if record and record.trash_id else set()
    return moving


def size(repo: Repo, entry: Entry) -> int:
    return sum(files.disk_usage(folder) for folder in {entry.folder(repo), entry.tree(repo).parent})


def delete(repo: Repo, entry: Entry, leave_receipt: bool = False) -> None:
    """For good. The caller holds the entry's lock. Running it again finishes one that was cut short."""
    folder, tree = entry.folder(repo), entry.tree(repo)
    if mounts := files.mounts_within(tree):
        raise AgentwtError(
            "io", f"trash entry {entry.id} was not deleted: something is mounted at {mounts[0]}"
        )
    description = folder / ("receipt.json" if leave_receipt else "gone.json")
    for stage in ("entry", "receipt"):
        if (folder / f"{stage}.json").exists():
            (folder / f"{stage}.json").rename(description)
    repo.git.update_refs("empty the trash", *(f"delete {pin}" for pin in entry.pins))
    if leave_receipt and entry.log(repo).exists():
        entry.log(repo).rename(folder / "log")
    if tree.parent != folder:
        files.delete_tree(tree)
        files.delete_tree(tree.parent)
        files.remove_if_empty(tree.parent.parent)
    for name in files.names_in(folder):
        if name != description.name and not (leave_receipt and name == "log"):
            files.delete_tree(folder / name)
    if not leave_receipt:
        files.delete_tree(folder)


def how_long_restorable(repo: Repo) -> str:
    """The words that follow an offer to restore."""
    try:
        days = repo.config.trash_days
    except AgentwtError:  # no reason to fail a removal; gc and doctor name the setting
        return "restorable"
    if not days:
        return "restorable until the next gc"
    return f"restorable for {days:g} day{'' if days == 1 else 's'}"
