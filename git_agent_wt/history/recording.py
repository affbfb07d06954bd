"""Makes an operation all or nothing: one that fails or is killed before it stands is rolled back."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.history import by_git, journal, writer
from git_agent_wt.history.journal import Entry, Operation
from git_agent_wt.repo import files
from git_agent_wt.repo.repository import Repo


@contextmanager
def recorded(repo: Repo, entry: Entry) -> Iterator[Operation]:
    """Runs the block as an operation of the journal."""
    recover(repo)  # the command that we have waited for may have been killed
    operation = Operation(repo, entry)
    with repo.lock(_lock_name(entry.id), "a new operation"):
        operation.store.mkdir(parents=True, mode=0o700)
        try:
            yield operation
        except BaseException:
            _settle_or_warn(operation)
            raise
        operation.close()


def recover(repo: Repo) -> None:
    """Settles each operation whose command was killed."""
    for operation_id in files.names_in(repo.state / "underway"):
        if lock := repo.try_lock(_lock_name(operation_id)):
            with lock:
                _recover_one(repo, operation_id)


def roll_back_last_edit(operation: Operation) -> bool:
    """Puts the latest edit back and forgets it. False if that would undo someone else's commit."""
    if not writer.put_back(operation, operation.edits[-1]):
        return False
    operation.drop_last_edit()
    return True


def _recover_one(repo: Repo, operation_id: str) -> None:
    folder = repo.state / "underway" / operation_id
    try:
        if entry := journal.read(folder):
            _settle(Operation(repo, entry))
        else:
            files.delete_tree(folder)
    except (AgentwtError, OSError) as error:
        _warn(repo, error)


def _settle_or_warn(operation: Operation) -> None:
    try:
        _settle(operation)
    except (AgentwtError, OSError) as error:
        _warn(operation.repo, error)


def _settle(operation: Operation) -> None:
    if not operation.stands():
        operation.drop_new_bytes()  # makes room on a full disk
        by_git.catch_up(operation)
        while operation.edits and roll_back_last_edit(operation):
            pass
        if not operation.edits:
            operation.entry = operation.entry._replace(undoes=None, restored=[])
    operation.close()


def _warn(repo: Repo, error: Exception) -> None:
    warning = f"an unfinished operation is not rolled back yet, as {explain(error)}"
    repo.reporter.tell("warning", f"{warning}; the next command tries again")


def _lock_name(operation_id: str) -> str:
    return f"operation-{operation_id}"
