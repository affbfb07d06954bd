"""`run`: a command in a worktree of its own, here or under a detached supervisor."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from git_agent_wt.actions import background, enter, session, status, verdict
from git_agent_wt.actions.origin import Origin
from git_agent_wt.actions.verdict import RunResult
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.repo import names, records, staging
from git_agent_wt.repo.locks import Lock
from git_agent_wt.repo.records import Ending, Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.runs import confine, outside_changes
from git_agent_wt.wording import some
from git_agent_wt.workspace import setup, supervisor
from git_agent_wt.workspace.supervisor import Launch, Relay

_TEST_FAILED = 4
_TOOL_FAILED = 125


class RunOptions(NamedTuple):
    test: str | None = None
    timeout: float | None = None
    on_failure: str | None = None
    keep: bool = False
    confine: bool = False


class Streams(NamedTuple):
    """Descriptors for the command; None leaves it ours."""

    stdin: int | None = None
    stdout: int | None = None
    stderr: int | None = None
    others: Sequence[int] = ()


class Job(NamedTuple):
    """A worktree that is `running`, and the lease that says so."""

    record: Record
    lease: Lock
    options: RunOptions
    reused: bool
    slots: Sequence[str] = ()
    """The locks of which it must hold one before it starts, for `fanout -j`."""
    after: str | None = None
    """The attempt that is ahead of it in that queue."""
    stays_owned: bool = False
    """Its owner had entered it, and gets it back afterwards."""


def prepare(
    repo: Repo,
    command: Sequence[str] | None,
    name: str | None,
    start: enter.Start,
    options: RunOptions,
    group: str | None = None,
    begin: Origin | None = None,
    detached: bool = False,
) -> Job:
    if command is not None and (not command or any("\0" in word for word in command)):
        raise AgentwtError("usage", "a command to run is needed, after --")
    check_test(options.test)
    options = options._replace(on_failure=options.on_failure or repo.config.on_failure)
    if options.on_failure not in ("clean", "keep"):
        raise AgentwtError(
            "usage", f"on_failure is '{options.on_failure}', but must be clean or keep"
        )
    if options.timeout is not None and options.timeout < 0:
        raise AgentwtError("usage", "the timeout cannot be negative")
    if group is not None:
        names.check(group, "group name")
    if options.confine:
        confine.require()
    begin = begin or enter.begin_at(repo, name, start)
    run, lease = leases.new_run(repo)
    fields = {
        "state": "running",
        "run": run,
        "command": command and list(command),
        "keep": options.keep,
    }
    fields |= dict.fromkeys(("started", "seconds", "exit_code", "ending", "changes", "warnings"))
    fields |= {"group": group} if group else {}
    try:
        record, previous = enter.obtain(repo, name, start, fields, begin, set_up=not detached)
    except BaseException:
        lease.release()
        raise
    stays_owned = bool(previous and previous.state == "active" and leases.owner_of(repo, previous))
    return Job(record, lease, options, previous is not None, stays_owned=stays_owned)


def run(
    repo: Repo,
    job: Job,
    streams: Streams,
    relay: Relay | None = None,
    on_end: Callable[[], None] | None = None,
) -> RunResult:
    """Runs the command and its test, and gives the verdict. The caller releases the lease. `on_end` is
    called once they have written their last, perhaps in the middle of a line."""
    background.start_chores(repo)
    started, before = time.time(), None
    ending: Ending = "interrupted"
    exit_code, test = 130, None
    try:
        with _slot(repo, job, relay):
            before, started = outside_changes.look(repo), time.time()
            session.update(repo, job.record, started=started)
            if not _is_called_off(repo, job, relay):
                ending, exit_code, test = _carry_out(repo, job, Launch((), *streams), relay)
    finally:
        seconds = round(time.time() - started, 3)
        if on_end:
            on_end()
        if before:
            outside_changes.warn(repo, job.record, before)
        if ending != "succeeded" and leases.was_stopped(repo, job.record):
            ending = "interrupted"
        record = job.record._replace(ending=ending, exit_code=exit_code, seconds=seconds, test=test)
        result = conclude(repo, job, record)
    return result


def conclude(repo: Repo, job: Job, ended: Record) -> RunResult:
    return verdict.conclude(
        repo, ended, job.reused, job.options.on_failure == "keep", job.stays_owned
    )


def _carry_out(
    repo: Repo, job: Job, launch: Launch, relay: Relay | None
) -> tuple[Ending, int, dict[str, object] | None]:
    record, options = job.record, job.options
    if record.owes_setup:  # a detached run's caller does not wait for it
        if failure := setup.run_beside_work(repo, record, record.run):
            repo.reporter.tell("warning", failure)
            return "setup-failed", _TOOL_FAILED, None
        session.update(repo, record, owes_setup=False)
        if _is_called_off(repo, job, relay):
            return "interrupted", 130, None
    launch = launch._replace(
        command=record.command or (),
        timeout=options.timeout,
        run=record.run,
        lease=job.lease.descriptor,
        confinement=confine.command(repo, record) if options.confine else (),
    )
    ended = supervisor.supervise(repo, record, launch, relay)
    if ended.timed_out:
        return "timed-out", ended.status, None
    if ended.interrupted or leases.was_stopped(repo, record):
        return "interrupted", ended.status, None
    if ended.status or not options.test:
        return "failed" if ended.status else "succeeded", ended.status, None
    repo.reporter.tell("note", f"testing: {options.test}")
    tested, test = run_test(
        repo, record, options.test, launch._replace(stdout=launch.stderr or 2), relay
    )
    if tested.timed_out:
        return "timed-out", tested.status, test
    if tested.interrupted:
        return "interrupted", tested.status, None
    return ("test-failed", _TEST_FAILED, test) if tested.status else ("succeeded", 0, test)


def check_test(command: str | None) -> None:
    if command and "\0" in command:
        raise AgentwtError("usage", "the test contains a NUL character")


def run_test(
    repo: Repo, record: Record, command: str, launch: Launch, relay: Relay | None = None
) -> tuple[supervisor.Ended, dict[str, object]]:
    """Also gives the result as it is stored, with the contents that it holds for."""
    from git_agent_wt.repo import trees

    def tree() -> list[str]:
        try:
            return [staging.take(repo, record).tree]
        except (AgentwtError, OSError):
            return []

    before = tree()
    launch = launch._replace(command=supervisor.in_shell(command), stdin=supervisor.NO_INPUT)
    ended = supervisor.supervise(repo, record, launch, relay)
    # A report that the test itself wrote does not outdate its result; an edit does.
    after = tree() if before else []
    written = trees.differences(repo.git, before[0], after[0]) if after else []
    if any(change.old_mode != trees.ABSENT for change in written):
        after = []
    if written:
        paths = some([change.path for change in written])
        repo.reporter.tell(
            "warning", f"the test in '{record.name}' wrote files that now count as changes: {paths}"
        )
    return ended, {
        "command": command,
        "passed": ended.status == 0,
        "trees": sorted({*before, *after}),
    }


def _is_called_off(repo: Repo, job: Job, relay: Relay | None) -> bool:
    return bool(relay and relay.ending) or leases.was_stopped(repo, job.record)


def _slot(repo: Repo, job: Job, relay: Relay | None) -> AbstractContextManager[object]:
    while job.slots and not _is_called_off(repo, job, relay):
        ahead = records.load(repo, job.after) if job.after else None
        for slot in (
            () if ahead and not ahead.started and leases.is_running(repo, ahead) else job.slots
        ):
            if lock := repo.try_lock(slot):
                return lock
        time.sleep(0.1)
    return nullcontext()


def open_log(repo: Repo, record: Record) -> int:
    record.log(repo).parent.mkdir(exist_ok=True)
    return os.open(record.log(repo), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)


def detach(repo: Repo, job: Job) -> RunResult:
    """Hands the job and its lease to a supervisor of its own, whose output is the log."""
    worktree = status.describe(repo, job.record) if job.reused else status.fresh(repo, job.record)
    plain = {
        "record": job.record.name,
        "lease": job.lease.descriptor,
        "options": job.options._asdict(),
    }
    orders = json.dumps(job._asdict() | plain)
    log = open_log(repo, job.record)
    try:
        background.spawn(repo, "supervise", orders, output=log, keep=[job.lease.descriptor])
    finally:
        os.close(log)
    job.lease.hand_over()
    return RunResult(worktree, "running", None, None, tuple(repo.reporter.warnings))


def take_over(repo: Repo, orders: str) -> Job:
    """The supervisor's side of `detach`."""
    job = json.loads(orders)
    if not (record := records.load(repo, job["record"])) or not record.run:
        raise session.not_found(repo, job["record"])
    lease = Lock(leases.run_lease(repo, record.run), job["lease"])
    return Job(**job | {"record": record, "lease": lease, "options": RunOptions(**job["options"])})
