"""Runs the project's commands: `agentwt.setup`, `agentwt.teardown` and the post-checkout hook."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import git_hooks
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.worktree import Worktree
from git_agent_wt.wording import our_command, some


def run_if_owed(worktree: Worktree, run: str | None = None) -> str | None:
    """The one way that set-up runs. Returns what failed, and then the worktree still owes it.

    `run` marks its processes as that run's, so that `stop` ends them.
    """
    if not worktree.record.owes_setup:
        return None
    commands = worktree.repo.config.setup
    is_empty = worktree.record.intent == "creating" and not worktree.record.forked_at
    if is_empty or not commands:
        failure = _run_each(worktree, "agentwt.setup", commands, run)
    else:
        failure = _run_beside_work(worktree, commands, run)
    if not failure:
        worktree.finish_setup()
    return failure


def tear_down(worktree: Worktree) -> str | None:
    """Runs `agentwt.teardown`. Returns what failed, if anything did."""
    return _run_each(worktree, "agentwt.teardown", worktree.repo.config.teardown)


def post_checkout(worktree: Worktree) -> bool:
    """Fires the hook as `git worktree add` would have, and says whether there is one."""
    git = Git.at(worktree.folder).with_env(PWD=str(worktree.folder))
    no_commit = "0" * len(worktree.base)
    result = git_hooks.run(worktree, git, "post-checkout", no_commit, worktree.first_commit, "1")
    if result is None:
        return False
    if result.status:
        said = f":\n{result.stderr.rstrip()}" if result.stderr.strip() else ""
        warning = f"the post-checkout hook failed with exit status {result.status}{said}"
        worktree.repo.reporter.tell("warning", warning)
    else:
        worktree.repo.reporter.tell("output", result.stderr)
    return True


def _run_beside_work(worktree: Worktree, commands: Sequence[str], run: str | None) -> str | None:
    """Runs set-up where someone may have worked already, and so protects that work."""
    from git_agent_wt.workspace import setup_output

    try:
        if exposed := setup_output.unprotectable(worktree):
            _explain_skipping(worktree, commands, exposed)
            return None
        with setup_output.protecting_work(worktree):
            return _run_each(worktree, "agentwt.setup", commands, run)
    except (AgentwtError, OSError) as error:
        return explain(error).message


def _explain_skipping(worktree: Worktree, commands: Sequence[str], exposed: Sequence[str]) -> None:
    tell = worktree.repo.reporter.tell
    tell("warning", f"agentwt.setup was not run: it could overwrite the work in {some(exposed)}")
    for command in commands:
        by_hand = our_command("exec", worktree.name, "--", "sh", "-c", command)
        tell("hint", f"if it is safe: {by_hand}")


def _run_each(
    worktree: Worktree, key: str, commands: Sequence[str], run: str | None = None
) -> str | None:
    """Runs shell commands with their output on stderr, up to the first that fails."""
    for command in commands:
        from git_agent_wt.workspace import supervisor

        worktree.repo.reporter.tell("note", f"running {key}: {command}")
        launch = supervisor.Launch(
            supervisor.in_shell(command), stdin=supervisor.NO_INPUT, stdout=2, run=run
        )
        if status := supervisor.supervise(worktree, launch).status:
            return f"{key} failed with exit status {status}: {command}"
    return None
