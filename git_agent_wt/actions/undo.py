"""`undo`: reverses one operation of the journal, as an operation of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import findings, leases
from git_agent_wt.guard.findings import Finding, RefusedError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal, recording, reverse
from git_agent_wt.history.journal import JournalEntry
from git_agent_wt.landing import queue
from git_agent_wt.state import admins, records, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status.report import moment
from git_agent_wt.trash import store
from git_agent_wt.verbs.history import UndoRequest
from git_agent_wt.wording import Hint, some
from git_agent_wt.worktrees import (
    aftermath,
    bring_back,
    exits,
    locking,
    moving,
    new_name,
    permission,
    remove,
    select,
)
from git_agent_wt.worktrees.exits import Policy


@dataclass(frozen=True)
class Operation:
    """Something that the tool did, as callers see it."""

    id: str
    kind: str
    names: tuple[str, ...]
    time: datetime
    owner: str | None
    undone: bool


@dataclass(frozen=True)
class UndoResult:
    """What was undone."""

    undone: Operation
    restored: tuple[str, ...]
    """The names of the worktrees that came back from the trash."""
    removed: tuple[str, ...]
    """The names of those that a redo moved there again."""
    operation: str | None
    """The undo's own id. Undoing that is a redo."""
    warnings: tuple[str, ...] = ()
    commit: str | None = None
    """The commit that `revert` has made."""


def operations(repo: Repo) -> list[Operation]:
    """The journal, newest first."""
    entries = journal.load_all(repo)
    undone = journal.undone_by(entries)
    return [_public(entry, entry.id in undone) for entry in entries]


def undo(repo: Repo, request: UndoRequest) -> UndoResult:
    """Undoes the operation with that id, that worktree's latest, or the caller's latest."""
    if request.revert:
        return _revert(repo, request)
    if not (repo.state / "journal").exists():  # fails at once, and leaves no trace
        raise _nothing_to_undo(repo, request.name)
    caller = Caller(request.owner)
    dry_run = request.dry_run
    with queue.turn(repo), ExitStack() as held:
        recording.recover(repo)  # the command that we have waited for may have been killed
        entry = _choose(repo, request.name, caller)
        if entry.renamed:
            return _rename_back(repo, entry, caller, dry_run)
        if entry.kind != "undo" and not entry.edits and not entry.removed:
            empty = some(list(entry.names.values()))
            why = "held nothing, or was never removed" if entry.cut_short else "held nothing"
            repo.reporter.tell("warning", f"nothing comes back: {empty} {why}")
        live = {}
        for key in sorted(_keys(repo, entry)):
            if worktree := held.enter_context(locking.name(repo, key)):
                live[worktree.id] = worktree
        trashed = _to_restore(repo, entry, live)
        dismissed = _conversations(repo, entry.removed, are_dismissed=True)
        waiting = _conversations(repo, entry.restored, are_dismissed=False)
        leaving = [live[each] for each in entry.restored if each in live]
        with _hinting_only_at(request.name, entry):
            _require_possible(repo, entry, live, leaving, caller)
        for each in trashed:
            _require_room(repo, entry, each)
            _require_its_branch(repo, entry, each)
        undo_id = None if dry_run else _undo(repo, entry, trashed, leaving, caller)
    return UndoResult(
        _public(entry, undone=not dry_run),
        restored=(*(each.record.name for each in trashed), *(each.name for each in dismissed)),
        removed=tuple(each.name for each in (*leaving, *waiting) if dry_run or not each.reloaded()),
        operation=undo_id,
        warnings=tuple(repo.reporter.warnings),
    )


def _revert(repo: Repo, request: UndoRequest) -> UndoResult:
    from git_agent_wt.landing.revert import revert

    if not request.name:
        raise AgentwtError("usage", "--revert needs the name of a worktree that has landed")
    done = revert(repo, request.name, request.owner, request.dry_run)
    names, delivery = (done.worktree.name,), done.delivery
    landing = Operation(
        delivery.operation, "merge", names, moment(delivery.time), None, bool(done.commit)
    )
    warnings = tuple(repo.reporter.warnings)
    return UndoResult(
        landing, names if done.is_back else (), (), done.operation, warnings, done.commit
    )


@contextmanager
def _hinting_only_at(name: str | None, entry: JournalEntry) -> Iterator[None]:
    """Of those that landed together, a refusal offers to revert only the one that was named."""
    others = set(entry.names.values()) - {name} if name in entry.names.values() else set()
    try:
        yield
    except AgentwtError as error:
        error.advice = tuple(
            hint for hint in error.advice if isinstance(hint, str) or others.isdisjoint(hint.words)
        )
        raise


def _keys(repo: Repo, entry: JournalEntry) -> set[str]:
    """What its worktrees are stored under now, which a rename may have changed."""
    keys = {each: records.key_of(each, name) for each, name in entry.names.items()}
    known = filter(None, (tables.with_id(repo.database, each) for each in keys))
    return set((keys | {each.id: each.key for each in known}).values())


