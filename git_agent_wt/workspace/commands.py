"""Runs one of the shell commands that get a worktree ready, or clear up after it."""

from __future__ import annotations

from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.workspace import supervisor


def run(
    worktree: Worktree, key: str, command: str, run: str | None = None, subfolder: str = "."
) -> None:
    """Runs a command of the setting `key`, with its output on stderr, and raises if it fails.

    `run` marks its processes as that run's, so that `stop` ends them.
    """
    repo = worktree.repo
    timeout = None if key == "agentwt.teardown" else repo.config.setup_timeout
    where = "" if subfolder == "." else f" in {subfolder}"
    repo.reporter.tell("note", f"running {key}{where}: {command}")
    launch = supervisor.Launch(
        supervisor.in_shell(command),
        stdin=supervisor.NO_INPUT,
        stdout=2,
        timeout=timeout,
        run=run,
        subfolder=subfolder,
    )
    ended = supervisor.supervise(worktree, launch)
    if ended.timed_out:
        message = f"{key} took longer than agentwt.setupTimeout ({timeout:g} seconds): {command}"
        raise AgentwtError("timeout", message)
    if ended.status:
        message = f"{key} failed with exit status {ended.status}: {command}"
        raise AgentwtError("interrupted" if ended.interrupted else "setup-failed", message)
