"""The project's own commands for making a worktree ready and for winding it down, and advice where a
new worktree will not work as its user expects."""

from __future__ import annotations

import os
from collections.abc import Sequence

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.repo import files, git_hooks
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import shell

_INSTALLERS = {
    "pnpm-lock.yaml": "pnpm install --frozen-lockfile",
    "yarn.lock": "yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
    "package-lock.json": "npm ci",
    "uv.lock": "uv sync --frozen",
    "poetry.lock": "poetry install",
    "Pipfile.lock": "pipenv sync",
    "Gemfile.lock": "bundle install",
    "composer.lock": "composer install",
    "Cargo.lock": "cargo fetch",
}


def run_each(
    repo: Repo, record: Record, key: str, commands: Sequence[str], run: str | None = None
) -> str | None:
    """Runs shell commands in the worktree with their output on stderr. Says what failed, if one did."""
    for command in commands:
        from git_agent_wt.workspace import supervisor

        repo.reporter.tell("note", f"running {key}: {command}")
        launch = supervisor.Launch(
            supervisor.in_shell(command), stdin=supervisor.NO_INPUT, stdout=2, run=run
        )
        if status := supervisor.supervise(repo, record, launch).status:
            return f"{key} failed with exit status {status}: {command}"
    return None


def run_beside_work(repo: Repo, record: Record, run: str | None = None) -> str | None:
    """`agentwt.setup`, in a worktree that is restored or already handed out. Says what failed, if anything did."""
    from git_agent_wt.workspace import setup_output

    try:
        with setup_output.shielded(repo, record):
            return run_each(repo, record, "agentwt.setup", repo.config.setup, run)
    except (AgentwtError, OSError) as error:
        return explain(error).message


def post_checkout(repo: Repo, record: Record) -> bool:
    """Fires the hook as `git worktree add` would have, and says whether there is one."""
    folder = record.folder(repo)
    git = Git.at(folder).with_env(PWD=str(folder))
    result = git_hooks.run(
        repo, record, git, "post-checkout", "0" * len(record.base), record.base, "1"
    )
    if result and result.status:
        said = f":\n{result.stderr.rstrip()}" if result.stderr.strip() else ""
        repo.reporter.tell(
            "warning", f"the post-checkout hook failed with exit status {result.status}{said}"
        )
    elif result and result.stderr:
        repo.reporter.tell("output", result.stderr)
    return result is not None


def advise(repo: Repo, record: Record) -> None:
    folder = record.folder(repo)
    declared = os.path.expanduser(repo.config.get("core.hooksPath") or "")
    if declared and repo.hooks.is_dir() and not (folder / declared).exists():
        repo.reporter.tell(
            "warning",
            f"git hooks will not run in this worktree: it has no {declared} (core.hooksPath)",
        )
    for variable in ("VIRTUAL_ENV", "PYTHONPATH"):
        places = [
            os.path.realpath(each)
            for each in os.environ.get(variable, "").split(os.pathsep)
            if each[:1] == "/"
        ]
        if repo.main and any(
            files.is_within(each, repo.main) and not files.is_within(each, folder)
            for each in places
        ):
            repo.reporter.tell(
                "warning",
                f"{variable} points into the main checkout, so tests may import the wrong tree",
            )
    lock_file = next((name for name in _INSTALLERS if (folder / name).exists()), None)
    if lock_file and not repo.config.setup:
        line = shell("git", "config", "agentwt.setup", _INSTALLERS[lock_file])
        repo.hint_once("setup", f"to install what {lock_file} lists in each new worktree: {line}")
