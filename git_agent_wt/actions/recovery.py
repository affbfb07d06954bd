"""Finishes or rolls back what a killed command left, and mends the links of a repository that was moved.

None of this needs `git worktree list`, which a half-written admin folder breaks.
"""

from __future__ import annotations

import os

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import files, records, registry
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo, linked_git_dir
from git_agent_wt.wording import our_command


def recover(repo: Repo) -> None:
    if not os.access(repo.state, os.W_OK):
        return
    for name in records.pending(repo):
        try:
            if lock := records.try_lock(repo, name):
                with lock:
                    heal(repo, name)
        except (AgentwtError, OSError) as error:
            repo.reporter.tell(
                "warning", f"an interrupted command on '{name}' is not mended yet: {explain(error)}"
            )
    if files.read_line(repo.state / "location") != str(repo.common):
        try:
            relink_all(repo)
        except (AgentwtError, OSError) as error:
            repo.reporter.tell(
                "warning", f"the repository was moved, and is not mended yet: {explain(error)}"
            )


def heal(repo: Repo, name: str) -> Record | None:
    """The caller holds the name's lock, so whoever recorded an intent is gone."""
    record = records.load(repo, name)
    if not record or not record.intent:
        records.clear_pending(repo, name)
        return record
    from git_agent_wt.trash import move_in, move_out, store

    if record.intent == "restoring":
        with store.lock(repo, str(record.trash_id)):
            return move_out.finish(repo, record)
    if record.trash_id and move_in.resume(repo, record):
        repo.finished_removals[record.name] = record
        repo.chores.add("shrink")
        return None
    if record.intent == "creating":
        roll_back(repo, record._replace(trash_id=None), handed_out=True)
    return records.load(repo, name)


def roll_back(repo: Repo, record: Record, handed_out: bool) -> None:
    """Undoes a creation. Unless a hook has run or time has passed, the folder holds only what the tool
    wrote, and is deleted: that works on a full disk, where the trash does not."""
    folder, admin, staging = (
        record.folder(repo),
        record.admin(repo),
        registry.staging_folder(repo, record),
    )
    is_ours = admin.is_dir() and not staging.exists() and os.path.lexists(folder)
    if is_ours and handed_out:
        _into_trash(repo, record)
        return
    if is_ours:
        files.delete_tree(folder)
    with repo.lock_registry():
        files.delete_tree(admin)
        files.delete_tree(staging)
        # The two refs are made in one transaction: without ours, the branch is someone else's.
        made = repo.git.ids(record.base_ref, record.ref)
        if record.base_ref in made:
            branch = [f"delete {record.ref} {record.base}"] * (made.get(record.ref) == record.base)
            repo.git.update_refs("roll back", f"delete {record.base_ref}", *branch)
        registry.drop_empty_root(repo, record)
    records.delete(repo, record)


def _into_trash(repo: Repo, record: Record) -> None:
    from git_agent_wt.guard import findings, inspection
    from git_agent_wt.trash import move_in

    if registry.link_state(repo, record) != "foreign":
        registry.link(repo, record)
    seen = inspection.inspect(repo, record, inspection.Caller())
    if seen.kinds - findings.OVERRIDABLE:
        records.save(repo, record._replace(intent=None, state="active"))
        repo.reporter.tell(
            "warning",
            f"'{record.name}' was never completed; see {our_command('status', record.name)}",
        )
        return
    move_in.to_trash(repo, record, seen, "aborted", ())
    repo.chores.add("shrink")
    repo.reporter.tell("note", f"moved '{record.name}' to the trash: its creation was interrupted")


def relink_all(repo: Repo) -> None:
    for found in records.load_all(repo):
        if not found.intent and _needs_relinking(repo, found):
            with records.lock(repo, found.name):
                if (record := records.load(repo, found.name)) and (
                    folder := _needs_relinking(repo, record)
                ):
                    record = records.save(repo, record._replace(path=folder))
                    registry.link(repo, record)
                    registry.link_submodules(repo, record)
    note_location(repo)


def _needs_relinking(repo: Repo, record: Record) -> str | None:
    """Where its folder is now, if git does not know. A root outside the repository may have moved along."""
    state = registry.link_state(repo, record)
    if state == "missing":
        beside = repo.root / record.folder(repo).name
        if (
            (git_dir := linked_git_dir(beside))
            and git_dir.name == record.id
            and not git_dir.exists()
        ):
            return records.stored_path(repo, beside)
    return record.path if state == "moved" else None


def note_location(repo: Repo) -> None:
    notes = {"location": repo.common}
    if repo.main and repo.main != repo.common.parent:
        notes["main-checkout"] = repo.main
    for name, path in notes.items():
        if files.read_line(repo.state / name) != str(path):
            files.write_atomically(repo.state / name, f"{path}\n")