def _removed(repo: Repo, ids: Iterable[str]) -> list[Worktree]:
    known = filter(None, (tables.with_id(repo.database, each) for each in ids))
    return [Worktree(repo, each) for each in known if each.removal]


def _conversations(repo: Repo, ids: Iterable[str], are_dismissed: bool) -> list[Worktree]:
    """Those of these worktrees of which only a conversation is left: ended by `rm`, or waiting."""
    if not are_dismissed:
        return [
            each
            for each in _removed(repo, ids)
            if each.record.waits_because or each.record.is_left_paused
        ]
    removed = [each for each in _removed(repo, ids) if each.conversation]
    return [each for each in removed if each.removal and each.removal.is_dismissed]


def _rename_back(repo: Repo, entry: JournalEntry, caller: Caller, dry_run: bool) -> UndoResult:
    assert entry.renamed
    ((worktree_id, name),) = entry.names.items()
    worktree = Worktree.load(repo, name)
    if not worktree or worktree.id != worktree_id:
        raise reverse.refusal(repo, entry, f"'{name}' has been renamed or removed since", [])
    own = journal.new_entry("undo", [], caller.owner)._replace(undoes=entry.id)
    former, branch = entry.renamed
    if worktree.record.branch_stays:
        branch = worktree.branch
    new_name.give(worktree, new_name.Goal(former, branch), caller, own, dry_run)
    undo_id = None if dry_run else own.id
    warnings = tuple(repo.reporter.warnings)
    return UndoResult(_public(entry, undone=not dry_run), (), (), undo_id, warnings)


def _undo(
    repo: Repo,
    entry: JournalEntry,
    trashed: Sequence[store.Entry],
    leaving: Sequence[Worktree],
    caller: Caller,
) -> str:
    """Worktrees come back first and go last, so that no kill leaves work out of sight."""
    own = journal.new_entry("undo", [], caller.owner)._replace(names=entry.names, undoes=entry.id)
    with _all_or_none() as restored, recording.recorded(repo, own) as operation:
        for each in trashed:
            stored = each.record
            if worktree := bring_back.from_trash(repo, each.id, stored.name, stored.owner):
                restored.append(_Restored(worktree, each, operation))
                operation.has_restored(worktree)
                if stored.state != "active":
                    worktree.preserve()
        for worktree in _conversations(repo, entry.removed, are_dismissed=True):
            operation.has_restored(worktree)
            worktree.dismiss(False)
        for worktree in _conversations(repo, entry.restored, are_dismissed=False):
            operation.will_remove(worktree)
            worktree.dismiss()
        reverse.reverse(operation, entry)
        aftermath.catch_up(operation)
        for worktree in filter(None, (Worktree.with_id(repo, each) for each in entry.landed or ())):
            worktree.lose_land()
        for worktree in leaving:
            has_landed_again = entry.edits and worktree.record.delivery
            reason: records.Reason = "merged" if has_landed_again else "removed"
            if remove.remove_in(operation, worktree, _policy(caller), reason).outcome == "refused":
                repo.reporter.tell("warning", f"'{worktree.name}' could not be removed again")
    for worktree, _, _ in restored:
        if failure := bring_back.make_ready(worktree):
            repo.reporter.tell("warning", failure.message)
    return operation.id


class _Restored(NamedTuple):
    worktree: Worktree
    entry: store.Entry
    by: journal.Operation


@contextmanager
def _all_or_none() -> Iterator[list[_Restored]]:
    """Sends the worktrees that an undo has restored back, if it fails and is rolled back."""
    restored: list[_Restored] = []
    try:
        yield restored
    except (AgentwtError, OSError):
        for worktree, entry, operation in reversed(restored):
            if not operation.edits:
                moving.back_to_trash(worktree, entry)
        raise


def _choose(repo: Repo, name_or_id: str | None, caller: Caller) -> JournalEntry:
    entries = journal.load_all(repo)
    undone = journal.undone_by(entries)
    if name_or_id in undone:
        hint = Hint("to do it again", "undo", [undone[name_or_id]])
        raise AgentwtError("not-found", f"operation {name_or_id} is undone already", hint)
    underway = journal.load_all(repo, "underway")
    entries = sorted([*underway, *entries], key=lambda entry: -entry.time)
    standing = [entry for entry in entries if entry.kind != "undo" and entry.id not in undone]
    found = [entry for entry in entries if entry.id == name_or_id]
    found = found or _candidates(repo, standing, name_or_id, caller)
    if not found:
        raise _nothing_to_undo(repo, name_or_id)
    if found[0] in underway:
        raise reverse.refusal(repo, found[0], "it has not ended yet", [])
    owner = leases.live_owner(repo, found[0].owner)
    if caller.owner and owner not in (None, caller.owner):
        message = f"{found[0].kind} {found[0].id} was not undone: it is another owner's"
        raise RefusedError(message, [Finding("owned", f"by {owner}")])
    return journal.read(journal.folder_of(repo, found[0].id)) or found[0]


