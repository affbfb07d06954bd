"""`gc`: removes what is finished with, by rules that never need a force."""

from __future__ import annotations

import time
from contextlib import suppress

from git_agent_wt.actions import exit, recovery, status, trash
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.repo import files, records
from git_agent_wt.repo.config import DAY
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash.store import Reason


def gc(repo: Repo, dry_run: bool = False, wait: bool = True) -> list[exit.ExitResult]:
    if not repo.state.is_dir():
        return []
    if not dry_run:
        repo.require_writable()
        recovery.relink_all(repo)
    policy = exit.Policy(caller=Caller(may_stand_in_it=False), dry_run=dry_run)
    found, idle = records.load_all(repo), repo.config.idle_days * DAY
    describer = status.Describer(repo, found)
    results = []
    for record in found:
        try:
            if (reason := _due(repo, record, describer, idle)) and (
                lock := records.try_lock(repo, record.name)
            ):
                with lock:
                    if records.load(repo, record.name) == record:
                        results.append(exit.remove(repo, record, policy, reason))
        except (AgentwtError, OSError) as error:
            repo.reporter.tell(
                "warning", f"worktree '{record.name}' was left alone: {explain(error)}"
            )
    if not dry_run:
        trash.tidy(repo, expire=True, wait=wait)
        repo.chores.discard("shrink")
        _sweep(repo)
    return results


def _due(repo: Repo, record: Record, describer: status.Describer, idle: float) -> Reason | None:
    state = status.state_of(repo, record)
    if record.intent or record.state == "kept" or record.keep or state == "running":
        return None
    if state in ("preserved", "crashed"):
        worktree = describer.describe(record)
        if state == "preserved" and worktree.landed:
            return "landed"
        if state == "crashed" and worktree.changes == status.Changes(0, 0):
            return "unchanged"
    return "idle" if exit.is_idle(repo, record, idle) else None


def _sweep(repo: Repo) -> None:
    """Lock files and half-written files that killed commands left."""
    for name in files.names_in(repo.state / "locks"):
        if lock := repo.try_lock(name):
            lock.release()
    for folder in (repo.state, repo.state / "records"):
        for path in folder.glob(".*.tmp"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > 3600:
                    path.unlink()
