"""`fanout`: several attempts from one base, each an ordinary detached run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from git_agent_wt.actions import enter, origin, run
from git_agent_wt.errors import AgentwtError
from git_agent_wt.repo import files, names
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.repository import Repo
from git_agent_wt.workspace import supervisor

NAME = "{name}"


def plan(
    given: Sequence[str],
    copies: int | None,
    tasks: Sequence[str],
    command: Sequence[str],
    group: str,
) -> dict[str, list[str]]:
    """Each attempt's command, by name."""
    names.check(group, "group name")
    if bool(given) + bool(copies) + bool(tasks) != 1:
        raise AgentwtError("usage", "say which attempts to make with one of --name, -n and --task")
    if bool(tasks) == bool(command):
        raise AgentwtError(
            "usage",
            "--task brings its own command" if tasks else "a command to run is needed, after --",
        )
    pairs = [
        (name, list(command)) for name in given or (f"{group}-{n + 1}" for n in range(copies or 0))
    ]
    for task in tasks:
        name, _, script = task.partition("=")
        if not script.strip():
            raise AgentwtError("usage", f"--task takes NAME=COMMAND, not '{task}'")
        pairs.append((name, supervisor.in_shell(script)))
    if len({names.key(name) for name, _ in pairs}) < len(pairs):
        raise AgentwtError("usage", "each attempt needs a name of its own")
    # A name is never put into a task's shell code, which has $AGENTWT_NAME.
    return {
        name: words if tasks else [word.replace(NAME, name) for word in words]
        for name, words in pairs
    }


def start(
    repo: Repo,
    commands: Mapping[str, Sequence[str]],
    group: str,
    jobs: int | None,
    where: enter.Start,
    options: run.RunOptions,
) -> list[Record]:
    """Makes every worktree first, so that either all attempts start or none does."""
    if where.branch and len(commands) > 1 and NAME not in where.branch:
        raise AgentwtError(
            "usage", f"each attempt needs a branch of its own: put {NAME} in --branch"
        )
    for name in commands:
        names.check(name)
    begin = origin.resolve(repo, where.base, where.pr, where.carry)
    queue = files.token()
    slots = [f"slot-{queue}-{n}" for n in range(jobs)] if jobs and jobs < len(commands) else []
    prepared: list[run.Job] = []
    try:
        with repo.reporter.progress("checking out") as reword:
            for name, command in commands.items():
                reword(f"checking out {len(prepared) + 1} of {len(commands)}")
                own = where._replace(branch=where.branch and where.branch.replace(NAME, name))
                job = run.prepare(repo, command, name, own, options, group, begin, detached=True)
                prepared.append(
                    job._replace(slots=slots, after=prepared[-1].record.name if prepared else None)
                )
        started = [job.record for job in prepared]
        while prepared:
            run.detach(repo, prepared[0])
            del prepared[0]
    finally:
        for job in prepared:
            with job.lease:
                run.conclude(repo, job, job.record._replace(ending="interrupted"))
    return started