def _candidates(
    repo: Repo, entries: Sequence[JournalEntry], name: str | None, caller: Caller
) -> list[JournalEntry]:
    worktree = select.live(repo, name)
    # A worktree that we did not make may be where the user works, and merges into.
    if worktree and (name or worktree.is_ours):
        return [entry for entry in entries if worktree.id in entry.names]
    if name is None:
        return _latest_asked_for([each for each in entries if each.owner == (caller.owner or None)])
    if called := [entry for entry in entries if name in entry.names.values()]:
        return called
    trashed = select.trashed(repo, name)
    return [entry for entry in entries if trashed and trashed.id in entry.names]


def _latest_asked_for(entries: Sequence[JournalEntry]) -> list[JournalEntry]:
    """The entries, less the landings in the background that the user asked for before their latest command."""
    latest = max((each.time for each in entries if not each.asked), default=0)
    return [each for each in entries if not each.asked or each.asked > latest or each.time < latest]


def _nothing_to_undo(repo: Repo, name: str | None) -> AgentwtError:
    hints = [Hint("see what was done", "undo", ["--list"])]
    if name and select.trashed(repo, name):
        hints.insert(0, Hint("it is in the trash", "restore", [name]))
    what = "of yours" if name is None else f"for '{name}'"
    return AgentwtError("not-found", f"there is nothing {what} to undo", *hints)


def _edited_ids(repo: Repo, entry: JournalEntry) -> set[str]:
    """The worktrees in which it wrote."""
    edits = [edit for edit in journal.edits_of(repo, entry) if not edit.lands_on]
    return entry.names.keys() & {edit.worktree_id or "" for edit in edits}


def _to_restore(repo: Repo, entry: JournalEntry, live: dict[str, Worktree]) -> list[store.Entry]:
    """The trash entries of the worktrees that it removed, or whose work it moved."""
    needed = _edited_ids(repo, entry)
    if entry.kind == "merge" and entry.edits:
        needed.update(list(entry.names)[:1] if entry.landed is None else entry.landed)
    wanted = needed.union(entry.removed) - live.keys()
    wanted -= {each.id for each in _conversations(repo, wanted, are_dismissed=True)}
    entries = filter(None, map(store.entry_of, _removed(repo, wanted)))
    in_trash = {each.record.id: each for each in entries}
    for gone in wanted - in_trash.keys():
        reason = f"worktree '{entry.names[gone]}' is no longer in the trash"
        if gone in needed or not (entry.edits or entry.cut_short):
            raise reverse.refusal(repo, entry, reason, [])
        repo.reporter.tell("warning", reason)
    return [in_trash[each] for each in entry.names if each in wanted and each in in_trash]


def _require_possible(
    repo: Repo,
    entry: JournalEntry,
    live: dict[str, Worktree],
    leaving: Sequence[Worktree],
    caller: Caller,
) -> None:
    for worktree_id in _edited_ids(repo, entry) & live.keys():
        permission.require_permitted(live[worktree_id], "changed back", caller)
    reverse.require_reversible(repo, entry)
    policy = _policy(caller)._replace(dry_run=True)
    results = [remove.remove(worktree, policy, "removed") for worktree in leaving]
    exits.raise_if_refused(repo, results, removing=True, policy=policy)


def _require_room(repo: Repo, entry: JournalEntry, trashed: store.Entry) -> None:
    """Unlike `restore`, an undo cannot take another name: its edits are those of that folder."""
    try:
        bring_back.require_room(repo, trashed)
    except AgentwtError as error:
        if error.code != "name-taken":
            raise
        message = f"{entry.kind} {entry.id} was not undone: {error.message}"
        hint = Hint("once that is out of the way", "undo", [entry.id])
        raise AgentwtError(error.code, message, hint) from None


def _require_its_branch(repo: Repo, entry: JournalEntry, trashed: store.Entry) -> None:
    """Without its branch a worktree comes back detached, where its edits no longer fit."""
    branch = trashed.head_branch
    if not branch or trashed.record.id not in _edited_ids(repo, entry):
        return
    if holders := admins.holders(repo, branch):
        raise reverse.refusal(repo, entry, f"{branch} is checked out in {holders[0]}", [])
    ref = f"refs/heads/{branch}"
    if repo.git.ids(ref).get(ref, trashed.head) != trashed.head:
        raise reverse.refusal(repo, entry, "what it wrote has changed since", [ref])


def _policy(caller: Caller) -> Policy:
    """A redo removes a worktree with its work, as the first time. The trash keeps that."""
    return Policy(findings.WORK, caller)


def _public(entry: JournalEntry, undone: bool) -> Operation:
    names = tuple(entry.names.values())
    return Operation(entry.id, entry.kind, names, moment(entry.time), entry.owner, undone)
