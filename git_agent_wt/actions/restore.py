"""`restore`: brings a worktree back from the trash, or rebuilds one whose folder is missing."""

from __future__ import annotations

from contextlib import suppress

from git_agent_wt.errors import AgentwtError
from git_agent_wt.lifecycle import bring_back, describe, locking, report, select
from git_agent_wt.repo import names, records, registry
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.trash import store
from git_agent_wt.wording import our_command


def restore(
    repo: Repo, name_or_id: str, new_name: str | None = None, owner: str | None = None
) -> report.Worktree:
    """Restores the worktree, under `new_name` if that is given."""
    live = None
    with suppress(AgentwtError):
        live = select.one(repo, name_or_id)
    if not _is_missing(live) and not store.find(repo, name_or_id):
        vanished = select.vanished(repo, name_or_id)  # another may have taken its name
        live = vanished if _is_missing(vanished) else live or vanished
    if live and new_name is None and _is_missing(live):
        with locking.held(live) as missing:
            return _made_ready(missing)
    if name_or_id in store.ids(repo):
        store.load(repo, name_or_id)  # says so if it is damaged
    if not (entry := store.find(repo, name_or_id)):
        _warn_of_damaged_entries(repo)
        raise _not_in_trash(repo, name_or_id, live)
    name = entry.stored.name if new_name is None else new_name
    if new_name is not None:
        names.check(name)
    with locking.name(repo, records.key_of(entry.stored.id, name)):
        if not (worktree := bring_back.from_trash(repo, entry.id, name, owner)):
            raise _not_in_trash(repo, name_or_id, None)
        return _made_ready(worktree)


def _is_missing(worktree: Worktree | None) -> bool:
    return worktree is not None and registry.link_state(worktree) == "missing"


def _made_ready(worktree: Worktree) -> report.Worktree:
    if failure := bring_back.make_ready(worktree):
        worktree.repo.reporter.tell("warning", failure)
    return describe.describe(worktree)


def _warn_of_damaged_entries(repo: Repo) -> None:
    """One of them may be the worktree that was asked for."""
    errors: dict[str, AgentwtError] = {}
    store.load_all(repo, errors=errors)
    for error in errors.values():
        repo.reporter.tell("warning", f"{error.message}; see {our_command('doctor')}")


def _not_in_trash(repo: Repo, name: str, live: Worktree | None) -> AgentwtError:
    had_that_branch = [each for each in store.load_all(repo) if each.stored.branch == name]
    if not live and had_that_branch:
        hint = f"one had that branch: {our_command('restore', had_that_branch[0].stored.name)}"
        return AgentwtError("not-found", f"there is no '{name}' in the trash", hint)
    if not live:
        return AgentwtError(
            "not-found",
            f"there is no '{name}' in the trash, which does not keep a worktree that held nothing",
            f"see what there is: {our_command('trash')}",
        )
    message = f"worktree '{live.name}' is not in the trash"
    if not _is_missing(live):
        return AgentwtError("not-found", f"{message}: it is at {live.folder}")
    return AgentwtError(
        "not-found",
        f"{message}, and can be rebuilt only under its own name",
        f"rebuild it: {our_command('restore', live.name)}",
    )
