"""`rewind`: puts a worktree back as it was at a snapshot."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal

from git_agent_wt.errors import AgentwtError, ConflictError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import journal, recording, room, writer
from git_agent_wt.history.rewinding import Rewind
from git_agent_wt.landing import checks
from git_agent_wt.lifecycle import bring_back, locking, select, versions
from git_agent_wt.lifecycle.select import Found
from git_agent_wt.repo import files, registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.timeline import losses, snapshots, when
from git_agent_wt.timeline.log import Moment
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.wording import our_command, shell

Choice = Literal["given", "before-loss", "previous"]


@dataclass(frozen=True)
class RewindResult:
    """Where the worktree went back to."""

    name: str
    snapshot: int
    files: int
    """How many were written or deleted."""
    paths: tuple[str, ...]
    chosen: Choice
    """Why that snapshot: it was given, is the one before the latest loss, or is one back."""
    restored: bool
    """The worktree had to come back from the trash, or be rebuilt, first."""
    operation: str | None = None
    warnings: tuple[str, ...] = ()


def rewind(
    repo: Repo, name: str | None, caller: Caller, paths: Sequence[str] = (), dry_run: bool = False
) -> RewindResult:
    """Rewinds to `NAME[:WHEN]`: files, index and HEAD, or just the files at `paths`."""
    found, given = versions.find(repo, name)
    snapshots.require_on(repo)
    then = None if given is None else when.moment_at(found.worktree, given)
    is_chosen = _matcher(found.worktree, paths)
    is_away = found.removed or registry.link_state(found.worktree) == "missing"
    if is_away:  # judged first, so that a refusal leaves it where it is
        result, then = _preview(found.worktree, then, is_chosen)
        if dry_run:
            return result
    with locking.name(repo, found.worktree.name) as current:
        worktree = _brought_back(found, current, caller) if is_away else current
        if not worktree or worktree.id != found.worktree.id:
            raise select.not_found(repo, found.worktree.name)
        checks.require_permitted(worktree, "rewound", caller)
        if not paths:
            checks.require_at_rest(worktree, "rewound")
        now = snapshots.take(worktree, "write", "rewind").moment
        chosen: Choice = result.chosen if is_away else "given"
        if not then:
            then, chosen = _default(worktree)
        plan = Rewind(worktree, now, then)
        changing = plan.paths(is_chosen)
        _require_a_match(plan, paths, changing)
        operation = None if dry_run else _write(plan, changing, not paths, caller)
    warnings = tuple(repo.reporter.warnings)
    number = then.snapshot.number
    return RewindResult(
        worktree.name, number, len(changing), tuple(changing), chosen, is_away, operation, warnings
    )


def _preview(
    worktree: Worktree, then: Moment | None, is_chosen: Callable[[str], bool]
) -> tuple[RewindResult, Moment]:
    """What a rewind of a worktree that has no folder would do, judging by its newest snapshot."""
    chosen: Choice = "given"
    now = Timeline(worktree.repo, worktree.id).log.moment() or snapshots.start_of(worktree)
    if not then:
        then, chosen = _default(worktree, folder_is_lost=bool(worktree.reloaded()))
    paths = tuple(filter(is_chosen, losses.changed(now.state, then.state)))
    return RewindResult(worktree.name, then.snapshot.number, len(paths), paths, chosen, True), then


def _default(worktree: Worktree, folder_is_lost: bool = False) -> tuple[Moment, Choice]:
    listed = Timeline(worktree.repo, worktree.id).log.snapshots()
    if not listed:
        hint = f"take one before the next risk: {our_command('snapshot', worktree.name)}"
        raise AgentwtError(
            "not-found", f"worktree '{worktree.name}' has no snapshot to go back to", hint
        )
    before_loss = losses.before_latest_loss(listed)
    if folder_is_lost and not listed[-1].lost:
        before_loss = listed[-1]
    if before_loss:
        return when.moment_at(worktree, str(before_loss.number)), "before-loss"
    previous = listed[-2].number if len(listed) > 1 else listed[0].number - 1
    return when.moment_at(worktree, str(previous)), "previous"


def _brought_back(found: Found, current: Worktree | None, caller: Caller) -> Worktree | None:
    repo = found.worktree.repo
    if found.entry:
        current = bring_back.from_trash(repo, found.entry.id, found.worktree.name, caller.owner)
    elif current:
        checks.require_permitted(current, "rewound", caller)
    if current and (failure := bring_back.make_ready(current)):
        repo.reporter.tell("warning", failure)
    return current


def _write(plan: Rewind, paths: Sequence[str], whole: bool, caller: Caller) -> str | None:
    worktree = plan.worktree
    repo = worktree.repo
    timeline = Timeline(repo, worktree.id)
    with recording.recorded(
        repo, journal.new_entry("rewind", [worktree], caller.owner)
    ) as operation:
        with timeline.lock():  # or thinning could take its files
            timeline.bring_back_objects(plan.then, worktree.base)
            edit = plan.whole_edit(operation, paths) if whole else plan.files_edit(operation, paths)
        if blocked := room.blocked_by_other_files(edit):
            message = f"worktree '{worktree.name}' was not rewound: files that no snapshot holds are in the way"
            raise ConflictError(message, blocked, f"move them out of {worktree.folder} first")
        if edit.before._replace(folders={}) != edit.after._replace(folders={}):
            writer.write(operation, edit, decisive=True)
    if operation.public_id:
        snapshots.try_to_take(worktree, "rewind", f"to {plan.then.snapshot.number}")
    worktree.touch()
    return operation.public_id


def _matcher(worktree: Worktree, paths: Sequence[str]) -> Callable[[str], bool]:
    """Paths are relative to the caller's directory, as if its checkout were the worktree."""
    repo = worktree.repo
    patterns = []
    for path in paths:
        place = os.path.normpath(repo.cwd / path)
        top = (
            worktree.folder if files.is_within(place, worktree.folder) else repo.caller or repo.cwd
        )
        if not path or not files.is_within(place, top):
            raise AgentwtError("usage", f"{shell(path)} is not a path in the worktree")
        patterns.append(os.path.relpath(place, top))
    if not patterns or "." in patterns:
        return lambda path: True
    return lambda path: any(
        files.is_within(path, each) or fnmatchcase(path, each) for each in patterns
    )


def _require_a_match(plan: Rewind, paths: Sequence[str], changing: Sequence[str]) -> None:
    """A misspelt path must not read as "nothing to do"."""
    for path in paths:
        is_chosen = _matcher(plan.worktree, [path])
        if not any(map(is_chosen, [*changing, *plan.then.state.files, *_tracked(plan.worktree)])):
            message = f"snapshot {plan.then.snapshot.number} of '{plan.worktree.name}' has no {shell(path)}"
            raise AgentwtError("not-found", message)


def _tracked(worktree: Worktree) -> list[str]:
    return worktree.git("ls-files", "-z").fields
