"""`list` and `status`: what state each worktree is in. They take no lock, and write nothing."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.repo import own_changes, provided, records, registry, trees
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.uncommitted import Reading, Status, read_each

State = Literal["active", "running", "kept", "preserved", "crashed", "missing", "removed"]
_THREADS = 4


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
    conflicts: tuple[str, ...] = ()
    """The paths that git has as unmerged, as after a `sync`."""


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(int(seconds), UTC)


def state_of(repo: Repo, record: Record) -> State:
    if record.state == "running" and not leases.has_crashed(repo, record):
        return "running"
    if not record.intent and registry.link_state(repo, record) == "missing":
        return "missing"
    return "crashed" if record.state == "running" else record.state


def view(
    repo: Repo,
    record: Record,
    state: State,
    changes: Changes,
    behind: int | None = None,
    landed: bool | None = None,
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
    linked = [record for record in found if registry.link_state(repo, record) == "sound"]
    with ThreadPoolExecutor(_THREADS) as threads:
        shares = threads.map(
            lambda n: _statuses(repo, linked[n::_THREADS]), range(min(_THREADS, len(linked)))
        )
        describer = Describer(repo, found)
        statuses = dict(pair for share in shares for pair in share)

        def described(record: Record) -> Worktree:
            quick = describer.describe(record, statuses.get(record.id))
            return describer.describe(record, thorough=True) if quick.landed else quick

        return list(threads.map(described, found))


def _statuses(repo: Repo, among: list[Record]) -> list[tuple[str, Status]]:
    read = read_each([record.folder(repo) for record in among]) or ()
    return [
        (record.id, provided.without_provided(status, record.folder(repo), record.admin(repo)))
        for record, status in zip(among, read, strict=False)
    ]


def _status(repo: Repo, record: Record, thorough: bool) -> Status | None:
    folder, admin = record.folder(repo), record.admin(repo)
    with suppress(AgentwtError, OSError):
        if registry.link_state(repo, record) in ("sound", "moved"):
            return provided.without_provided(Reading(folder, admin, thorough).wait(), folder, admin)
    return None


class Describer:
    """Asks git once for what can be asked of several worktrees together."""

    def __init__(self, repo: Repo, among: list[Record]) -> None:
        self._repo = repo
        refs = {record.target_ref for record in among if record.target_ref}
        self._tips = repo.git.ids(*refs, *(record.ref for record in among)) if refs else {}
        self._homes: dict[str | None, list[str]] = {}
        self._distances: dict[tuple[str, str], int] = {}
        self._straight: dict[str, tuple[own_changes.Span, set[str]]] = {}
        for ref in refs & self._tips.keys():
            heads = [
                (each, self._tips.get(each.ref, each.base))
                for each in among
                if each.target_ref == ref
            ]
            if heads := [(each, head) for each, head in heads if head != each.base]:
                with suppress(AgentwtError):
                    spans = own_changes.straight_spans(repo.git, heads, self._tips[ref])
                    paths = trees.paths_between(
                        repo.git, [(span.start, span.commits[-1]) for span in spans.values()]
                    )
                    self._straight |= zip(
                        spans, zip(spans.values(), paths, strict=True), strict=True
                    )

    def describe(
        self, record: Record, status: Status | None = None, thorough: bool = False
    ) -> Worktree:
        repo, git = self._repo, self._repo.git
        target = self._tips.get(record.target_ref or "")
        commits = files = behind = landed = None
        with suppress(AgentwtError, OSError):
            status = status or _status(repo, record, thorough)
            if head := status.head if status else git.ids(record.ref).get(record.ref):
                if record.id in self._straight and head == self._tips[record.ref]:
                    (span, committed), fork = self._straight[record.id], record.base
                else:
                    span, fork = own_changes.span(git, record, head, target), head
                    (committed,) = (
                        trees.paths_between(git, [(span.start, head)])
                        if head != span.start
                        else [set()]
                    )
                left = (
                    self._left_on_branch(record, head, target)
                    if status and status.branch != record.branch
                    else 0
                )
                commits, behind = (
                    len(span.commits) + left,
                    self._distance(fork, target) if target else None,
                )
                if status and not status.unreadable:
                    files = len({*status.paths, *committed})
                    is_done = not status.paths and not left and head != record.base
                    landed = is_done and self._has_landed(record, head, span, behind)
        worktree = view(
            repo, record, state_of(repo, record), Changes(commits, files), behind, landed
        )
        return replace(
            worktree,
            conflicts=tuple(each.path for each in status.changes if each.conflicted)
            if status
            else (),
        )

    def _left_on_branch(self, record: Record, head: str, target: str | None) -> int:
        """The commits of its own branch that HEAD has gone away from."""
        others = ("--not", head, record.base, target or head)
        return int(
            self._repo.git(
                "rev-list", "--count", "--ignore-missing", record.ref, *others, "--"
            ).text
        )

    def _distance(self, commit: str, target: str) -> int:
        if commit != target and (commit, target) not in self._distances:
            self._distances[commit, target] = int(
                self._repo.git("rev-list", "--count", target, f"^{commit}").text
            )
        return self._distances.get((commit, target), 0)

    def _has_landed(
        self, record: Record, head: str, span: own_changes.Span, behind: int | None
    ) -> bool:
        from git_agent_wt.guard import landed

        if not span.commits:
            return head == span.start
        if record.target not in self._homes:
            self._homes[record.target] = landed.targets(self._repo, record)
        # A target that has nothing which the worktree lacks cannot have its work under other ids.
        level = self._tips.get(record.target_ref or "") if behind == 0 else None
        return landed.has_landed(
            self._repo.git, record, head, set(self._homes[record.target]) - {level or ""}
        )
