"""Rebuilds a damaged database from its copy, the trash's descriptions and git's own worktrees.

The copy is as old as the last `gc`, so what it says of a live worktree may be out of date. Each
comes back entered and kept: nothing lands or removes it until a person names it.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import suppress
from pathlib import Path

from git_agent_wt.changes import provenance
from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import commits, names
from git_agent_wt.state import admins, records, tables
from git_agent_wt.state.database import Database
from git_agent_wt.state.records import Record
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash import store
from git_agent_wt.worktrees import stacks


def damage_of(database: Database) -> AgentwtError | None:
    """What keeps the database from being read in full, if anything does."""
    try:
        database.check_integrity()
        _all_records(database)
        tables.open_runs(database)
    except AgentwtError as error:
        if error.code != "damaged":
            raise
        return error
    return None


def rebuild(repo: Repo) -> Path | None:
    """Puts a new database in place of a damaged one. Returns where the old file was put, if any."""
    database = repo.database
    with database.lock():
        if not damage_of(database):  # another doctor has been quicker
            return None
        found = _gather(repo)
        aside = database.path.with_name(f"facts.db.damaged-{files.token(4)}")

        def fill(draft: Database) -> None:
            for record in found:
                tables.write(draft, record)
            with suppress(FileNotFoundError):
                database.path.rename(aside)

        database.make(fill)
    return aside if aside.exists() else None


def _all_records(database: Database) -> list[Record]:
    live = [*tables.live(database), *tables.live(database, is_ours=False)]
    return [*live, *tables.removed_ever(database)]


def _gather(repo: Repo) -> list[Record]:
    copied: list[Record] = []
    with suppress(AgentwtError, OSError):
        copied = _all_records(Database(repo.state, repo.database.copy))
    found = {each.id: each for each in copied if each.removal}
    for entry in store.load_all(repo):
        known = found.get(entry.record.id)
        if not known or not known.removal or known.removal.trash_id != entry.id:
            discarded = stacks.unlanded_commits(Worktree(repo, entry.record), entry)
            found[entry.record.id] = entry.removed_record(discarded)
    present = {each.id: each for each in from_git(repo, ())}
    for record in copied:
        if seen := present.get(record.id):
            present[record.id] = _as_git_has_it(record, seen)
        elif record.id not in found and _may_have_work(repo, record):
            present[record.id] = _held_back(record)
    return list((found | present).values())


def _as_git_has_it(copied: Record, seen: Record) -> Record:
    """Since the copy was made, the worktree may have been renamed or restored, or had its turn."""
    record = _held_back(copied)._replace(base=seen.base)
    if record.path == seen.path:
        return record
    return record._replace(name=seen.name, path=seen.path, branch=seen.branch)


def _may_have_work(repo: Repo, record: Record) -> bool:
    """Whether anything is left of a worktree that git no longer lists."""
    return bool(repo.git.ids(record.base_ref))


def _held_back(record: Record) -> Record:
    return record._replace(
        state="active", keep=True, intent=None, trash_id=None, removal=None
    ).without_land()


def from_git(repo: Repo, known: Container[str]) -> Iterator[Record]:
    """A record for each worktree that we made and whose id is not known, from what git has."""
    for admin in admins.listed(repo):
        is_lost = admin.name.startswith("agentwt-") and admin.name not in known
        if is_lost and (folder := admins.registered_folder(admin)):
            with suppress(AgentwtError):  # it stays a worktree of plain git
                yield records.checked(admin, _from_admin(repo, admin, folder))


def _from_admin(repo: Repo, admin: Path, folder: Path) -> Record:
    name = folder.name.replace("+", "/")
    usual_branch = names.branch(repo.config.branch_prefix, name)
    branch = admins.branch_at(repo, admin) or usual_branch
    made = (admin / "commondir").stat().st_mtime
    record = Record(admin.name, name, records.stored_path(repo, folder), branch, "", made, made)
    if not (base := repo.git.ids(record.base_ref).get(record.base_ref)):
        raise AgentwtError("missing", "its base is unknown")
    (commit,) = commits.read(repo.git, [base])
    is_carried = provenance.is_carried(commit)
    start = commit.parents[0] if is_carried else base
    trunk = repo.default_branch
    is_on_trunk = trunk and repo.git.is_ancestor(start, f"refs/heads/{trunk}")
    return _held_back(record)._replace(
        base=base,
        carried=is_carried,
        named_by_hand=branch != usual_branch,
        target=trunk if is_on_trunk else None,
    )
