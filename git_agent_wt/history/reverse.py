"""Reverses the edits of a finished operation, through the writer."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from git_agent_wt.errors import ConflictError
from git_agent_wt.git import trees
from git_agent_wt.history import branches, contents, journal, room, writer
from git_agent_wt.history.edits import Edit, Side
from git_agent_wt.history.journal import JournalEntry, Operation
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.wording import Hint, shell


def require_reversible(repo: Repo, entry: JournalEntry) -> None:
    """Raises if its commit was pushed, or something that it wrote has changed since.

    Only the latest edit of each checkout can be judged beforehand, and none in the trash.
    """
    edits = filter(None, (edit.as_of_now(repo) for edit in journal.edits_of(repo, entry)))
    if entry.made and (remote := _remote_with(repo, entry.made)):
        raise refusal(repo, entry, f"{remote} has its commit", [])
    latest = {edit.lands_on or edit.place: edit for edit in edits}
    for edit in latest.values():
        try:
            changed = _changed_since(repo, edit)
        except ConflictError as error:
            raise refusal(repo, entry, error.message, error.paths) from None
        if changed:
            raise refusal(repo, entry, "what it wrote has changed since", changed)


def reverse(operation: Operation, entry: JournalEntry) -> None:
    """Writes the reverse of each edit, the latest first."""
    repo = operation.repo
    edits = journal.edits_of(repo, entry)
    _share(journal.folder_of(repo, entry.id) / "files", operation.store, edits)
    for edit in reversed(edits):
        if not (present := edit.as_of_now(repo)):
            raise refusal(repo, entry, "a worktree in which it wrote is gone", [])
        try:
            writer.write(operation, _reverse_of(operation, present), decisive=edit is edits[0])
        except ConflictError as error:
            raise refusal(repo, entry, error.message, error.paths) from None


def refusal(repo: Repo, entry: JournalEntry, reason: str, paths: Sequence[str]) -> ConflictError:
    """The error for an undo that cannot be done, with the way that comes nearest."""
    hints = _ways_back(repo, entry, paths)
    return ConflictError(f"{entry.kind} {entry.id} was not undone: {reason}", paths, *hints)


def _ways_back(repo: Repo, entry: JournalEntry, in_the_way: Sequence[str]) -> list[str | Hint]:
    if entry.kind == "sync":  # a revert of it would land, and undo the target's commits there
        name = next(iter(entry.names.values()))
        return [Hint("find the snapshot to rewind to", "timeline", [name])]
    edits = journal.edits_of(repo, entry)
    moves = [edit for edit in edits if edit.after.refs.get(_moved_ref(edit)) == entry.made]
    if not entry.made or not moves:
        return []
    if in_the_way and moves[-1].after.files.keys() >= set(in_the_way):  # git would refuse too
        return [Hint("set your edits aside, as with git stash, and then", "undo", [entry.id])]
    if entry.kind == "merge" and _have_deliveries(repo, entry):
        landed = [entry.names[each] for each in entry.landed or ()]
        return [
            Hint(f"take {name} back with a new commit", "undo", [name, "--revert"])
            for name in landed
        ]
    return [f"take it back with a new commit: {_revert_command(repo, moves[-1])}"]


def _have_deliveries(repo: Repo, entry: JournalEntry) -> bool:
    """Whether it is known what each worktree has landed, which release 1.x did not note."""
    records = [tables.with_id(repo.database, each) for each in entry.landed or ()]
    return bool(records) and all(
        each and each.delivery and each.delivery.operation == entry.id for each in records
    )


def _changed_since(repo: Repo, edit: Edit) -> list[str]:
    branch = _landed_on(repo, edit)
    if branch and branch.place != edit.place:
        if branch.tip not in (edit.before.refs[branch.ref], edit.after.refs[branch.ref]):
            return [branch.ref]
        branch.require_room(
            trees.differences(repo.git, branch.tip, str(edit.before.refs[branch.ref]))
        )
        return []
    if edit.place and not edit.place.git_dir.is_dir():
        return []
    if edit.place and not edit.place.folder.is_dir():
        raise ConflictError(f"{edit.place.folder} is missing", [])
    if branch:
        branch.require_room([])
    not_as_written = writer.differences(repo, edit, edit.after)
    if not not_as_written:
        return room.blocked_by_other_files(edit.reversed())
    # What the user has put back by hand is no obstacle.
    not_as_before = set(writer.differences(repo, edit, edit.before))
    return [
        name for name in not_as_written if name in not_as_before
    ] or room.blocked_by_other_files(edit.reversed())


def _reverse_of(operation: Operation, edit: Edit) -> Edit:
    repo = operation.repo
    branch = _landed_on(repo, edit)
    if branch and branch.place != edit.place:
        reversal = branch.edit_to(operation, str(edit.before.refs[branch.ref]))
    else:
        present = edit.git(repo).ids(*edit.after.refs)
        expected = Side(
            refs={ref: present.get(ref) for ref in edit.after.refs}, head=edit.after.head
        )
        reversal = writer.prepare(operation, edit.place, expected, edit.before)
    # Only now, so that the writer notices any change that comes too late for this check.
    if changed := _changed_since(repo, edit):
        raise ConflictError("what it wrote has changed since", changed)
    return reversal._replace(lands_on=edit.lands_on)


def _landed_on(repo: Repo, edit: Edit) -> branches.Branch | None:
    """The branch that an edit advanced, which may now be checked out somewhere else, or nowhere."""
    return branches.look(repo, edit.lands_on) if edit.lands_on else None


def _share(source: Path, store: Path, edits: Sequence[Edit]) -> None:
    """Gives a store the bytes that these edits replaced."""
    names = {
        contents.stored_name(each) for edit in edits for each in edit.before.files.values() if each
    }
    for name in names:
        files.copy_file(source / name, store / name)


def _remote_with(repo: Repo, commit: str) -> str | None:
    flags = ("--count=1", "--format=%(refname:lstrip=2)", f"--contains={commit}")
    return repo.git("for-each-ref", *flags, "refs/remotes").text or None


def _moved_ref(edit: Edit) -> str:
    return edit.after.head or f"refs/heads/{edit.lands_on}"


def _revert_command(repo: Repo, edit: Edit) -> str:
    old, new = (str(side.refs[_moved_ref(edit)]) for side in (edit.before, edit.after))
    line = repo.git("rev-list", "--first-parent", "--parents", new, f"^{old}").lines
    words = ["git"]
    if edit.place and edit.place.folder != repo.caller:
        words += ["-C", str(edit.place.folder)]
    words.append("revert")
    if any(len(commit.split()) > 2 for commit in line):
        words += ["-m", "1"]
    if len(line) == 1:
        return shell(*words, new[:12])
    return shell(*words, "--first-parent", f"{old[:12]}..{new[:12]}")
