"""Finishes or rolls back what a killed command left, and mends the links after a move of the repository.

None of this needs `git worktree list`, which a half-written admin folder breaks.
"""

from __future__ import annotations

import os
from pathlib import Path

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.state import registry, tables
from git_agent_wt.state.repository import FinishedRemoval, Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.wording import Hint
from git_agent_wt.worktrees import renaming


def recover(repo: Repo) -> None:
    """Mends whatever nobody else is working on. Every command starts with this."""
    if not os.access(repo.state, os.W_OK):
        return
    try:
        unfinished = tables.unfinished(repo.database)
    except AgentwtError as error:
        if error.code != "damaged":
            raise
        return  # `doctor` must get through, and any other command fails at its own first read
    for name in [record.key for record in unfinished]:
        try:
            if lock := repo.try_lock_name(name):
                with lock:
                    heal(repo, name)
        except (AgentwtError, OSError) as error:
            warning = f"an interrupted command on '{name}' is not mended yet: {explain(error)}"
            repo.reporter.tell("warning", warning)
    if files.names_in(repo.state / "underway"):
        from git_agent_wt.history import recording
        from git_agent_wt.worktrees import aftermath

        recording.recover(repo, aftermath.catch_up)
    if _repository_has_moved(repo):
        try:
            relink_all(repo)
        except (AgentwtError, OSError) as error:
            warning = f"the repository was moved, and is not mended yet: {explain(error)}"
            repo.reporter.tell("warning", warning)


def heal(repo: Repo, name: str) -> Worktree | None:
    """Settles an unfinished creation, removal, restore or rename, and gives what then has that name.

    The caller holds the name's lock, so whoever began it is gone.
    """
    worktree = Worktree.load(repo, name)
    if not worktree or not worktree.record.intent:
        return worktree
    if worktree.record.intent == "renaming":
        renaming.finish_or_undo(worktree)
        return Worktree.load(repo, name)
    from git_agent_wt.trash import store
    from git_agent_wt.worktrees import moving

    if worktree.record.intent == "restoring":
        with store.lock(repo, str(worktree.record.trash_id)):
            moving.finish_restore(worktree)
        return worktree
    if worktree.record.trash_id and (entry := moving.settle_removal(worktree)):
        finished = FinishedRemoval(worktree.folder, worktree.branch, entry.id)
        repo.finished_removals[worktree.name] = finished
        return None
    if worktree.record.intent == "creating":
        roll_back(worktree, handed_out=True)
    return worktree.reloaded()


def roll_back(worktree: Worktree, handed_out: bool) -> None:
    """Undoes a creation.

    Once a hook has run or time has passed, the folder counts as `handed_out` and goes to the
    trash. Before that it holds only what the tool wrote, and is deleted, which works on a full disk.
    """
    beside = registry.staging_folder(worktree)
    is_registered = worktree.admin.is_dir() and not beside.exists()
    if is_registered and os.path.lexists(worktree.folder):
        if handed_out:
            _into_trash(worktree)
            return
        files.delete_tree(worktree.folder)
    with worktree.repo.lock_registry():
        files.delete_tree(worktree.admin)
        files.delete_tree(beside)
        _delete_new_refs(worktree)
        registry.drop_empty_root(worktree)
    worktree.cancel_creation()


def _delete_new_refs(worktree: Worktree) -> None:
    git = worktree.repo.git
    made = git.ids(worktree.base_ref, worktree.ref)
    # The two refs are made in one transaction: without ours, the branch is someone else's.
    if worktree.base_ref not in made:
        return
    deletions = [f"delete {worktree.base_ref}"]
    if made.get(worktree.ref) == worktree.first_commit and not worktree.record.borrows_branch:
        deletions.append(f"delete {worktree.ref} {worktree.first_commit}")
    git.update_refs("roll back", *deletions)


def _into_trash(worktree: Worktree) -> None:
    from git_agent_wt.guard import findings, inspection
    from git_agent_wt.worktrees import moving

    tell = worktree.repo.reporter.tell
    if registry.link_state(worktree) != "foreign":
        registry.link(worktree)
    seen = inspection.inspect(worktree, inspection.Caller())
    if seen.kinds - findings.OVERRIDABLE:
        worktree.activate()
        worktree.finish()
        unfinished = f"'{worktree.name}' was never completed"
        tell("warning", Hint(unfinished, "status", [worktree.name], gap="; see "))
        return
    moving.to_trash(worktree, seen, "aborted")
    tell("note", f"moved '{worktree.name}' to the trash: its creation was interrupted")


def _repository_has_moved(repo: Repo) -> bool:
    """Whether it is somewhere else than `note_location` last saw it."""
    return files.read_line(repo.state / "location") != str(repo.common)


def note_location(repo: Repo) -> None:
    """Writes down where the git dir is, and the main checkout if git cannot tell."""
    notes = {"location": repo.common}
    if repo.main and repo.main != repo.common.parent:
        notes["main-checkout"] = repo.main
    for name, path in notes.items():
        if files.read_line(repo.state / name) != str(path):
            files.write_atomically(repo.state / name, f"{path}\n")


def relink_all(repo: Repo) -> None:
    """Links each worktree that is not where git believes."""
    for worktree in Worktree.load_all(repo):
        if not worktree.record.intent and _moved_folder(worktree):
            with repo.lock_name(worktree.name):
                _relink(worktree)
    note_location(repo)


def _relink(earlier: Worktree) -> None:
    worktree = earlier.reloaded()
    if worktree and (folder := _moved_folder(worktree)):
        worktree.relocate(folder)
        # The repository may still be in use at its other path, as with a dev container.
        registry.link(worktree, portable=True)
        registry.link_submodules(worktree)


def _moved_folder(worktree: Worktree) -> Path | None:
    """Where its folder is now, if git does not know."""
    state = registry.link_state(worktree)
    if state == "moved":
        return worktree.folder
    if state != "missing":
        return None
    # A root outside the repository may have moved along with it.
    in_root = worktree.repo.root / worktree.folder.name
    git_dir = files.linked_git_dir(in_root)
    if not git_dir or git_dir.name != worktree.id:
        return None
    return in_root if git_dir == worktree.admin or not git_dir.exists() else None
