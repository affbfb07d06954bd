"""A run before it starts: its checked options, its worktree and its lease."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.lifecycle import obtain
from git_agent_wt.lifecycle.request import Request
from git_agent_wt.repo import names
from git_agent_wt.repo.locks import Lock
from git_agent_wt.repo.repository import Repo
from git_agent_wt.repo.worktree import Claim, Run, Worktree
from git_agent_wt.runs import confine, testing


class RunOptions(NamedTuple):
    """The options that `run` and `fanout` share."""

    test: str | None = None
    timeout: float | None = None
    on_failure: str | None = None
    keep: bool = False
    confine: bool = False


class Job(NamedTuple):
    """A worktree that is `running`, and the lease that says so."""

    worktree: Worktree
    lease: Lock
    options: RunOptions
    reused: bool
    stays_owned: bool = False
    """Its owner had entered it, and gets it back afterwards."""
    slots: Sequence[str] = ()
    """The locks of which it must hold one before it starts, for `fanout -j`."""
    after: str | None = None
    """The attempt that is ahead of it in that queue."""


def prepare(
    repo: Repo,
    request: Request,
    command: Sequence[str] | None,
    options: RunOptions,
    group: str | None = None,
    detached: bool = False,
) -> Job:
    """Gets a worktree for the command, which is None for a block of Python code.

    The caller releases the lease. A detached run does its own set-up, so that nobody waits for it.
    """
    _check(command, options, group)
    options = options._replace(on_failure=options.on_failure or repo.config.on_failure)
    run, lease = leases.new_run(repo)
    claim = Claim(request.start.owner, Run(run, command, options.keep, group))
    try:
        obtained = obtain.obtain(repo, request, claim, defer_setup=detached)
    except BaseException:
        lease.release()
        raise
    return Job(obtained.worktree, lease, options, obtained.resumed, obtained.was_entered)


def _check(command: Sequence[str] | None, options: RunOptions, group: str | None) -> None:
    if command is not None and (not command or "\0" in "".join(command)):
        raise AgentwtError("usage", "a command to run is needed, after --")
    testing.check_command(options.test)
    if options.on_failure and options.on_failure not in ("clean", "keep"):
        message = f"on_failure is '{options.on_failure}', but must be clean or keep"
        raise AgentwtError("usage", message)
    if options.timeout is not None and options.timeout < 0:
        raise AgentwtError("usage", "the timeout cannot be negative")
    if group is not None:
        names.check(group, "group name")
    if options.confine:
        confine.require()
