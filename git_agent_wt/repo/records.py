"""What we remember of each worktree: one small JSON file, changed only under the worktree's lock."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, locks, names, stored
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo

Intent = Literal["creating", "removing", "restoring"]
StoredState = Literal["active", "running", "kept", "preserved"]
Ending = Literal["succeeded", "failed", "timed-out", "test-failed", "setup-failed", "interrupted"]


class Record(NamedTuple):
    id: str
    """Names git's admin folder. Never reused: a process left in a removed worktree would otherwise
    commit onto the next one's branch."""
    name: str
    path: str
    """Relative to the main checkout when it is inside, so that the repository can be moved."""
    branch: str
    base: str
    created: float
    used: float
    state: StoredState = "active"
    target: str | None = None
    carried: bool = False
    owner: str | None = None
    group: str | None = None
    port: int | None = None
    owes_setup: bool = False
    """`agentwt.setup` has yet to succeed here, so it runs before any command does."""
    intent: Intent | None = None
    trash_id: str | None = None
    """The entry that an unfinished removal or restore moves it to or from."""
    rewritten: list[str] | None = None
    """The tip that `merge` landed under other commit ids, and the commit that it became."""
    command: list[str] | None = None
    run: str | None = None
    """Names the latest run's lease, and marks its processes."""
    keep: bool = False
    """The run's verdict is to be `kept`."""
    started: float | None = None
    seconds: float | None = None
    exit_code: int | None = None
    ending: Ending | None = None
    changes: list[int] | None = None
    """Commits and files when the latest run ended."""
    warnings: list[str] | None = None
    test: dict[str, Any] | None = None
    """The latest test: its `command`, whether it `passed`, and the `trees` that this holds for."""

    @property
    def ref(self) -> str:
        return f"refs/heads/{self.branch}"

    @property
    def target_ref(self) -> str | None:
        return f"refs/heads/{self.target}" if self.target else None

    @property
    def base_ref(self) -> str:
        return f"refs/agentwt/base/{self.id}"

    @property
    def checkpoint_ref(self) -> str:
        return f"refs/agentwt/checkpoint/{self.id}"

    def folder(self, repo: Repo) -> Path:
        return repo.home / self.path

    def admin(self, repo: Repo) -> Path:
        return repo.common / "worktrees" / self.id

    def log(self, repo: Repo) -> Path:
        return self.admin(repo) / LOG

    def git(self, repo: Repo) -> Git:
        return Git.at(self.folder(repo), self.admin(repo), self.folder(repo))

    def admin_git(self, repo: Repo) -> Git:
        """For its refs and index, whether or not its folder is there."""
        return Git.at(repo.home, self.admin(repo), repo.home)


# In the admin folder, so that it goes to the trash and back with the worktree.
LOG = "agentwt/log"
_SCHEMA = stored.Schema(Record)


def stored_path(repo: Repo, folder: Path) -> str:
    return str(folder.relative_to(repo.home) if files.is_within(folder, repo.home) else folder)


def file_of(repo: Repo, name: str) -> Path:
    return repo.state / "records" / f"{names.folder(name)}.json"


def parse(path: Path, fields: Mapping[str, Any]) -> Record:
    record = Record(**_SCHEMA.check(path, fields))
    sound = (
        re.fullmatch(r"agentwt-[0-9a-f]+", record.id)
        and re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", record.base)
        and re.fullmatch(r"[0-9a-f]*", record.trash_id or "")
        and record.name[:1] not in ("", ".")
        and os.path.basename(record.path) == names.folder(record.name)
        and record.state in ("active", "running", "kept", "preserved")
    )
    if not sound:
        raise stored.damaged(path, "its fields do not fit together")
    return record


def load(repo: Repo, name: str) -> Record | None:
    path = file_of(repo, name)
    if (fields := stored.read(path)) is None:
        return None
    record = parse(path, fields)
    if names.key(record.name) != names.key(name):
        raise stored.damaged(path, "it describes another worktree")
    return record


def folder_names(repo: Repo) -> list[str]:
    return [
        name.removesuffix(".json")
        for name in files.names_in(repo.state / "records")
        if name.endswith(".json")
    ]


def load_all(repo: Repo, errors: dict[str, AgentwtError] | None = None) -> list[Record]:
    """Oldest first. A record that cannot be read affects no other: it goes into `errors`."""
    found = []
    for name in folder_names(repo):
        try:
            if record := load(repo, name):
                found.append(record)
        except AgentwtError as error:
            if errors is not None:
                errors[name] = error
    return sorted(found, key=lambda record: record.created)


def branches(repo: Repo) -> list[str]:
    damaged: dict[str, AgentwtError] = {}
    known = [record.branch for record in load_all(repo, damaged)]
    return known + [repo.config.branch_prefix + name.replace("+", "?") for name in damaged]


def is_ours(repo: Repo, branch: str) -> bool:
    return branch in branches(repo)


def save(repo: Repo, record: Record) -> Record:
    """A marker stands beside any record with an intent, so recovery need not read them all."""
    if record.intent:
        _marker(repo, record.name).parent.mkdir(exist_ok=True)
        _marker(repo, record.name).touch()
    stored.write(file_of(repo, record.name), record._asdict())
    if not record.intent:
        clear_pending(repo, record.name)
    return record


def delete(repo: Repo, record: Record) -> None:
    file_of(repo, record.name).unlink(missing_ok=True)
    clear_pending(repo, record.name)


def pending(repo: Repo) -> list[str]:
    return files.names_in(repo.state / "pending")


def clear_pending(repo: Repo, name: str) -> None:
    _marker(repo, name).unlink(missing_ok=True)


def _marker(repo: Repo, name: str) -> Path:
    return repo.state / "pending" / names.folder(name)


def lock(repo: Repo, name: str) -> locks.Lock:
    return repo.lock(f"name-{names.key(name)}", f"worktree '{name}'")


def try_lock(repo: Repo, name: str, timeout: float = 0) -> locks.Lock | None:
    return repo.try_lock(f"name-{names.key(name)}", timeout)
