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
from git_agent_wt.trash import conversations, store
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.select import Found


def checked(repo: Repo, name: str, after: Sequence[str]) -> dict[str, str]:
    """The names by their ids, less those that have landed and gone. `name` is the one to wait."""
    if name in after:
        raise AgentwtError("usage", f"'{name}' cannot wait for itself")
    awaited = {}
    for word in after:
        found = select.one_or_removed(repo, word)
        if _may_yet_land(found):
            _refuse_a_cycle(found.worktree, [name])
            awaited[found.worktree.id] = found.worktree.name
        else:
            _require_landed(found)
    return awaited


def _refuse_a_cycle(worktree: Worktree, chain: Sequence[str]) -> None:
    """Each name in the chain waits for the next, and the last for this worktree."""
    if worktree.name in chain:
        cycle = " after ".join([*chain, worktree.name])
        raise AgentwtError("usage", f"they would wait for one another: {cycle}")
    for awaited in {each for run in queued.waiting(worktree) for each in run.after or ()}:
        further = _look_up(_known_as(worktree.repo, awaited, worktree.name))
        if _may_yet_land(further):
            _refuse_a_cycle(further.worktree, [*chain, worktree.name])


def _known_as(repo: Repo, worktree_id: str, name: str) -> Worktree:
    """Stands for that worktree, which may have gone."""
    record = Worktree.stand_in(repo, repo.home).record
    return Worktree(repo, record._replace(id=worktree_id, name=name))


def _look_up(earlier: Worktree) -> Found:
    """One that made nothing goes on as the next of its name, which is where an answer goes."""
    repo = earlier.repo
    if current := earlier.reloaded() or Worktree.with_id(repo, earlier.id):
        return Found(current)
    found = select.again(earlier)
    if found.entry and found.entry.reason == "unchanged":
        # An answer empties the entry only once its worktree is there, so that is looked for last.
        latest = select.one_or_removed(repo, found.worktree.name)
        current = select.named(repo, found.worktree.name)
        return Found(current) if current else latest
    return found


def _may_yet_land(found: Found) -> bool:
    """Whether it is there, or its agent waits for an answer."""
    if not found.entry:
        return not found.removed
    parted = conversations.in_entry(found.worktree.repo, found.entry)
    return bool(parted and parted.conversation.waits_because)


def _require_landed(removed: Found) -> None:
    if _had_landed(removed):
        return
    entry = removed.entry
    is_idle = entry and entry.reason == "unchanged" and entry.stored.ending == "succeeded"
    why = "changed nothing, so it has nothing to land" if is_idle else "was removed without landing"
    raise AgentwtError("not-found", f"'{removed.worktree.name}' {why}")


def _had_landed(removed: Found) -> bool:
    from git_agent_wt.guard import landed

    entry, worktree = removed.entry, removed.worktree
    if not entry or entry.untouched:
        return False
    if entry.reason == "removed" and entry.tip:  # perhaps after a merge with plain git
        return landed.has_landed(worktree.repo.git, worktree, entry.tip, landed.targets(worktree))
    return entry.reason in store.LANDINGS


class Awaited:
    """A worktree that should land. Git is asked only when its record or its target has changed."""

    def __init__(self, repo: Repo, worktree_id: str, name: str) -> None:
        self._worktree = _known_as(repo, worktree_id, name)
        self._signs: list[str] = []
        self._seen: object = None

    def has_landed(self) -> bool:
        """Raises if it never will: it was removed, or its run was killed."""
        now = [*map(files.signature, self._signs), leases.has_crashed(self._worktree)]
        if now == self._seen:
            return False
        self._seen = now
        found = _look_up(self._worktree)
        if not _may_yet_land(found):
            _require_landed(found)
            return True
        current = found.worktree
        self._signs = _files_to_watch(found)
        if found.removed:
            self._worktree = _known_as(current.repo, current.id, current.name)  # with no run
            return False
        self._worktree = current
        if current.record.intent or leases.is_running(current):
            return False
        described = describe.describe(current)
        if described.state == "crashed" and not described.landed:
            raise AgentwtError("run-failed", f"the run of '{current.name}' was killed")
        return bool(described.landed)


def _files_to_watch(found: Found) -> list[str]:
    worktree = found.worktree
    repo = worktree.repo
    own = records.file_of(repo, worktree.key) if worktree.is_ours else worktree.admin / "gitdir"
    if found.entry:
        stages: list[store.Stage] = ["entry", "receipt"]
        return [
            str(own),
            *(str(store.description_of(repo, found.entry.id, each)) for each in stages),
        ]
    target = worktree.target_ref or f"refs/heads/{repo.default_branch}"
    refs = ["reftable/tables.list"] if repo.reftable else [target, "packed-refs"]
    return [str(own), *(f"{repo.common}/{each}" for each in refs)]
