"""A commit that `git commit` makes for an operation, recorded so that it can be undone.

Its id is unknown beforehand. So the operation stores what the commit will replace, and git writes
the operation's id in the reflog, by which a roll-back tells that commit from one of the user's.
"""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.history import writer
from git_agent_wt.history.edits import Edit, Place, Side
from git_agent_wt.history.journal import Operation
from git_agent_wt.repo import index, trees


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
    made = place.git("rev-parse", "HEAD").text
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


def catch_up(operation: Operation) -> None:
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
