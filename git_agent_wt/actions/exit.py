"""`exit`, and the one way that a worktree is removed: guard, hook, teardown, trash."""

from __future__ import annotations

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from git_agent_wt.actions import refusal, session
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.guard import caches, contents, findings, inspection, leases
from git_agent_wt.guard.findings import Finding
from git_agent_wt.guard.inspection import Caller, Inspection
from git_agent_wt.repo import files, git_hooks, provided, records, registry, staging
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.trash import move_in, store
from git_agent_wt.trash.store import Reason
from git_agent_wt.wording import our_command, some
from git_agent_wt.workspace import setup


class Policy(NamedTuple):
    allow: frozenset[str] = frozenset()
    caller: Caller = Caller()
    dry_run: bool = False


REGARDLESS = Policy(findings.OVERRIDABLE)


@dataclass(frozen=True)
class ExitResult:
    name: str
    outcome: Literal["kept", "removed", "refused"]
    path: Path
    branch: str
    trash_id: str | None = None
    findings: tuple[Finding, ...] = ()
    """What refused the removal, or what was overridden."""
    ignored: tuple[str, ...] = ()
    """Ignored files that went to the trash with it, other than caches and unchanged copies."""
    untouched: bool = False
    """Nothing was made there, so its trash entry is about to disappear."""


def select(
    repo: Repo, given: Sequence[str], everything: bool, group: str | None, idle: float | None
) -> list[Record]:
    if bool(given) + everything + (group is not None) > 1:
        raise AgentwtError("usage", "give names, --all or --group, but only one of them")
    if given or not (everything or group is not None or idle is not None):
        chosen = [session.find(repo, name) for name in given] or [session.find(repo, None)]
    else:
        errors: dict[str, AgentwtError] = {}
        chosen = [
            each
            for each in records.load_all(repo, errors)
            if not each.intent and group in (None, each.group)
        ]
        for name, error in errors.items():
            repo.reporter.tell("warning", f"worktree '{name}' is left alone: {error.message}")
        if group is not None and not chosen:
            raise session.no_group(repo, group)
    return [
        each
        for each in {each.id: each for each in chosen}.values()
        if idle is None or is_idle(repo, each, idle)
    ]


def is_idle(repo: Repo, record: Record, seconds: float) -> bool:
    """No command, commit or file change for that long. The walk comes last."""
    cutoff, admin = time.time() - seconds, record.admin(repo)
    places = (admin / "logs", admin / "reftable", record.folder(repo))
    return record.used <= cutoff and all(
        contents.last_change(each) <= cutoff for each in places if files.is_folder(each)
    )


def exit_one(repo: Repo, record: Record, removing: bool, policy: Policy) -> ExitResult:
    """Raises RefusedError."""
    results = exit_each(repo, [record], removing, policy)
    if error := refusal.error_for(repo, results, removing, policy):
        raise error
    return results[0]


def exit_each(
    repo: Repo, chosen: Sequence[Record], removing: bool, policy: Policy
) -> list[ExitResult]:
    """With several worktrees, trouble with one stops no other."""
    results = []
    for record in chosen:
        try:
            results.append(
                _remove_on_request(repo, record, policy)
                if removing
                else _keep(repo, record, policy)
            )
        except (AgentwtError, OSError) as error:
            problem = explain(error)
            if len(chosen) == 1:
                raise
            if problem.code != "not-found":
                results.append(
                    _result(repo, record, "refused", [Finding("unknown", problem.message)])
                )
    return results


def _keep(repo: Repo, found: Record, policy: Policy) -> ExitResult:
    with session.holding(repo, found) as record:
        claims = inspection.claims(repo, record, policy.caller)
        if blocking := [
            each for each in claims if each.kind == "owned" and each.kind not in policy.allow
        ]:
            return _result(repo, record, "refused", blocking)
        if not policy.dry_run:
            # A run goes on, and will be kept when it ends.
            is_running = leases.is_running(repo, record)
            record = record._replace(keep=True) if is_running else record._replace(state="kept")
            records.save(repo, record._replace(owner=None, used=time.time()))
            if registry.link_state(repo, record) != "missing":
                staging.checkpoint(repo, record)
        return _result(repo, record, "kept")


