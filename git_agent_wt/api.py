"""The Python API, for orchestrators: the same actions as the command, with the same guard."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal, overload

from git_agent_wt.actions import (
    ask,
    compare,
    follow,
    leave,
    merge,
    rewind,
    run,
    sync,
    timeline,
    trash,
    undo,
    visit,
)
from git_agent_wt.actions.ask import PlannedTask as PlannedTask
from git_agent_wt.actions.compare import Attempt as Attempt
from git_agent_wt.actions.list import LandedTask as LandedTask
from git_agent_wt.actions.list import Waiting as Waiting
from git_agent_wt.actions.list import list_landed, list_waiting, list_worktrees
from git_agent_wt.actions.rewind import RewindResult as RewindResult
from git_agent_wt.actions.timeline import Snapshot as Snapshot
from git_agent_wt.actions.timeline import SnapshotResult as SnapshotResult
from git_agent_wt.actions.undo import Operation as Operation
from git_agent_wt.actions.undo import UndoResult as UndoResult
from git_agent_wt.errors import AgentwtError as AgentwtError
from git_agent_wt.errors import ConflictError as ConflictError
from git_agent_wt.errors import explain
from git_agent_wt.guard.findings import Finding as Finding
from git_agent_wt.guard.findings import RefusedError as RefusedError
from git_agent_wt.landing.cross import CrossResult as CrossResult
from git_agent_wt.landing.cross import cross_test
from git_agent_wt.landing.land import land
from git_agent_wt.landing.outcomes import LandResult as LandResult
from git_agent_wt.landing.publish import MergeResult as MergeResult
from git_agent_wt.landing.syncing import Synced as Synced
from git_agent_wt.runs.job import Order
from git_agent_wt.runs.lifecycle import Console, running
from git_agent_wt.runs.verdict import RunResult as RunResult
from git_agent_wt.state import git_hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.status import describe
from git_agent_wt.status.report import Activity as Activity
from git_agent_wt.status.report import Agent as Agent
from git_agent_wt.status.report import Changes as Changes
from git_agent_wt.status.report import Landing as Landing
from git_agent_wt.status.report import Paused as Paused
from git_agent_wt.status.report import PullRequest as PullRequest
from git_agent_wt.status.report import TestLines as TestLines
from git_agent_wt.status.report import Worktree as Worktree
from git_agent_wt.system.reporter import Level, Reporter
from git_agent_wt.verbs.cleaning import ExitRequest, RestoreRequest
from git_agent_wt.verbs.history import RewindRequest, SnapshotRequest, TimelineRequest, UndoRequest
from git_agent_wt.verbs.landing import LandRequest, MergeRequest, SyncRequest
from git_agent_wt.verbs.running import (
    AskRequest,
    CompareRequest,
    RunRequest,
    StopRequest,
    WaitRequest,
)
from git_agent_wt.verbs.working import EnterRequest
from git_agent_wt.wording import Hint
from git_agent_wt.worktrees import select, session
from git_agent_wt.worktrees.exits import ExitResult as ExitResult

OnFailure = Literal["clean", "keep"]
_List = list  # `Repository.list` hides the built-in there
_LOG = logging.getLogger("git_agent_wt")


class _LoggingReporter(Reporter):
    """Logs each warning that the command line would print."""

    def tell(self, level: Level, text: str | Hint) -> None:
        super().tell(level, text)
        if level == "warning":
            _LOG.warning("%s", str(text))


class Workspace:
    """What `Repository.worktree` gives. `result` is set when the block is left."""

    def __init__(self, worktree: Worktree, env: dict[str, str]) -> None:
        self.name = worktree.name
        self.path = worktree.path
        self.branch = worktree.branch
        self.env = env
        """The whole environment for a command there, as `run` would set it."""
        self.result: RunResult | None = None


class Repository:
    """A git repository, as seen from a folder in it. One object may be shared between threads.

    Warnings go to the logger `git_agent_wt`.
    """

    def __init__(self, path: str | os.PathLike[str] = ".", *, owner: str | None = None) -> None:
        self.path = Path(path).absolute()
        self.owner = owner
        self._runs_of_open_blocks: dict[str, str | None] = {}
        with self._opened():
            pass

    @classmethod
    def open(cls, path: str | os.PathLike[str] = ".", *, owner: str | None = None) -> Repository:
        """The repository around that folder. Raises if there is none."""
        return cls(path, owner=owner)

    def enter(
        self,
        name: str | None = None,
        *,
        base: str | None = None,
        branch: str | None = None,
        carry: bool = False,
        sparse: Sequence[str] = (),
        resume: bool = False,
        on: str | None = None,
    ) -> Worktree:
        """Makes a worktree, or with `resume` reuses the one of that name."""
        request = EnterRequest(
            name=name,
            base=base,
            branch=branch,
            carry=carry,
            sparse=_each(sparse),
            resume=resume,
            owner=self.owner,
            on=on,
        )
        with self._opened() as repo:
            return visit.enter(repo, request)

    def exit(
        self,
        name: str,
        *,
        remove: bool = False,
        force: int = 0,
        allow: Iterable[str] = (),
        keep_branch: bool = False,
    ) -> ExitResult:
        """Keeps the worktree, or removes it. `force` is 1 for `-f` and 2 for `-ff`.

        Raises RefusedError if the guard finds something that is not overridden.
        """
        name = os.fspath(name)
        request = ExitRequest(
            names=[name],
            remove=remove,
            force=force,
            allow=_each(allow),
            keep_branch=keep_branch,
            owner=self.owner,
        )
        with self._opened() as repo:
            results = leave.leave(repo, request, self._own_run(repo, name))
            leave.raise_if_refused(repo, request, results)
            return results[0]

    def run(
        self,
        command: Sequence[str | os.PathLike[str]] = (),
        *,
        prompt: str | None = None,
        agent: str | None = None,
        access: Literal["edit", "full"] | None = None,
        name: str | None = None,
        on: str | None = None,
        base: str | None = None,
        carry: bool = False,
        resume: bool = False,
        group: str | None = None,
        test: str | None = None,
        timeout: float | None = None,
        on_failure: OnFailure | None = None,
        keep: bool = False,
        confine: bool = False,
        after: Sequence[str] = (),
        stdin: IO[Any] | int | None = None,
        stdout: IO[Any] | int | None = None,
        stderr: IO[Any] | int | None = None,
    ) -> RunResult:
        """Blocks until the verdict. A command that fails is a result, not an exception.

        With a `prompt` in place of the command it asks an agent, whose answer is in the result.
        """
        if isinstance(command, str | os.PathLike):
            message = "the command is a list of arguments, since no shell is used"
            raise AgentwtError("usage", message)
        request = RunRequest(
            command=[os.fspath(word) for word in command],
            name=name,
            on=on,
            base=base,
            carry=carry,
            resume=resume,
            group=group,
            test=test,
            timeout=timeout,
            on_failure=on_failure,
            keep=keep,
            confine=confine,
            after=_each(after),
            owner=self.owner,
        )
        console = Console(_descriptor(stdin), _descriptor(stdout), _descriptor(stderr))
        with self._opened() as repo:
            order = ask.command_or_prompt(repo, request, prompt, agent, access)
            return run.run(repo, order, console)

    @overload
    def start(
        self, tasks: Sequence[str] | Mapping[str, str], *, dry_run: Literal[True], **options: Any
    ) -> _List[PlannedTask]: ...

    @overload
    def start(
        self,
        tasks: Sequence[str] | Mapping[str, str],
        *,
        agent: str | None = None,
        access: Literal["edit", "full"] | None = None,
        jobs: int | None = None,
        after: Sequence[str] = (),
        queue: bool = False,
        fix: bool = False,
        land: bool = False,
        base: str | None = None,
        group: str | None = None,
        test: str | None = None,
        timeout: float | None = None,
        dry_run: Literal[False] = False,
    ) -> _List[Worktree]: ...

    def start(  # type: ignore[misc]  # it takes only the options that it names
        self,
        tasks: Sequence[str] | Mapping[str, str],
        *,
        agent: str | None = None,
        access: Literal["edit", "full"] | None = None,
        jobs: int | None = None,
        after: Sequence[str] = (),
        queue: bool = False,
        fix: bool = False,
        land: bool = False,
        base: str | None = None,
        group: str | None = None,
        test: str | None = None,
        timeout: float | None = None,
        dry_run: bool = False,
    ) -> _List[Worktree] | _List[PlannedTask]:
        """Gives each prompt to an agent, and returns at once. The runs outlive this process.

        In a mapping the keys are the names, and one that exists gets a follow-up. With `dry_run`
        nothing starts, and it returns each task's name and prompt.
        """
        request = AskRequest(
            prompts=tasks if isinstance(tasks, Mapping) else _each(tasks),
            agents=[agent] if agent else [],
            access=access,
            jobs=jobs,
            after=_each(after),
            queue=queue,
            fix=fix,
            land=land,
            base=base,
            group=group,
            test=test,
            timeout=timeout,
            dry_run=dry_run,
            detach=True,
            owner=self.owner,
        )
        with self._opened() as repo:
            plan = ask.plan_tasks(repo, request)
            if dry_run:
                return plan.tasks
            return [
                describe.from_record(each, "running") for each in ask.start(repo, plan, request)
            ]

    def resume(
        self, name: str | None = None, *, group: str | None = None, agent: str | None = None
    ) -> _List[Worktree]:
        """`ask --resume --detach`: goes on with the tasks that are paused, and returns them at once."""
        request = AskRequest(
            resume=True, detach=True, name=name, group=group, agents=[agent] if agent else []
        )
        with self._opened() as repo:
            started = ask.start(repo, ask.plan_tasks(repo, request), request)
            return [describe.from_record(each, "running") for each in started]

    def wait(
        self, *names: str, group: str | None = None, any: bool = False, timeout: float | None = None
    ) -> _List[RunResult]:
        """Blocks until the runs have ended, or with `any` one has. The others read `running`."""
        request = WaitRequest(names=names, group=group, first=any, timeout=timeout)
        with self._opened() as repo:
            return follow.wait(repo, request)

    def stop(self, *names: str, group: str | None = None, all: bool = False) -> _List[RunResult]:
        """Ends the runs, or cancels them if they are queued. Their changes are preserved."""
        with self._opened() as repo:
            return follow.stop(repo, StopRequest(names=names, group=group, everything=all))

    def sync(
        self,
        name: str,
        *,
        source: str | None = None,
        rebase: bool = False,
        message: str | None = None,
        fetch: bool = False,
    ) -> Synced:
        """Brings the target, or `source`, into a worktree. Conflicts are left there, and are a result."""
        request = SyncRequest(
            name=name, fetch=fetch, source=source, rebase=rebase, message=message, owner=self.owner
        )
        with self._opened() as repo:
            return sync.sync(repo, request)

    def list(self, *, fetch: bool = False) -> _List[Worktree]:
        """All worktrees, oldest first. `fetch` asks the remote and its forge first."""
        with self._opened() as repo:
            return list_worktrees(repo, fetch)

    def waiting(self) -> _List[Waiting]:
        """The agents that have changed nothing and wait for an answer, oldest first."""
        with self._opened() as repo:
            return list_waiting(repo)

    def landed(self) -> _List[LandedTask]:
        """The tasks that have landed by themselves in the past three days, oldest first."""
        with self._opened() as repo:
            return list_landed(repo)

    def compare(
        self, *names: str, group: str | None = None, test: str | None = None
    ) -> _List[Attempt]:
        """Measures attempts. With no names or group: the latest group, else all worktrees."""
        with self._opened() as repo:
            chosen = compare.choose(repo, CompareRequest(names=names, group=group))
            attempts = compare.compare(repo, chosen, test)
            compare.require_measured(attempts)
            return attempts

    def cross_test(
        self, *names: str, group: str | None = None, test: str | None = None
    ) -> CrossResult:
        """`compare --cross`: runs the attempts' tests on one another, and recommends one or none."""
        with self._opened() as repo:
            chosen = compare.choose(repo, CompareRequest(names=names, group=group))
            return cross_test(repo, chosen, test)

    def merge(
        self,
        name: str,
        *,
        into: str | None = None,
        squash: bool = False,
        message: str | None = None,
        test: str | None = None,
        keep: bool = False,
        discard_others: bool = False,
        dry_run: bool = False,
        rebase: bool | None = None,
        accept: bool = False,
    ) -> MergeResult:
        """Lands a worktree's changes. Raises ConflictError, with the paths, if it cannot."""
        name = os.fspath(name)
        request = MergeRequest(
            names=[name],
            into=into,
            squash=squash,
            message=message,
            test=test,
            accept=accept,
            keep=keep,
            discard_others=discard_others,
            dry_run=dry_run,
            rebase=bool(rebase),
            no_rebase=rebase is False,
            owner=self.owner,
        )
        with self._opened() as repo:
            return merge.merge(repo, request, self._own_run(repo, name))

    def land(
        self,
        *names: str,
        all: bool = False,
        group: str | None = None,
        test: str | None = None,
        no_test: bool = False,
        timeout: float | None = None,
        each: bool = False,
        accept: bool = False,
        accept_tests: bool = False,
        into: str | None = None,
        squash: bool = False,
        message: str | None = None,
        keep: bool = False,
        discard_others: bool = False,
        dry_run: bool = False,
        rebase: bool | None = None,
        fix: bool = False,
    ) -> LandResult:
        """Tests worktrees together, and lands all that pass, as one operation.

        One that stays, or a target that fails, is a result and not an exception.
        """
        request = LandRequest(
            names=[os.fspath(name) for name in names],
            everything=all,
            group=group,
            test=test,
            no_test=no_test,
            timeout=timeout,
            each=each,
            accept=accept,
            accept_tests=accept_tests,
            fix=fix,
            into=into,
            squash=squash,
            message=message,
            keep=keep,
            discard_others=discard_others,
            dry_run=dry_run,
            rebase=bool(rebase),
            no_rebase=rebase is False,
            owner=self.owner,
        )
        with self._opened() as repo:
            own_runs = filter(None, (self._own_run(repo, name) for name in request.names))
            return land(repo, request, next(own_runs, None))

    def undo(
        self, name_or_id: str | None = None, *, dry_run: bool = False, revert: bool = False
    ) -> UndoResult:
        """Undoes that operation, that worktree's latest, or this owner's latest.

        Raises ConflictError, with nothing changed, if what it wrote has changed since.
        `revert` takes just that worktree's landing back, with a new commit.
        """
        request = UndoRequest(name=name_or_id, dry_run=dry_run, revert=revert, owner=self.owner)
        with self._opened() as repo:
            return undo.undo(repo, request)

    def timeline(self, name: str) -> _List[Snapshot]:
        """A worktree's snapshots, oldest first. It may be in the trash."""
        with self._opened() as repo:
            return timeline.timeline(repo, TimelineRequest(name=name)).snapshots

    def snapshot(self, name: str, *, label: str | None = None) -> SnapshotResult:
        """Adds the worktree as it is now to its timeline."""
        with self._opened() as repo:
            return timeline.snapshot(repo, SnapshotRequest(name=name, label=label))

    def rewind(
        self,
        name: str,
        when: int | str | None = None,
        *,
        paths: Sequence[str] = (),
        dry_run: bool = False,
    ) -> RewindResult:
        """Puts the worktree, or these paths in it, back as at a snapshot's number or an age."""
        moment = name if when is None else f"{name}:{when}"
        request = RewindRequest(name=moment, paths=_each(paths), dry_run=dry_run, owner=self.owner)
        with self._opened() as repo:
            live = select.named(repo, name.partition(":")[0])
            return rewind.rewind(repo, request, self._own_run(repo, live.name) if live else None)

    def operations(self) -> _List[Operation]:
        """The journal, newest first."""
        with self._opened() as repo:
            return undo.operations(repo)

    def restore(self, name_or_id: str, *, as_name: str | None = None) -> Worktree:
        """Brings a worktree back from the trash."""
        request = RestoreRequest(name=name_or_id, new_name=as_name, owner=self.owner)
        with self._opened() as repo:
            return trash.restore(repo, request)

    @contextmanager
    def worktree(
        self,
        name: str | None = None,
        *,
        base: str | None = None,
        carry: bool = False,
        resume: bool = False,
        group: str | None = None,
        on_failure: OnFailure | None = None,
        keep: bool = False,
    ) -> Iterator[Workspace]:
        """A worktree for the block, which gets `run`'s verdict.

        An exception counts as a failed command, and KeyboardInterrupt or a cancellation as an
        interrupted one.
        """
        request = RunRequest(
            base=base,
            carry=carry,
            resume=resume,
            group=group,
            on_failure=on_failure,
            keep=keep,
            owner=self.owner,
        )
        with self._opened() as repo:
            job = run.prepare(repo, Order(None, name, request))
        worktree = job.worktree
        described = describe.from_record(worktree, "running")
        workspace = Workspace(described, git_hooks.environment(worktree))
        self._runs_of_open_blocks[worktree.id] = worktree.run.id

        def note(result: RunResult) -> None:
            workspace.result = result

        try:
            with running(job, Console(on_verdict=note)):
                yield workspace
        finally:
            del self._runs_of_open_blocks[worktree.id]

    def _own_run(self, repo: Repo, name: str) -> str | None:
        """Inside a `worktree` block, the caller is that worktree's own run."""
        if not self._runs_of_open_blocks:
            return None
        return self._runs_of_open_blocks.get(select.one(repo, name).id)

    @contextmanager
    def _opened(self) -> Iterator[Repo]:
        """Opens it anew for each call, which so sees the present HEAD and settings."""
        try:
            with session.opened(self.path, _LoggingReporter()) as repo:
                yield repo
        except OSError as error:
            raise explain(error) from error


def _each(given: Iterable[str]) -> list[str]:
    """One string is one item, not its characters."""
    return [given] if isinstance(given, str) else list(given)


def _descriptor(file: IO[Any] | int | None) -> int | None:
    return file if file is None or isinstance(file, int) else file.fileno()
