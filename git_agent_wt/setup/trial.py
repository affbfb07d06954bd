"""`init --check`: tries the saved settings in the scratch worktree that `land` uses."""

from __future__ import annotations

from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import trees
from git_agent_wt.landing import outcomes, scratch
from git_agent_wt.landing.scratch import TestRun
from git_agent_wt.runs import testing
from git_agent_wt.state.repository import Repo
from git_agent_wt.wording import Hint
from git_agent_wt.worktrees import starting

_DEPS = "agentwt.deps"
_SETUP = "agentwt.setup"
_TEST = "agentwt.test"
_CHANGING = {
    _DEPS: "to change what is installed, edit agentwt.deps: git config --edit",
    _SETUP: "to change that command, edit agentwt.setup: git config --edit",
    _TEST: "if the command is wrong: git config agentwt.test CMD",
}
_PREPARING = "if it needs an install or a build first: git config --add agentwt.setup CMD"
_COPYING = "if it needs a file that git ignores: git config --add agentwt.include PATTERN"
_WAITING = "if it needs longer: git config agentwt.testTimeout TIME"


class Trial(NamedTuple):
    """Which settings worked, in the order of their use."""

    commit: str
    passed: list[str]
    failed: str | None
    output: str | None
    """The end of what the failure wrote."""


def run(repo: Repo) -> tuple[Trial, AgentwtError | None]:
    """Sets up and tests the commit that a new worktree would get. The error is for a failure."""
    command = testing.required(repo, None, "there is no test to check")
    commit = starting.resolve(repo).base
    keys = [key for key, on in ((_DEPS, repo.config.deps), (_SETUP, repo.config.setup)) if on]
    with (
        scratch.opened(repo, command, repo.config.test_timeout) as place,
        repo.reporter.progress("setting up and testing a scratch worktree"),
    ):
        ran = place.run(trees.tree_of(repo.git, commit), commit)
    if ran.passed:
        return Trial(commit, [*keys, _TEST], None, None), None
    failed = _TEST
    if ran.status is None:
        failed = ran.failed_setting or keys[0]
        keys = keys[: keys.index(failed)]
    return Trial(commit, keys, failed, outcomes.end_of(ran.output)), _error(ran, failed)


def _error(ran: TestRun, failed: str) -> AgentwtError:
    if failed != _TEST:
        again = Hint("then try again", "init", ["--check"])
        return AgentwtError("setup-failed", ran.failure, _CHANGING[failed], again)
    others = [_WAITING] if ran.timed_out else [_PREPARING, _COPYING]
    return AgentwtError("test-failed", ran.failure, _CHANGING[_TEST], *others)
