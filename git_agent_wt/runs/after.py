"""`--after`: the worktrees that must land before a run starts."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.state import queued, records
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe
from git_agent_wt.system import files
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Found


def checked(repo: Repo, name: str, after: Sequence[str]) -> dict[str, str]:
    """The names by their ids, less those that have landed and gone. `name` is the one to wait."""
    if name in after:
        raise AgentwtError("usage", f"'{name}' cannot wait for itself")
    awaited = {}
    for word in after:
        found = select.one_or_removed(repo, word)
        if found.removed:
            _require_landed(found)
        else:
            _refuse_a_cycle(found.worktree, [name])
            awaited[found.worktree.id] = found.worktree.name
    return awaited


def _refuse_a_cycle(worktree: Worktree, chain: Sequence[str]) -> None:
    """Each name in the chain waits for the next, and the last for this worktree."""
    if worktree.name in chain:
        cycle = " after ".join([*chain, worktree.name])
        raise AgentwtError("usage", f"they would wait for one another: {cycle}")
    for awaited in {each for run in queued.waiting(worktree) for each in run.after or ()}:
        if further := Worktree.with_id(worktree.repo, awaited):
            _refuse_a_cycle(further, [*chain, worktree.name])


def _require_landed(removed: Found) -> None:
    if not _had_landed(removed):
        raise AgentwtError("not-found", f"'{removed.worktree.name}' was removed without landing")


def _had_landed(removed: Found) -> bool:
    from git_agent_wt.guard import landed

    entry, worktree = removed.entry, removed.worktree
    if not entry or entry.untouched:
        return False
    if entry.reason == "removed" and entry.tip:  # perhaps after a merge with plain git
        return landed.has_landed(worktree.repo.git, worktree, entry.tip, landed.targets(worktree))
    return entry.reason in ("merged", "landed")


class Awaited:
    """A worktree that should land. Git is asked only when its record or its target has changed."""

    def __init__(self, repo: Repo, worktree_id: str, name: str) -> None:
        gone = Worktree.stand_in(repo, repo.home).record._replace(id=worktree_id, name=name)
        self._worktree = Worktree.with_id(repo, worktree_id) or Worktree(repo, gone)
        self._signs = self._files_to_watch()
        self._seen: object = None

    def has_landed(self) -> bool:
        """Raises if it never will: it was removed, or its run was killed."""
        now = [*map(files.signature, self._signs), leases.has_crashed(self._worktree)]
        if now == self._seen:
            return False
        self._seen = now
        earlier = self._worktree
        current = earlier.reloaded() or Worktree.with_id(earlier.repo, earlier.id)
        if not current:
            _require_landed(select.again(earlier))
            return True
        self._worktree = current
        self._signs = self._files_to_watch()
        if current.record.intent or leases.is_running(current):
            return False
        described = describe.describe(current)
        if described.state == "crashed" and not described.landed:
            raise AgentwtError("run-failed", f"the run of '{current.name}' was killed")
        return bool(described.landed)

    def _files_to_watch(self) -> list[str]:
        worktree = self._worktree
        repo = worktree.repo
        target = worktree.target_ref or f"refs/heads/{repo.default_branch}"
        refs = ["reftable/tables.list"] if repo.reftable else [target, "packed-refs"]
        own = records.file_of(repo, worktree.key) if worktree.is_ours else worktree.admin / "gitdir"
        return [str(own), *(f"{repo.common}/{each}" for each in refs)]
