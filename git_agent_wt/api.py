"""The Python API, for orchestrators: the same actions as the command, with the same guard."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, Literal

from git_agent_wt.actions import (
    background,
    compare,
    enter,
    exit,
    merge,
    restore,
    run,
    session,
    status,
)
from git_agent_wt.actions.compare import Attempt as Attempt
from git_agent_wt.actions.exit import ExitResult as ExitResult
from git_agent_wt.actions.merge import MergeResult as MergeResult
from git_agent_wt.actions.status import Changes as Changes
from git_agent_wt.actions.status import Worktree as Worktree
from git_agent_wt.actions.verdict import RunResult as RunResult
from git_agent_wt.errors import AgentwtError as AgentwtError
from git_agent_wt.errors import ConflictError as ConflictError
from git_agent_wt.errors import explain
from git_agent_wt.guard import findings
from git_agent_wt.guard.findings import Finding as Finding
from git_agent_wt.guard.findings import RefusedError as RefusedError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.repo import git_hooks
from git_agent_wt.repo.records import Ending, Record
from git_agent_wt.repo.reporter import Reporter
from git_agent_wt.repo.repository import Repo

OnFailure = Literal["clean", "keep"]
_List = list  # `Repository.list` hides the built-in there


def _each(given: Iterable[str]) -> list[str]:
    """One string is one item, not its characters."""
    return [given] if isinstance(given, str) else list(given)


def _descriptor(file: IO[Any] | int | None) -> int | None:
    return file if file is None or isinstance(file, int) else file.fileno()


class Workspace:
    """What `Repository.worktree` gives. `result` is set when the block is left."""

    def __init__(self, worktree: Worktree, env: dict[str, str]) -> None:
        self.name, self.path, self.branch = worktree.name, worktree.path, worktree.branch
        self.env = env
        """The whole environment for a command there, as `run` would set it."""
        self.result: RunResult | None = None


class Repository:
    """A git repository, as seen from a folder in it. One object may be shared between threads."""

    def __init__(self, path: str | os.PathLike[str] = ".", *, owner: str | None = None) -> None:
        self.path, self.owner = Path(path).absolute(), owner
        self._open_blocks: dict[str, str | None] = {}
        with self._opened():
            pass

    @classmethod
    def open(cls, path: str | os.PathLike[str] = ".", *, owner: str | None = None) -> Repository:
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
    ) -> Worktree:
        with self._opened() as repo:
            return enter.enter(
                repo,
                name,
                enter.Start(
                    base=base,
                    branch=branch,
                    carry=carry,
                    sparse=_each(sparse),
                    resume=resume,
                    owner=self.owner,
                ),
            )

    def exit(
        self,
        name: str,
        *,
        remove: bool = False,
        force: int = 0,
        allow: Iterable[str] = (),
        keep_branch: bool = False,
    ) -> ExitResult:
        """Keeps the worktree, or removes it. `force` is 1 for `-f` and 2 for `-ff`. Raises RefusedError."""
        with self._opened() as repo:
            record = session.find(repo, os.fspath(name))
            policy = exit.Policy(
                findings.overridden(force, _each(allow)), self._caller(record, keep_branch)
            )
            return exit.exit_one(repo, record, remove, policy)

    def run(
        self,
        command: Sequence[str | os.PathLike[str]],
        *,
        name: str | None = None,
        base: str | None = None,
        carry: bool = False,
        resume: bool = False,
        group: str | None = None,
        test: str | None = None,
        timeout: float | None = None,
        on_failure: OnFailure | None = None,
        keep: bool = False,
        confine: bool = False,
        stdin: IO[Any] | int | None = None,
        stdout: IO[Any] | int | None = None,
        stderr: IO[Any] | int | None = None,
    ) -> RunResult:
        """Blocks until the verdict. A command that fails is a result, not an exception."""
        if isinstance(command, str | os.PathLike):
            raise AgentwtError(
                "usage", "the command is a list of arguments, since no shell is used"
            )
        start = enter.Start(base=base, carry=carry, resume=resume, owner=self.owner)
        options = run.RunOptions(test, timeout, on_failure, keep, confine)
        streams = run.Streams(_descriptor(stdin), _descriptor(stdout), _descriptor(stderr))
        with self._opened() as repo:
            job = run.prepare(
                repo, [os.fspath(word) for word in command], name, start, options, group
            )
            with job.lease:
                return run.run(repo, job, streams)

    def list(self) -> _List[Worktree]:
        with self._opened() as repo:
            return status.list_worktrees(repo)

    def compare(
        self, *names: str, group: str | None = None, test: str | None = None
    ) -> _List[Attempt]:
        with self._opened() as repo:
            attempts = compare.compare(repo, compare.select(repo, names, group), test)
            compare.require_measured(attempts)
            return attempts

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
    ) -> MergeResult:
        """Raises ConflictError, with the paths, if it cannot land."""
        options = merge.MergeOptions(into, squash, message, test, keep, discard_others, dry_run)
        with self._opened() as repo:
            record = session.find(repo, os.fspath(name))
            return merge.merge(repo, record, options, self._caller(record))

    def restore(self, name_or_id: str, *, as_name: str | None = None) -> Worktree:
        with self._opened() as repo:
            return restore.restore(repo, name_or_id, as_name, self.owner)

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
        """A worktree for the block, which gets `run`'s verdict. An exception counts as a failed command,
        and KeyboardInterrupt or a cancellation as an interrupted one."""
        start = enter.Start(base=base, carry=carry, resume=resume, owner=self.owner)
        with self._opened() as repo:
            job = run.prepare(
                repo, None, name, start, run.RunOptions(on_failure=on_failure, keep=keep), group
            )
            background.start_chores(repo)
        record, started = job.record, time.time()
        workspace = Workspace(
            status.view(repo, record, "running", Changes(None, None)),
            git_hooks.environment(repo, record),
        )
        self._open_blocks[record.id] = record.run
        ending: tuple[Ending, int] = ("interrupted", 130)
        try:
            yield workspace
            ending = ("succeeded", 0)
        except Exception:
            ending = ("failed", 1)
            raise
        finally:
            del self._open_blocks[record.id]
            ended = record._replace(
                ending=ending[0], exit_code=ending[1], seconds=round(time.time() - started, 3)
            )
            with job.lease:
                workspace.result = run.conclude(repo, job, ended)
            background.start_chores(repo)

    def _caller(self, record: Record, keeps_branch: bool = False) -> Caller:
        return Caller(self.owner, self._open_blocks.get(record.id), keeps_branch=keeps_branch)

    @contextmanager
    def _opened(self) -> Iterator[Repo]:
        """Anew for each call, so that it sees the present HEAD and settings and shares nothing."""
        try:
            with session.opened(self.path, Reporter()) as repo:
                yield repo
        except OSError as error:
            raise explain(error) from error
