"""`rewind`: puts a worktree back as it was at a snapshot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.history import rewinding
from git_agent_wt.history.rewinding import Rewind
from git_agent_wt.state import registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.timeline import losses, snapshots, when
from git_agent_wt.timeline.log import FullSnapshot
from git_agent_wt.timeline.store import Timeline
from git_agent_wt.timeline.when import ChosenPaths
from git_agent_wt.verbs.history import RewindRequest
from git_agent_wt.wording import Hint, shell, some
from git_agent_wt.worktrees import bring_back, going_back, locking, permission, select, versions
from git_agent_wt.worktrees.going_back import Effects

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
    dropped_commits: tuple[str, ...] = ()
    """The commits that it takes off the branch, newest first."""
    unignored: tuple[str, ...] = ()
    """The files and folders that stay, though the rule that ignored them goes."""


class _Goal(NamedTuple):
    """The snapshot to go back to, and why that one."""

    snapshot: FullSnapshot
    chosen: Choice


def rewind(repo: Repo, request: RewindRequest, own_run: str | None = None) -> RewindResult:
    """Rewinds to `NAME[:WHEN]`: files, index and HEAD, or just the files at `paths`."""
    caller = Caller(request.owner, own_run)
    meant, given = versions.find(repo, request.name)
    snapshots.require_on(repo)
    selection = ChosenPaths(meant, request.paths)
    is_away = bool(meant.removal) or registry.link_state(meant) == "missing"
    goal = None
    if given is not None:
        goal = _Goal(when.snapshot_at(meant, given), "given")
    if is_away:  # the goal comes first, so that a worktree without one stays where it is
        goal = goal or _default_goal(meant, folder_is_lost=not meant.removal)
        if request.dry_run:
            return _preview(meant, goal, selection)
    with locking.name(repo, meant.key) as current:
        worktree = _brought_back(meant, current, caller) if is_away else current
        if not worktree or worktree.id != meant.id:
            raise select.not_found(repo, meant.name)
        permission.require_permitted(worktree, "rewound", caller)
        if not request.paths:
            permission.require_at_rest(worktree, "rewound")
        now = snapshots.take(worktree, "write", "rewind")
        goal = goal or _default_goal(worktree)
        plan = Rewind.between(worktree, now.snapshot, goal.snapshot)
        changing = plan.paths(selection.includes)
        _require_matches(plan, selection, changing)
        _warn_of_what_stays(plan, selection, changing)
        is_whole = not request.paths
        commits = plan.commits_taken_off() if is_whole else []
        effects = Effects(changing, commits, plan.no_longer_ignored(now.ignored, changing))
        operation = (
            None if request.dry_run else going_back.write(plan, effects, caller.owner, is_whole)
        )
    return _result(worktree, goal, effects, restored=is_away, operation=operation)


def _preview(worktree: Worktree, goal: _Goal, selection: ChosenPaths) -> RewindResult:
    """What a rewind of a worktree that has no folder would do, judging by its newest snapshot."""
    timeline = Timeline(worktree.repo, worktree.id)
    newest = timeline.log.snapshot() or snapshots.start_of(worktree)
    differing = losses.changed(newest.state, goal.snapshot.state)
    changing = [path for path in differing if selection.includes(path)]
    commits = []
    if not selection.given:
        timeline.bring_back_objects(goal.snapshot, worktree.base)
        tip = worktree.removal.tip if worktree.removal else worktree.ref
        commits = rewinding.commits_since(worktree, goal.snapshot, tip or newest.record.head)
    return _result(worktree, goal, Effects(changing, commits), restored=True, operation=None)


def _result(
    worktree: Worktree, goal: _Goal, effects: Effects, restored: bool, operation: str | None
) -> RewindResult:
    return RewindResult(
        name=worktree.name,
        snapshot=goal.snapshot.record.number,
        files=len(effects.paths),
        paths=tuple(effects.paths),
        chosen=goal.chosen,
        restored=restored,
        operation=operation,
        warnings=tuple(worktree.repo.reporter.warnings),
        dropped_commits=tuple(effects.commits),
        unignored=tuple(effects.unignored),
    )


def _default_goal(worktree: Worktree, folder_is_lost: bool = False) -> _Goal:
    listed = losses.with_lasting_losses(Timeline(worktree.repo, worktree.id).log)
    if not listed:
        message = f"worktree '{worktree.name}' has no snapshot to go back to"
        hint = Hint("take one before the next risk", "snapshot", [worktree.name])
        if folder_is_lost:
            hint = Hint("rebuild it from its branch", "restore", [worktree.name])
        raise AgentwtError("not-found", message, hint)
    if folder_is_lost:
        return _Goal(when.numbered(worktree, losses.before_loss_of_folder(listed)), "before-loss")
    if before_loss := losses.before_latest_loss(listed):
        return _Goal(when.numbered(worktree, before_loss.number), "before-loss")
    while len(listed) > 1 and listed[-1].only_marks:
        listed.pop()
    previous = listed[-2].number if len(listed) > 1 else listed[0].number - 1
    return _Goal(when.numbered(worktree, previous), "previous")


def _brought_back(meant: Worktree, current: Worktree | None, caller: Caller) -> Worktree | None:
    """Restores the worktree from the trash, or rebuilds its folder."""
    repo = meant.repo
    if meant.removal:
        current = bring_back.from_trash(repo, meant.removal.trash_id, meant.name, caller.owner)
    elif current:
        permission.require_permitted(current, "rewound", caller)
    if current and (failure := bring_back.make_ready(current)):
        repo.reporter.tell("warning", failure.message)
    return current


def _require_matches(plan: Rewind, selection: ChosenPaths, changing: Sequence[str]) -> None:
    """A misspelt path must not read as "nothing to do"."""
    if not selection.given:
        return
    tracked = plan.worktree.git("ls-files", "-z").fields
    if unmatched := selection.unmatched([*changing, *plan.then.state.files, *tracked]):
        snapshot = f"snapshot {plan.then.record.number} of '{plan.worktree.name}'"
        raise AgentwtError("not-found", f"{snapshot} has no {shell(unmatched[0])}")


def _warn_of_what_stays(plan: Rewind, selection: ChosenPaths, changing: Sequence[str]) -> None:
    if staying := [path for path in plan.left_alone(changing) if selection.includes(path)]:
        warning = f"not rewound, as too large, unreadable or a repository: {some(staying)}"
        plan.worktree.repo.reporter.tell("warning", warning)
