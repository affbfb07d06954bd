"""`--test`: runs a test in a worktree, and notes which contents its result holds for."""

from __future__ import annotations

import os
import subprocess
from functools import cache

from git_agent_wt.changes import staging
from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git import trees
from git_agent_wt.state import git_hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.runs import TestResult
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system.locks import SPAWNING
from git_agent_wt.system.relay import Relay
from git_agent_wt.wording import Hint, some
from git_agent_wt.workspace import setup, supervisor
from git_agent_wt.workspace.supervisor import Ended, Launch


def check_command(command: str | None) -> None:
    """Refuses a test that no shell could be given."""
    if command and "\0" in command:
        raise AgentwtError("usage", "the test contains a NUL character")


@cache  # a backlog asks for each task
def check_syntax(command: str) -> None:
    """Refuses a test that the shell cannot parse, and so would fail on every tree."""
    with SPAWNING:
        parsed = subprocess.run(["/bin/sh", "-n", "-c", "--", command], capture_output=True)
    if parsed.returncode:
        reason = parsed.stderr.decode(errors="replace").strip()
        raise AgentwtError("usage", f"the test is not valid shell code: {reason}")


def required(repo: Repo, given: str | None, complaint: str) -> str:
    """The test that was given, or else `agentwt.test`. Raises if there is none that could run."""
    command = repo.config.test if given is None else given
    if not command.strip():
        hint = Hint("or set one for good: git config agentwt.test CMD", "init", gap=", or ")
        raise AgentwtError("usage", complaint, hint)
    check_command(command)
    check_syntax(command)
    return command


def run_test(
    worktree: Worktree, command: str, launch: Launch, relay: Relay | None = None
) -> tuple[Ended, TestResult]:
    """Runs the shell command with the output, lease and confinement of `launch`."""
    try:
        # An install runs scripts that the agent may have written.
        setup.renew_dependencies(worktree, launch.run, may_install=not launch.confinement)
    except (AgentwtError, OSError) as error:
        return _fail_untested(worktree, command, launch, explain(error))
    before = tree_of(worktree)
    ended = supervise(worktree, launch._replace(command=supervisor.in_shell(command)), relay)
    passed = ended.status == 0
    tested = _tested_trees(worktree, before, passed) if before else []
    return ended, TestResult(command, passed, tested)


def _fail_untested(
    worktree: Worktree, command: str, launch: Launch, error: AgentwtError
) -> tuple[Ended, TestResult]:
    why = (
        f"the test in '{worktree.name}' fails: its dependencies were not installed: {error.message}"
    )
    worktree.repo.reporter.tell("warning", why)
    if launch.stderr and launch.stderr not in (2, worktree.repo.reporter.descriptor):
        os.write(launch.stderr, os.fsencode(f"{why}\n"))
    tree = tree_of(worktree)
    ended = Ended(1, interrupted=error.code == "interrupted")
    return ended, TestResult(command, passed=False, trees=[tree] if tree else [])


def supervise(worktree: Worktree, launch: Launch, relay: Relay | None = None) -> Ended:
    """Runs a test with no input, on the worktree's own code."""
    from git_agent_wt.runs import own_code

    with own_code.ensured(worktree) as variables:
        in_ci = {} if "CI" in git_hooks.configured(worktree) else {"CI": "true"}
        launch = launch._replace(stdin=supervisor.NO_INPUT, variables={**in_ci, **variables})
        return supervisor.supervise(worktree, launch, relay)


def _tested_trees(worktree: Worktree, before: str, passed: bool) -> list[str]:
    """The trees that a result holds for. New files that the test wrote are no work, but its edits are."""
    after = tree_of(worktree)
    if not after or after == before:
        return [before]
    written = trees.differences(worktree.repo.git, before, after)
    tell = worktree.repo.reporter.tell
    if new := [change.path for change in written if change.old_mode == trees.ABSENT]:
        from git_agent_wt.workspace import setup_output

        setup_output.remember_test_output(worktree, new)
        tell(
            "note", f"what the test in '{worktree.name}' wrote is no part of the work: {some(new)}"
        )
    if not (edited := [change.path for change in written if change.path not in new]):
        return [before]
    tell(
        "warning",
        f"the test in '{worktree.name}' edited files, which counts as work: {some(edited)}",
    )
    return [before] if passed else [before, tree_of(worktree) or after]


def tree_of(worktree: Worktree) -> str | None:
    """The worktree's files as they are now, if they can be read."""
    try:
        return staging.take(worktree).tree
    except (AgentwtError, OSError):
        return None
