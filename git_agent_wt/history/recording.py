"""Makes an operation all or nothing: one that fails or is killed before it stands is rolled back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git import index, trees
from git_agent_wt.history import journal, writer
from git_agent_wt.history.edits import Edit, Place, Side
from git_agent_wt.history.journal import JournalEntry, Operation
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files


@contextmanager
def recorded(repo: Repo, entry: JournalEntry) -> Iterator[Operation]:
    """Runs the block as an operation of the journal."""
    recover(repo)  # the command that we have waited for may have been killed
    operation = Operation(repo, entry)
    with repo.lease(entry.id):
        operation.store.mkdir(parents=True, mode=0o700)
        try:
            yield operation
        except BaseException:
            _settle_or_warn(operation)
            raise
        operation.close()


def recover(repo: Repo, finish: Callable[[Operation], None] | None = None) -> None:
    """Settles each operation whose command was killed. `finish` is called for one that stands."""
    for operation_id in files.names_in(repo.state / "underway"):
        if lock := repo.try_lease(operation_id):
            with lock:
                _recover_one(repo, operation_id, finish)


def _roll_back_last_edit(operation: Operation) -> bool:
    """Puts the latest edit back and forgets it. False if that would undo someone else's commit."""
    if not writer.put_back(operation, operation.edits[-1]):
        return False
    operation.drop_last_edit()
    return True


def _recover_one(repo: Repo, operation_id: str, finish: Callable[[Operation], None] | None) -> None:
    folder = repo.state / "underway" / operation_id
    try:
        if entry := journal.read(folder):
            operation = Operation(repo, entry)
            if finish and operation.stands():
                finish(operation)
            _settle(operation)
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
    _settle_removals(operation)
    if operation.entry.renamed:
        _settle_rename(operation)
    else:
        _settle_edits(operation)


def _settle_removals(operation: Operation) -> None:
    """Forgets the operation's removals that did not get to the trash."""
    for worktree_id in operation.entry.removed:
        operation.entry = operation.entry._replace(cut_short=True)
        worktree = Worktree.with_id(operation.repo, worktree_id)
        if worktree and not worktree.record.intent:
            operation.left_nothing_of(worktree_id)


def _settle_rename(operation: Operation) -> None:
    """A rename stands unless the worktree has kept its name."""
    assert operation.entry.renamed
    worktree = Worktree.load(operation.repo, operation.entry.renamed[0])
    if worktree and worktree.id in operation.entry.names:
        if worktree.record.intent == "renaming":
            return  # the worktree's own recovery decides first
        operation.entry = operation.entry._replace(renamed=None, undoes=None)
    operation.close()


def _settle_edits(operation: Operation) -> None:
    if not operation.stands():
        operation.drop_new_bytes()  # makes room on a full disk
        _catch_up(operation)
        while operation.edits and _roll_back_last_edit(operation):
            pass
        if not operation.edits:
            operation.entry = operation.entry._replace(undoes=None, restored=[])
    operation.close()


def _warn(repo: Repo, error: Exception) -> None:
    warning = f"an unfinished operation is not rolled back yet, as {explain(error)}"
    repo.reporter.tell("warning", f"{warning}; the next command tries again")


# A commit that `git commit` makes for an operation, recorded so that it can be undone.
# Its id is unknown beforehand. So the operation stores what the commit will replace, and git writes
# the operation's id in the reflog, by which a roll-back tells that commit from one of the user's.


class _Intent(NamedTuple):
    place: Place
    before: Side
    tree: str


def expect_commit(operation: Operation, place: Place, before: Side, tree: str) -> dict[str, str]:
    """Stores the intent to commit the staged `tree`. Returns variables for git's environment."""
    intent = Edit(place, before, before).as_json(operation.repo)
    operation.will_commit({**intent, "tree": tree})
    return {"GIT_REFLOG_ACTION": _reflog_action(operation)}


def note_commit(operation: Operation, decisive: bool = False) -> str:
    """Records the expected commit, which git has made, and returns it."""
    place, before, tree = _intent(operation)
    head = place.head()
    made = place.git.ids(head)[head]
    by_hooks = trees.differences(place.git, tree, made)
    staged = {each.path: index.entry(each.old_mode, each.old_id) for each in by_hooks}
    present = place.git.ids(*before.refs)
    after = before._replace(
        entries=index.read(place.git, staged),
        notes=writer.read_notes(place, before.notes),
        refs={ref: present.get(ref) for ref in before.refs},
    )
    operation.will_publish(made)
    writer.note(operation, Edit(place, before._replace(entries=staged), after), decisive)
    return made


def _catch_up(operation: Operation) -> None:
    """Records a commit that git made just as the operation was cut short."""
    if not operation.entry.committing:
        return
    place = _intent(operation).place
    flags = ("--walk-reflogs", "-1", "--no-show-signature", "--format=%gs")
    latest = place.git("log", *flags, "HEAD", "--", ok=None).text
    if latest.startswith(_reflog_action(operation)):
        note_commit(operation)


def _intent(operation: Operation) -> _Intent:
    fields = operation.entry.committing or {}
    edit = Edit.from_json(operation.repo, fields)
    assert edit.place
    return _Intent(edit.place, edit.before, fields["tree"])


def _reflog_action(operation: Operation) -> str:
    return f"commit (agentwt {operation.id})"
