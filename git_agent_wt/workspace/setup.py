"""Gets a worktree ready with `agentwt.deps`, `agentwt.setup` and the post-checkout hook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from git_agent_wt.errors import AgentwtError, explain
from git_agent_wt.git.calls import Git
from git_agent_wt.state import git_hooks
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.wording import Hint, some

if TYPE_CHECKING:
    from git_agent_wt.workspace.ecosystems import ProjectFolder


def is_configured(repo: Repo) -> bool:
    """Whether a new or restored worktree has any set-up to run."""
    return bool(repo.config.setup or repo.config.deps)


def has_includes(repo: Repo) -> bool:
    """Whether the project asks for ignored files to be copied."""
    if not repo.source:
        return False
    return bool(repo.config.include) or (repo.source / ".worktreeinclude").is_file()


def run_if_owed(worktree: Worktree, run: str | None = None) -> AgentwtError | None:
    """The one way that set-up runs. Returns what failed, and then the worktree still owes it.

    `run` marks its processes as that run's, so that `stop` ends them.
    """
    if not worktree.record.owes_setup:
        return None
    try:
        is_new = worktree.record.intent == "creating" and not worktree.record.forked_at
        if is_new or worktree.record.scratch:
            _install(worktree, run)
            _run_each(worktree, "agentwt.setup", worktree.repo.config.setup, run)
        else:
            _run_beside_work(worktree, worktree.repo.config.setup, run)
    except (AgentwtError, OSError) as error:
        return explain(error)
    worktree.finish_setup()
    return None


def catch_up_on_files(worktree: Worktree) -> None:
    """Gives a resumed worktree the included files that it lacks."""
    if has_includes(worktree.repo):
        from git_agent_wt.workspace import includes, setup_output

        setup_output.remember_copies(worktree, includes.copy(worktree, only_absent=True))


def renew_variables(worktree: Worktree) -> None:
    """Brings a restored worktree's copies of env files up to date, since its ports may be others."""
    if not worktree.repo.config.env:
        return
    from git_agent_wt.state import provided
    from git_agent_wt.system import env_files
    from git_agent_wt.workspace import includes, setup_output

    known = provided.load(worktree.admin)
    copies = [
        path
        for path in known.fingerprints
        if env_files.is_one(path) and (worktree.folder / path).exists()
    ]
    unchanged = [path for path in copies if known.is_unchanged(worktree.folder, path)]
    includes.set_variables(worktree, copies)
    setup_output.remember_copies(worktree, unchanged)


def catch_up_on_dependencies(worktree: Worktree) -> None:
    """Installs what a resumed worktree lacks. A failure is a warning."""
    _run_beside_work(worktree, (), None)


def renew_dependencies(worktree: Worktree, run: str | None, may_install: bool) -> None:
    """Installs again where a lock file has changed, and raises if that fails. Work is protected."""
    if not worktree.repo.config.deps:
        return
    from git_agent_wt.workspace import dependencies, installed, setup_output

    def lacking() -> list[ProjectFolder]:
        found = dependencies.lacking(worktree)
        return [each for each in found if installed.is_ours_to_replace(worktree, each)]

    outdated = [each for each in installed.outdated(worktree) if each.lock_file(worktree.folder)]
    if not (due := [*outdated, *lacking()]):
        return
    if not may_install:
        names = some([str(each) for each in due])
        warning = f"the dependencies of {names} may be out of date: --confine installs nothing"
        worktree.repo.reporter.tell("warning", warning)
        return
    if exposed := setup_output.unprotectable(worktree):
        raise AgentwtError("setup-failed", f"that could overwrite the work in {some(exposed)}")
    with setup_output.protecting_work(worktree):
        for project in outdated:
            installed.take_out(worktree, project)
        dependencies.install(worktree, lacking(), run)
        try:  # what set-up had added to the installation has gone with it
            _run_each(worktree, "agentwt.setup", worktree.repo.config.setup, run)
        except AgentwtError as error:
            if error.code != "setup-failed":  # it may not be made to run twice
                raise
            worktree.repo.reporter.tell("warning", error.message)


def tear_down(worktree: Worktree) -> str | None:
    """Runs `agentwt.teardown`. Returns what failed, if anything did."""
    commands = worktree.repo.config.teardown
    try:
        _run_each(worktree, "agentwt.teardown", commands)
    except AgentwtError as error:
        return error.message
    return None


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


def _run_beside_work(worktree: Worktree, commands: Sequence[str], run: str | None) -> None:
    """Runs set-up where someone may have worked already, and so protects that work."""
    if not commands and not _lacks_dependencies(worktree):
        return
    from git_agent_wt.workspace import setup_output

    if exposed := setup_output.unprotectable(worktree):
        _explain_skipping(worktree, commands, exposed)
        return
    with setup_output.protecting_work(worktree):
        try:
            _install(worktree, run)
        except AgentwtError as error:
            # An agent may have broken the lock file, and must get the chance to mend it.
            is_unused = bool(run) and not worktree.record.forked_at
            if is_unused or error.code != "setup-failed":
                raise
            worktree.repo.reporter.tell("warning", error.message)
        _run_each(worktree, "agentwt.setup", commands, run)


def _lacks_dependencies(worktree: Worktree) -> bool:
    if not worktree.repo.config.deps:
        return False
    from git_agent_wt.workspace import dependencies

    return bool(dependencies.lacking(worktree))


def _install(worktree: Worktree, run: str | None) -> None:
    if worktree.repo.config.deps:
        from git_agent_wt.workspace import dependencies, installed

        if worktree.record.scratch:  # it may hold those of the tree that was tested before
            for project in installed.outdated(worktree):
                installed.take_out(worktree, project)
        dependencies.install(worktree, dependencies.lacking(worktree), run)


def _explain_skipping(worktree: Worktree, commands: Sequence[str], exposed: Sequence[str]) -> None:
    tell = worktree.repo.reporter.tell
    tell("warning", f"set-up was not run: it could overwrite the work in {some(exposed)}")
    for command in commands:
        tell("hint", Hint("if it is safe", "exec", [worktree.name, "--", "sh", "-c", command]))


def _run_each(worktree: Worktree, key: str, lines: Sequence[str], run: str | None = None) -> None:
    for line in lines:
        from git_agent_wt.workspace import supervisor

        supervisor.run_step(worktree, key, line, run)
