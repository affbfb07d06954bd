"""`--after`: the worktrees that must land before a run starts."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.state import tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system import files
from git_agent_wt.worktrees import select


def checked(repo: Repo, name: str, after: Sequence[str]) -> dict[str, str]:
    """The names of the worktrees that `name` must wait for, by id, less those that have landed and gone."""
    if name in after:
        raise AgentwtError("usage", f"'{name}' cannot wait for itself")
    awaited = {}
    for word in after:
        worktree = select.one_or_removed(repo, word)
        if _may_yet_land(worktree):
            _refuse_a_cycle(worktree, [name])
            awaited[worktree.id] = worktree.name
        else:
            _require_landed(worktree)
    return awaited


def _refuse_a_cycle(worktree: Worktree, chain: Sequence[str]) -> None:
    """Each name in the chain waits for the next, and the last for this worktree."""
    repo = worktree.repo
    if worktree.name in chain:
        cycle = " after ".join([*chain, worktree.name])
        raise AgentwtError("usage", f"they would wait for one another: {cycle}")
    runs = tables.current_runs(repo.database, worktree.id)
    for awaited in {each for run in runs if leases.is_alive(repo, run) for each in run.after}:
        further = _latest(repo, awaited)
        if further and _may_yet_land(further):
            _refuse_a_cycle(further, [*chain, worktree.name])


def _latest(repo: Repo, worktree_id: str) -> Worktree | None:
    """The worktree with that id, or the one that its conversation has moved on to."""
    if live := Worktree.with_id(repo, worktree_id):
        return live
    record = tables.with_id(repo.database, worktree_id)
    if not record or not record.removal:
        return None
    if record.removal.continued_in:
        return _latest(repo, record.removal.continued_in)
    return Worktree(repo, record)


def _may_yet_land(worktree: Worktree) -> bool:
    """Whether the worktree still exists, its agent waits for an answer, or its task can go on."""
    record = worktree.record
    return not worktree.removal or bool(record.waits_because) or record.is_left_paused


def had_landed(removed: Worktree) -> bool:
    """Whether a removed worktree's work has reached its target."""
    from git_agent_wt.guard import landed  # which most runs need not load

    removal = removed.removal
    assert removal
    if removal.is_a_landing and not removal.untouched:
        return True
    if removal.reason == "removed" and removal.tip and not removal.untouched:
        targets = landed.targets(removed)  # it may have been merged with plain git
        return landed.has_landed(removed.repo.git, removed, removal.tip, targets)
    return False


def _require_landed(removed: Worktree) -> None:
    if had_landed(removed):
        return
    assert removed.removal
    is_idle = removed.removal.reason == "unchanged" and removed.run.ending == "succeeded"
    why = "changed nothing, so it has nothing to land" if is_idle else "was removed without landing"
    raise AgentwtError("not-found", f"'{removed.name}' {why}")


class Awaited:
    """A worktree that should land. Git is asked only when its record or its target has changed."""

    def __init__(self, repo: Repo, worktree_id: str, name: str) -> None:
        self._repo = repo
        self._id = worktree_id
        self._name = name
        self._signs_of_not_yet: object = None

    def has_landed(self) -> bool:
        """Whether the worktree has landed. Raises if it was removed instead."""
        if not (worktree := _latest(self._repo, self._id)):
            raise AgentwtError("not-found", f"'{self._name}' was removed without landing")
        if not _may_yet_land(worktree):
            _require_landed(worktree)
            return True
        if worktree.removal or worktree.record.is_planned or worktree.record.intent:
            return False
        if leases.is_running(worktree):
            return False
        signs = (worktree.record, list(map(files.signature, _files_of_its_target(worktree))))
        if signs == self._signs_of_not_yet:
            return False
        if describe.describe(worktree).landed:
            return True
        self._signs_of_not_yet = signs
        return False


def _files_of_its_target(worktree: Worktree) -> list[str]:
    repo = worktree.repo
    target = worktree.target_ref or f"refs/heads/{repo.default_branch}"
    refs = ["reftable/tables.list"] if repo.reftable else [target, "packed-refs"]
    return [f"{repo.common}/{each}" for each in refs]