def _remove_on_request(repo: Repo, found: Record, policy: Policy) -> ExitResult:
    with session.locked(repo, found.name) as record:
        if not record and found.name in repo.finished_removals:
            return finished(repo, repo.finished_removals[found.name])
        if not record or record.id != found.id:
            raise session.not_found(repo, found.name)
        seen = inspection.inspect(repo, record, policy.caller)
        if "running" not in seen.kinds or seen.kinds - policy.allow or policy.dry_run:
            return remove(repo, record, policy, "forced" if seen.findings else "removed", seen)
    from git_agent_wt.actions import detached

    # Outside the lock, which the run needs for its verdict.
    detached.stop_all(repo, [record], must_end=False)
    with session.locked(repo, found.name) as record:
        if record and record.id == found.id:
            return remove(repo, record, policy, "forced")
    return _result(repo, found, "removed", seen.findings)


def finished(repo: Repo, record: Record) -> ExitResult:
    """For an interrupted removal that recovery has completed."""
    return ExitResult(record.name, "removed", record.folder(repo), record.branch, record.trash_id)


def remove(
    repo: Repo, record: Record, policy: Policy, reason: Reason, seen: Inspection | None = None
) -> ExitResult:
    """The caller holds the worktree's lock, and `seen` is from under it."""
    seen = seen or inspection.inspect(repo, record, policy.caller)
    blocking = [finding for finding in seen.findings if finding.kind not in policy.allow]
    if not blocking and not policy.dry_run:
        blocking = _vetoes(repo, record, skip="vetoed" in policy.allow)
    if blocking or policy.dry_run:
        return _result(
            repo, record, "refused" if blocking else "removed", blocking or seen.findings
        )
    ignored = _worth_naming(repo, record, seen.ignored)
    entry = move_in.to_trash(repo, record, seen, reason, ignored, policy.caller.keeps_branch)
    repo.chores.add("shrink")
    for child in () if entry.keeps_branch else records.load_all(repo):
        if child.target == record.branch:  # it was made from inside this one
            session.update(repo, child, target=record.target)
    folder, untouched = (
        record.folder(repo),
        not _held_the_only_copy(repo, record, seen) and store.is_empty(entry),
    )
    return ExitResult(
        record.name,
        "removed",
        folder,
        record.branch,
        entry.id,
        tuple(seen.findings),
        ignored,
        untouched,
    )


def _held_the_only_copy(repo: Repo, record: Record, seen: Inspection) -> bool:
    """What was carried is not the worktree's work, so it refuses nothing. Its user may think it moved, though."""
    for checkout in (seen.checkouts or ()) if record.carried else ():
        with suppress(AgentwtError, OSError):
            if checkout.branch == record.target and (
                gone := staging.dropped_since_carried(repo, record, checkout.path)
            ):
                restore = our_command("restore", record.name)
                repo.reporter.tell(
                    "warning",
                    f"what was carried of {some(gone)} is now only in the trash: {restore}",
                )
                return True
    return False


def _vetoes(repo: Repo, record: Record, skip: bool) -> list[Finding]:
    folder = record.folder(repo)
    git = (Git.at(repo.main) if repo.main else repo.git).with_env(
        AGENTWT_CHECKED=str(folder), PWD=str(repo.home)
    )
    if not skip and (result := git_hooks.run(repo, record, git, "pre-remove", folder)):
        said = result.stderr.strip()
        if result.status:
            return [
                Finding(
                    "vetoed",
                    f"the pre-remove hook said no: {said or f'exit status {result.status}'}",
                )
            ]
        repo.reporter.tell("output", said)
    commands = repo.config.teardown if files.is_folder(folder) else ()
    if failure := setup.run_each(repo, record, "agentwt.teardown", commands):
        if not skip:
            return [Finding("vetoed", failure)]
        repo.reporter.tell("warning", failure)
    return []


def _worth_naming(repo: Repo, record: Record, ignored: Sequence[str]) -> tuple[str, ...]:
    folder = record.folder(repo)
    ignored = [
        path for path in ignored if os.path.lexists(folder / path)
    ]  # teardown may have deleted some
    if not (paths := caches.outside_caches(folder, ignored, repo.config.disposable)):
        return ()
    known = provided.load(record.admin(repo))
    return tuple(
        path
        for path in paths
        if not all(known.is_unchanged(folder, each) for each in files.leaves(folder, path))
    )


def _result(
    repo: Repo,
    record: Record,
    outcome: Literal["kept", "removed", "refused"],
    found: Sequence[Finding] = (),
) -> ExitResult:
    return ExitResult(
        record.name, outcome, record.folder(repo), record.branch, findings=tuple(found)
    )
