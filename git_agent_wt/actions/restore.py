"""`restore`: brings a worktree back from the trash, or rebuilds one whose folder is missing."""

from __future__ import annotations

import os
import time
from contextlib import suppress

from git_agent_wt.actions import enter, session, status
from git_agent_wt.actions.rebuild import rebuild
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import inspection
from git_agent_wt.guard.findings import RefusedError, summary
from git_agent_wt.repo import names, records, registry, staging
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import manifest, move_out, store
from git_agent_wt.wording import our_command, some
from git_agent_wt.workspace import checkout, ports, setup, setup_output


def restore(
    repo: Repo, name_or_id: str, new_name: str | None = None, owner: str | None = None
) -> status.Worktree:
    live = None
    with suppress(AgentwtError):
        live = session.find(repo, name_or_id)
    is_missing = live and registry.link_state(repo, live) == "missing"
    if live and is_missing and new_name is None:
        with session.holding(repo, live) as missing:
            missing = _finish(repo, missing, strict=False)
        return status.describe(repo, missing)
    if name_or_id in store.ids(repo):
        store.load(repo, name_or_id)  # says so if it is damaged
    if not (entry := store.find(repo, name_or_id)):
        if live and is_missing:
            message = f"worktree '{live.name}' is not in the trash, and can be rebuilt only under its own name"
            raise AgentwtError(
                "not-found", message, f"rebuild it: {our_command('restore', live.name)}"
            )
        if live:
            raise AgentwtError(
                "not-found",
                f"worktree '{live.name}' is not in the trash: it is at {live.folder(repo)}",
            )
        raise _nothing_there(name_or_id)
    name = entry.worktree.name if new_name is None else new_name
    names.check(name)
    with session.locked(repo, name):
        record = _from_trash(repo, entry.id, name, owner)
        if not record:
            raise _nothing_there(name_or_id)
        record = _finish(repo, record, strict=False)
    return status.describe(repo, record)


def for_resuming(repo: Repo, name: str, record: Record | None, owner: str | None) -> Record | None:
    """The worktree of that name, ready to work in, or None if there never was one. The caller holds its lock."""
    if record:
        claims = [
            each
            for each in inspection.claims(repo, record, inspection.Caller(owner))
            if each.kind != "locked"
        ]
        if claims:
            hints = [f"wait for it: {our_command('wait', name)}"] * (claims[0].kind == "running")
            raise RefusedError(
                f"worktree '{name}' was not resumed: {summary(claims)}", claims, *hints
            )
        if registry.link_state(repo, record) != "missing":
            staging.require_folder(repo, record)
            return _set_up(repo, record, strict=True) if record.owes_setup else record
    elif (entry := store.find(repo, name)) and entry.id != name:
        record = _from_trash(repo, entry.id, name, owner)
    return record and _finish(repo, record, strict=True)


def _nothing_there(name: str) -> AgentwtError:
    return AgentwtError(
        "not-found",
        f"there is no '{name}' in the trash, which does not keep a worktree that held nothing",
        f"see what there is: {our_command('trash')}",
    )


def _from_trash(repo: Repo, entry_id: str, name: str, owner: str | None) -> Record | None:
    with store.lock(repo, entry_id):
        if not (entry := store.load(repo, entry_id)):
            return None
        if entry_id in store.in_transit(repo):
            raise AgentwtError(
                "not-found",
                f"trash entry {entry_id} is still being moved",
                f"finish that: {our_command('gc')}",
            )
        if entry.had_folder and not os.path.lexists(entry.tree(repo)):
            raise AgentwtError(
                "missing", f"the files of trash entry {entry_id} are not at {entry.annex(repo)}"
            )
        old = entry.worktree
        record = old._replace(
            state="kept" if old.state == "kept" else "active",
            owner=owner,
            keep=False,
            used=time.time(),
            trash_id=entry_id,
        )
        if name != old.name:
            path = records.stored_path(repo, old.folder(repo).with_name(names.folder(name)))
            record = record._replace(name=name, path=path, branch=repo.config.branch_prefix + name)
        # A branch that stayed behind is taken up again, if it is as it was.
        stayed = record.branch == old.branch and repo.git.ids(old.ref).get(old.ref) == entry.tip
        hint = f"give it another name: {our_command('restore', entry_id, '--as', names.generate(old.name[:50]))}"
        enter.require_free(repo, record, branch_may_exist=stayed, hint=hint)
        enter.hide_root(repo)
        with repo.reporter.progress(f"restoring {name}"):
            manifest.rebuild(repo, entry)
        with repo.lock_registry():
            record = records.save(
                repo, record._replace(intent="restoring", port=ports.allocate(repo, old.port))
            )
        return move_out.finish(repo, record)


def _finish(repo: Repo, record: Record, strict: bool) -> Record:
    if registry.link_state(repo, record) == "missing":
        rebuild(repo, record)
    checkout.settle_later(repo, record)
    if registry.link_state(repo, record) == "sound":
        return _set_up(repo, record, strict)
    repo.reporter.tell(
        "warning",
        f"'{record.name}' is back, and still not linked to git; see {our_command('doctor')}",
    )
    return record


def _set_up(repo: Repo, record: Record, strict: bool) -> Record:
    """A failure never sends work back to the trash. With `strict` it is an error, though."""
    if not repo.config.setup:
        return record._replace(owes_setup=False)
    if exposed := setup_output.beyond_the_shield(repo, record):
        repo.reporter.tell(
            "warning", f"agentwt.setup was not run: it could overwrite the work in {some(exposed)}"
        )
        for command in repo.config.setup:
            repo.reporter.tell(
                "hint",
                f"if it is safe: {our_command('exec', record.name, '--', 'sh', '-c', command)}",
            )
        return records.save(repo, record._replace(owes_setup=False))
    record = records.save(repo, record._replace(owes_setup=True))
    if not (failure := setup.run_beside_work(repo, record)):
        return records.save(repo, record._replace(owes_setup=False))
    if strict:
        raise AgentwtError("setup-failed", failure, f"the worktree stays, at {record.folder(repo)}")
    repo.reporter.tell("warning", failure)
    return record
