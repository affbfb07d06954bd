"""`list` and `status`: what state each worktree is in. They take no lock, and write nothing."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import history, placed, records, registry, trees
from git_agent_wt.repo.layout import Repo
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.status import Reading, Status
from git_agent_wt.safety import leases

State = Literal["active", "running", "kept", "preserved", "crashed", "missing", "removed"]


@dataclass(frozen=True)
class Changes:
    commits: int | None
    files: int | None


@dataclass(frozen=True)
class Worktree:
    """A fact that could not be determined is None."""

    name: str
    path: Path
    branch: str
    base: str
    target: str | None
    state: State
    owner: str | None
    group: str | None
    port: int | None
    created: datetime
    command: tuple[str, ...] | None
    exit_code: int | None
    changes: Changes
    behind: int | None
    landed: bool | None


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def state_of(repo: Repo, record: Record) -> State:
    if record.state == "running" and not leases.has_crashed(repo, record):
        return "running"
    if not record.intent and registry.link_state(repo, record) == "missing":
        return "missing"
    return "crashed" if record.state == "running" else record.state


def view(
    repo: Repo, record: Record, state: State, changes: Changes, behind: int | None = None, landed: bool | None = None
) -> Worktree:
    return Worktree(
        name=record.name,
        path=record.folder(repo),
        branch=record.branch,
        base=record.base,
        target=record.target,
        state=state,
        owner=leases.owner_of(repo, record),
        group=record.group,
        port=record.port,
        created=moment(record.created),
        command=tuple(record.command) if record.command else None,
        exit_code=record.exit_code,
        changes=changes,
        behind=behind,
        landed=landed,
    )


def removed(repo: Repo, record: Record) -> Worktree:
    return view(repo, record, "removed", Changes(*record.changes or (None, None)))


def fresh(repo: Repo, record: Record) -> Worktree:
    """A worktree that was made a moment ago needs no looking at."""
    if record.target and record.base != repo.head and not record.carried:
        return describe(repo, record)
    return view(repo, record, record.state, Changes(0, 0), 0 if record.target else None, False)


def describe(repo: Repo, record: Record, status: Status | None = None) -> Worktree:
    return Describer(repo, [record]).describe(record, status, thorough=True)


def list_worktrees(repo: Repo) -> list[Worktree]:
    from concurrent.futures import ThreadPoolExecutor

    errors: dict[str, AgentwtError] = {}
    found = [record for record in records.load_all(repo, errors) if not record.intent]
    for name, error in errors.items():
        repo.reporter.tell("warning", f"worktree '{name}' is left out: {error.message}")
    with ThreadPoolExecutor(4) as threads:
        return list(threads.map(Describer(repo, found).describe, found))


class Describer:
    """Looks up once what several worktrees share."""

    def __init__(self, repo: Repo, among: list[Record]) -> None:
        self._repo = repo
        refs = {record.target_ref for record in among if record.target_ref}
        self._tips = repo.git.ids(*refs) if refs else {}
        self._homes: dict[str | None, list[str]] = {}

    def describe(self, record: Record, status: Status | None = None, thorough: bool = False) -> Worktree:
        repo, git = self._repo, self._repo.git
        target = self._tips.get(record.target_ref or "")
        commits = files = behind = landed = None
        with suppress(AgentwtError, OSError):
            status = status or self._status(record, thorough)
            if head := status.head if status else git.ids(record.ref).get(record.ref):
                span = history.span(git, record, head, target)
                commits = len(span.commits)
                if target:
                    is_level = target in (head, span.start) and (head == span.start or commits)
                    behind = 0 if is_level else int(git("rev-list", "--count", target, f"^{head}").text)
                if status and not status.unreadable:
                    committed = trees.differences(git, span.start, head) if head != span.start else []
                    files = len({*status.paths, *(each.path for each in committed)})
                    landed = not status.paths and head != record.base and self._has_landed(record, head, span, behind)
        return view(repo, record, state_of(repo, record), Changes(commits, files), behind, landed)

    def _status(self, record: Record, thorough: bool) -> Status | None:
        folder, admin = record.folder(self._repo), record.admin(self._repo)
        if registry.link_state(self._repo, record) in ("sound", "moved"):
            with suppress(AgentwtError):
                return placed.without_placed(Reading(folder, admin, thorough).wait(), folder, admin)
        return None

    def _has_landed(self, record: Record, head: str, span: history.Span, behind: int | None) -> bool:
        from git_agent_wt.safety import landed

        if not span.commits:
            return head == span.start
        if record.target not in self._homes:
            self._homes[record.target] = landed.targets(self._repo, record)
        # A target that has nothing which the worktree lacks cannot have its work under other ids.
        level = self._tips.get(record.target_ref or "") if behind == 0 else None
        return landed.has_landed(self._repo.git, record, head, set(self._homes[record.target]) - {level or ""})
