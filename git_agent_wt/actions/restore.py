"""`restore`: brings a worktree back from the trash, or rebuilds one whose folder is missing."""

from __future__ import annotations

from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state import records, registry
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import describe, report
from git_agent_wt.trash import store
from git_agent_wt.wording import our_command
from git_agent_wt.worktrees import bring_back, locking, select


def restore(
    repo: Repo, name_or_id: str, new_name: str | None = None, owner: str | None = None
) -> report.Worktree:
    """Restores the worktree, under `new_name` if that is given."""
    live = _outside_the_trash(repo, name_or_id)
    if live and new_name is None and _is_missing(live):
        with locking.held(live) as missing:
            return _made_ready(missing)
    if name_or_id in store.ids(repo):
        store.load(repo, name_or_id)  # says so if it is damaged
    if not (entry := store.find(repo, name_or_id)):
        _warn_of_damage(repo)
        raise _not_removed(live) if live else _not_in_trash(name_or_id)
    name = entry.stored.name if new_name is None else new_name
    if new_name is not None:
        names.check(name)
    with locking.name(repo, records.key_of(entry.stored.id, name)):
        if not (worktree := bring_back.from_trash(repo, entry.id, name, owner)):
            raise _not_in_trash(name_or_id)
        return _made_ready(worktree)


def _outside_the_trash(repo: Repo, word: str) -> Worktree | None:
    """The listed worktree that the word means, or one that plain git has removed."""
    listed = None
    with suppress(AgentwtError):
        listed = select.one(repo, word)
    if _is_missing(listed) or store.find(repo, word):
        return listed
    vanished = select.vanished(repo, word)
    if _is_missing(vanished):  # the listed one has only taken its name
        return vanished
    return listed or vanished


def _is_missing(worktree: Worktree | None) -> bool:
    return worktree is not None and registry.link_state(worktree) == "missing"


def _made_ready(worktree: Worktree) -> report.Worktree:
    if failure := bring_back.make_ready(worktree):
        worktree.repo.reporter.tell("warning", failure)
    return describe.describe(worktree)


def _warn_of_damage(repo: Repo) -> None:
    """Warns of damaged entries: one may be the worktree that was asked for."""
    errors: dict[str, AgentwtError] = {}
    store.load_all(repo, errors=errors)
    for error in errors.values():
        repo.reporter.tell("warning", f"{error.message}; see {our_command('doctor')}")


def _not_in_trash(name: str) -> AgentwtError:
    return AgentwtError(
        "not-found",
        f"there is no '{name}' in the trash, which does not keep a worktree that held nothing",
        f"see what there is: {our_command('trash')}",
    )


def _not_removed(live: Worktree) -> AgentwtError:
    message = f"worktree '{live.name}' is not in the trash"
    if not _is_missing(live):
        return AgentwtError("not-found", f"{message}: it is at {live.folder}")
    return AgentwtError(
        "not-found",
        f"{message}, and can be rebuilt only under its own name",
        f"rebuild it: {our_command('restore', live.name)}",
    )
