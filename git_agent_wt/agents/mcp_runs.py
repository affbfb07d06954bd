"""The MCP tools that start runs, wait for them and stop them.

No postponed annotations here: the SDK builds the tools' schemas from them.
"""

import time
from typing import Annotated, Any, Literal

import anyio
from pydantic import Field

from git_agent_wt.actions import ask, follow, run
from git_agent_wt.agents import mcp_wording
from git_agent_wt.agents.mcp_connection import READS, REMOVES, RUNS, call, connection, tool
from git_agent_wt.agents.mcp_results import Ran, Started, Stopped, Waited, landing_of
from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs import log_file, verdict
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.verbs.running import AskRequest, RunRequest, StopRequest, WaitRequest
from git_agent_wt.workspace import supervisor

Access = Annotated[
    Literal["edit", "full"] | None, Field(description="With full it may run commands.")
]
Agent = Annotated[str | None, Field(description="claude, codex, gemini or qwen[:MODEL]")]
Timeout = Annotated[float | None, Field(gt=0)]
Wait = Annotated[float, Field(ge=0)]

_WAIT_SECONDS = 45.0  # Codex gives a call 60
_OUTPUT_BYTES = 4_000


@tool(RUNS, RunRequest, without="on pr branch sparse timeout keep detach confine here after")
async def run_agent(
    command: Annotated[list[str] | str, Field(description="Arguments, or a shell line.")] = "",
    name: str | None = None,
    isolation: Literal["worktree"] = "worktree",
    timeout_seconds: Timeout = None,
    wait_seconds: Wait = _WAIT_SECONDS,
    prompt: Annotated[str | None, Field(description="With an existing name, a follow-up.")] = None,
    agent: Agent = None,
    access: Access = None,
    **options: Any,
) -> Ran:
    """Give an agent a prompt, or run a command, in a new worktree. That is preserved if the run
    succeeds and changes something. If it is still "running", use wait_worktrees."""
    deadline = time.monotonic() + wait_seconds
    request = RunRequest(
        command=_arguments(command),
        name=name or None,
        timeout=timeout_seconds,
        owner=connection.owner,
        **options,
    )

    def start(repo: Repo) -> tuple[Worktree, RunResult]:
        return run.run_detached(repo, ask.command_or_prompt(repo, request, prompt, agent, access))

    worktree, started = await call(start)
    await _wait([worktree], deadline)
    ran = await call(lambda repo: _ran(repo, worktree))
    ran.warnings[:0] = started.warnings
    return ran


def _arguments(command: list[str] | str) -> list[str]:
    if isinstance(command, str) and command.strip():
        return supervisor.in_shell(command)
    return list(command)


@tool(
    RUNS,
    AskRequest,
    without="name task_files agents count interactive timeout on_failure keep detach confine "
    "on pr carry branch sparse",
)
async def start_tasks(
    tasks: Annotated[
        list[str] | dict[str, str] | None,
        Field(description="Prompts, or prompts by name. An existing name gets a follow-up."),
    ] = None,
    resume: Annotated[
        bool, Field(description="With no tasks, go on with the paused ones.")
    ] = False,
    agent: Agent = None,
    access: Access = None,
    timeout_seconds: Timeout = None,
    **options: Any,
) -> Started:
    """Give each task to an agent, in a worktree of its own, and return at once."""
    request = AskRequest(
        prompts=tasks or (),
        resume=resume,
        detach=True,
        agents=[agent] if agent else [],
        access=access,
        timeout=timeout_seconds,
        owner=connection.owner,
        **options,
    )

    def start(repo: Repo) -> Started:
        plan = ask.plan_tasks(repo, request)
        if request.dry_run:
            names = [each.name for each in plan.tasks]
            return Started(
                request.group or "", names, "Nothing was started.", repo.reporter.warnings
            )
        started = ask.start(repo, plan, request)
        message = "Call wait_worktrees with first: true and the names that are still running."
        names = [each.name for each in started]
        return Started(plan.group or "", names, message, repo.reporter.warnings)

    return await call(start)


@tool(READS)
async def wait_worktrees(
    names: list[str],
    first: Annotated[
        bool, Field(description="Return once any has ended, with only those.")
    ] = False,
    wait_seconds: Wait = _WAIT_SECONDS,
) -> Waited:
    """Wait for runs to end, and report their outcomes. Call it again for those still running."""
    deadline = time.monotonic() + wait_seconds
    if not names:
        return Waited([], [])
    among = await call(lambda repo: follow.to_wait_for(repo, WaitRequest(names=names)))
    await _wait(among, deadline, first)

    def report(repo: Repo) -> Waited:
        busy = [each for each in among if follow.must_wait([each], first)]
        shown = [each for each in among if not first or each not in busy]
        return Waited([_ran(repo, each) for each in shown], [each.name for each in busy])

    return await call(report)


async def _wait(among: list[Worktree], deadline: float, for_the_first: bool = False) -> None:
    """Sleeps here, not in a thread, so that the client can cancel."""
    while time.monotonic() < deadline and follow.must_wait(among, for_the_first):
        await anyio.sleep(follow.pause_for(among))


@tool(REMOVES)
async def stop_worktrees(names: list[str] | None = None, all: bool = False) -> Stopped:
    """End runs, or cancel queued ones. Their changes are preserved."""

    def stop(repo: Repo) -> Stopped:
        if not names and not all:
            raise AgentwtError("usage", "give names, or all")
        results = follow.stop(repo, StopRequest(names=names or (), everything=all))
        return Stopped({each.worktree.name: each.outcome for each in results})

    return await call(stop)


def _ran(repo: Repo, earlier: Worktree) -> Ran:
    worktree = Worktree(repo, earlier.record).again()
    result = verdict.result_of(worktree)
    return Ran(
        result.worktree,
        result.outcome,
        result.exit_code,
        result.trash_id,
        list(result.warnings),
        output=mcp_wording.of_log(log_file.tail(worktree, _OUTPUT_BYTES), worktree.run.warnings),
        message=_next_step(worktree, result) + result.marker,
        landing=landing_of(result.landing) if result.landing else None,
    )


def _next_step(worktree: Worktree, result: RunResult) -> str:
    if (paused := result.worktree.paused) and not paused.until:
        return f"It is paused: {paused.why}. To go on, call start_tasks with resume.\n"
    if result.outcome == "running":
        return "It is still running: call wait_worktrees.\n"
    if result.landing and result.landing.outcome == "landed":
        return "It has landed.\n"
    if result.landing:
        return f"It did not land: {result.landing.why}. Give run_agent its name and a prompt to go on.\n"
    if result.worktree.attention == "waiting" and result.outcome == "preserved":
        return (
            f"It waits: {result.worktree.why}\nTo answer, give run_agent its name and a prompt.\n"
        )
    if result.trash_id:
        return "Its work is in the trash: restore_worktree brings it back.\n"
    if result.outcome == "preserved":
        return f"See its changes with diff_worktree, and {mcp_wording.way_to_deliver(worktree)}.\n"
    if result.worktree.agent and result.worktree.agent.answer:
        return "It changed nothing. To answer it, give run_agent its name and a prompt.\n"
    return ""
