"""Gets an earlier worktree ready to work in, for `restore`, `undo`, `rewind` and `--resume`.

It comes from the trash, or its missing folder is made again from its branch, index and timeline.
The caller holds the name's lock.
"""

from __future__ import annotations

import time

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.guard import inspection
from git_agent_wt.guard.findings import RefusedError, summary
from git_agent_wt.state import registry, tables
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree, with_branch
from git_agent_wt.trash import store, unshrink
from git_agent_wt.trash.store import Entry
from git_agent_wt.wording import Hint
from git_agent_wt.workspace import checkout, packages, places, setup
from git_agent_wt.worktrees import moving, name_clashes, rebuild, renaming, select


def from_trash(repo: Repo, entry_id: str, name: str, owner: str | None) -> Worktree | None:
    """Moves an entry back under `name`, and gives None if it is gone. The caller holds its lock."""
    with store.lock(repo, entry_id):
        if not (entry := store.load(repo, entry_id)):
            return None
        _require_restorable(repo, entry)
        worktree = _as_restored(repo, entry, name, owner)
        _require_free(worktree, entry)
        places.root_in_checkout(repo)  # a bad root is refused before anything moves
        with repo.reporter.progress(f"restoring {name}"):
            unshrink.unshrink(repo, entry)
        with repo.lock_registry():
            port = None
            if worktree.is_ours:
                places.hide_root(repo)
                port = places.allocate_ports(repo, Worktree.load_all(repo), entry.record.port)
            worktree.begin("restoring", port)
        moving.finish_restore(worktree)
        if name != entry.record.name:
            renaming.warn_of_virtualenvs(worktree)
        return worktree


def require_room(repo: Repo, entry: Entry) -> None:
    """Raises unless the entry could come back under its own name."""
    _require_restorable(repo, entry)
    _require_free(_as_restored(repo, entry, entry.record.name, None), entry)


def make_ready(worktree: Worktree) -> AgentwtError | None:
    """Rebuilds a missing folder and runs set-up. Returns what failed in set-up, if anything did.

    Such a failure never sends work back to the trash.
    """
    if registry.link_state(worktree) == "missing":
        rebuild.rebuild(worktree)
    checkout.settle_later(worktree)
    if registry.link_state(worktree) != "sound":
        warning = f"'{worktree.name}' is back, and still not linked to git"
        worktree.repo.reporter.tell("warning", Hint(warning, "doctor", gap="; see "))
        return None
    if not worktree.is_ours:
        return None
    setup.renew_variables(worktree)
    if setup.is_configured(worktree.repo):
        worktree.owe_setup()
    failure = setup.run_if_owed(worktree)
    packages.link(worktree)
    return failure


def _require_restorable(repo: Repo, entry: Entry) -> None:
    if entry.id in store.being_moved(repo):
        message = f"trash entry {entry.id} is still being moved"
        raise AgentwtError("not-found", message, Hint("finish that", "gc"))
    if entry.lacks_its_files(repo):
        message = f"the files of trash entry {entry.id} are missing"
        raise AgentwtError("missing", message, Hint("see how to mend it", "doctor"))
    store.require_commits(repo, entry)


def _as_restored(repo: Repo, entry: Entry, name: str, owner: str | None) -> Worktree:
    """The worktree as it will be, not yet stored."""
    old = tables.with_id(repo.database, entry.record.id) or entry.record
    if old.removal and old.removal.is_a_landing:
        old = old.without_land()
    was_kept = old.keep and old.state == "preserved"
    record = old._replace(
        state="preserved" if was_kept else "active",
        owner=owner,
        used=time.time(),
        trash_id=entry.id,
        removal=None,
    )
    if name == old.name:
        return Worktree(repo, record)
    if not old.branch_stays:
        record = with_branch(record, names.branch(repo.config.branch_prefix, name))
    return Worktree(repo, record).renamed(name)


def _require_free(worktree: Worktree, entry: Entry) -> None:
    """Raises if its name is taken. A branch that stayed behind, unchanged, is taken up again."""
    tip = worktree.repo.git.ids(worktree.ref).get(worktree.ref)
    branch_stayed = worktree.branch == entry.record.branch and tip == entry.tip
    stem = entry.record.name if worktree.is_ours else worktree.folder.name
    other_name = names.generate(stem[:50])
    hint = Hint("give it another name", "restore", [entry.id, "--as", other_name])
    name_clashes.require_free(worktree, branch_may_exist=branch_stayed, hint=hint)


def resume_existing(worktree: Worktree, owner: str | None) -> Worktree:
    """Readies a worktree that nobody else has, and rebuilds its folder if that is missing."""
    _require_unclaimed(worktree, owner)
    if registry.link_state(worktree) == "missing":
        return _brought_back(worktree)
    registry.require_folder(worktree)
    setup.catch_up_on_files(worktree)
    if not worktree.record.owes_setup:
        setup.catch_up_on_dependencies(worktree)
    return _unless_failed(worktree, setup.run_if_owed(worktree))


def resume_trashed(repo: Repo, name: str, owner: str | None) -> Worktree | None:
    """Restores the latest worktree of that name, if the trash has one."""
    removed = select.resumable(repo, name)
    if not removed or not removed.removal:
        return None
    if worktree := from_trash(repo, removed.removal.trash_id, name, owner):
        return _brought_back(worktree)
    return None


def _brought_back(worktree: Worktree) -> Worktree:
    failure = make_ready(worktree)
    if registry.link_state(worktree) == "sound":
        setup.catch_up_on_files(worktree)
    return _unless_failed(worktree, failure)


def _require_unclaimed(worktree: Worktree, owner: str | None) -> None:
    claims = inspection.claims(worktree, inspection.Caller(owner))
    claims = [claim for claim in claims if claim.kind != "locked"]
    if not claims:
        return
    hints = []
    if claims[0].kind == "running":
        hints.append(Hint("wait for it", "wait", [worktree.name]))
    message = f"worktree '{worktree.name}' was not resumed: {summary(claims)}"
    raise RefusedError(message, claims, *hints)


def _unless_failed(worktree: Worktree, setup_failure: AgentwtError | None) -> Worktree:
    if setup_failure:
        hint = f"the worktree stays, at {worktree.folder}"
        raise AgentwtError("setup-failed", setup_failure.message, hint)
    return worktree
