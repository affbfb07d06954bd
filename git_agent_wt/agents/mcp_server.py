"""The tools of the MCP server.

No postponed annotations here: the SDK builds the tools' schemas from them.
"""

import time
from typing import Annotated, Literal

import anyio
from pydantic import Field

from git_agent_wt.actions import ask, compare, diff, enter, exit, merge, restore, rm, run
from git_agent_wt.actions.list import list_worktrees as describe_all
from git_agent_wt.agents import mcp_history  # noqa: F401 (registers its tools)
from git_agent_wt.agents.mcp_connection import (
    ADDS,
    READS,
    REMOVES,
    RUNS,
    call,
    connection,
    server,
    tool,
)
from git_agent_wt.agents.mcp_results import Compared, Diff, Entered, Exited, Listed, Ran, Waited
from git_agent_wt.guard import findings, leases
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.landing.result import MergeResult
from git_agent_wt.runs import log_file, verdict
from git_agent_wt.runs.job import Order, RunOptions
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import report
from git_agent_wt.trash.store import how_long_restorable
from git_agent_wt.workspace import supervisor
from git_agent_wt.worktrees import exits, select
from git_agent_wt.worktrees.exits import ExitResult, Policy
from git_agent_wt.worktrees.starting import Start

Name = Annotated[str, Field(description="The worktree's name.")]
NewName = Annotated[
    str | None, Field(description="A name for the new worktree; one is made up if omitted.")
]
Test = Annotated[str | None, Field(description="A shell command that must exit 0.")]
Wait = Annotated[
    float, Field(ge=0, description="How long to wait, in seconds. Runs go on afterwards.")
]

_WAIT_SECONDS = 45.0  # Codex gives a call 60
_DIFF_CHARACTERS = 20_000
_DIFF_FILES = 200
_OUTPUT_BYTES = 4_000
_INSTEAD_OF_FORCE = (
    'Land the work with merge_worktree, or keep it with action "keep". '
    "Only if it is not wanted, pass discard_changes: true; restore_worktree can undo that."
)


def _with_warnings(repo: Repo, message: str) -> str:
    return "\n".join([message, *(f"Warning: {warning}" for warning in repo.reporter.warnings)])


def _entered(repo: Repo, worktree: report.Worktree, verb: str) -> Entered:
    connection.watch(repo, worktree.name)
    message = (
        f"{verb} worktree '{worktree.name}' at {worktree.path}, on branch {worktree.branch}. "
        "Read and write files under that absolute path "
        "until you call merge_worktree or exit_worktree."
    )
    return Entered(
        str(worktree.path), worktree.branch, _with_warnings(repo, message), worktree.name
    )


@tool(ADDS)
async def enter_worktree(
    name: NewName = None,
    base: Annotated[
        str | None,
        Field(
            description="The commit to start from, instead of HEAD, or NAME:WHEN to go on from a snapshot."
        ),
    ] = None,
    carry: Annotated[
        bool, Field(description="Start from the checkout's uncommitted work.")
    ] = False,
    resume: Annotated[
        bool, Field(description="Reuse the worktree of that name if there is one.")
    ] = False,
) -> Entered:
    """Create a git worktree on a new branch, to work in without touching the user's checkout."""

    def act(repo: Repo) -> Entered:
        start = Start(base=base, carry=carry, resume=resume, owner=connection.claim(repo))
        return _entered(repo, enter.enter(repo, name or None, start), "Entered")

    return await call(act)


@tool(REMOVES)
async def exit_worktree(
    name: Name,
    action: Annotated[
        Literal["keep", "remove"], Field(description="Keep its folder and branch, or remove both.")
    ],
    discard_changes: Annotated[
        bool, Field(description="Remove it even though it holds unmerged work.")
    ] = False,
) -> Exited:
    """Leave a worktree. Removing one that holds work found nowhere else is refused, unless discard_changes is set."""

    def act(repo: Repo) -> Exited:
        removing = action == "remove"
        policy = Policy(findings.overridden(int(discard_changes)), Caller(connection.claim(repo)))
        leave = rm.remove_each if removing else exit.keep_each
        (result,) = leave(repo, select.Selection([name], only_ours=True), policy)
        try:
            exits.raise_if_refused(repo, [result], removing, policy)
        except RefusedError as error:
            raise RefusedError(error.message, error.findings, _INSTEAD_OF_FORCE) from None
        message = _with_warnings(repo, _what_became_of(repo, result))
        return Exited(str(result.path), result.branch, message, result.name, action)

    return await call(act)


def _what_became_of(repo: Repo, result: ExitResult) -> str:
    if result.outcome == "kept":
        return f"Kept worktree '{result.name}' at {result.path}, on branch {result.branch}."
    message = f"Removed worktree '{result.name}' and its branch {result.branch}."
    if result.untouched:
        return message
    return f"{message} It is {how_long_restorable(repo)}, with restore_worktree."


@tool(RUNS)
async def run_agent(
    command: Annotated[
        list[str] | str, Field(description="A list of arguments, or one shell command line.")
    ] = "",
    name: NewName = None,
    isolation: Literal["worktree"] = "worktree",
    base: str | None = None,
    carry: bool = False,
    resume: bool = False,
    group: Annotated[str | None, Field(description="Shared by attempts at the same task.")] = None,
    test: Test = None,
    timeout_seconds: Annotated[
        float | None, Field(gt=0, description="Ends the command after this long.")
    ] = None,
    on_failure: Literal["clean", "keep"] | None = None,
    wait_seconds: Wait = _WAIT_SECONDS,
    prompt: Annotated[
        str | None,
        Field(
            description="In place of a command: a task for an agent. With an existing name, a follow-up."
        ),
    ] = None,
    agent: Annotated[
        str | None,
        Field(description="For a prompt: claude, codex, gemini or qwen, perhaps with :MODEL."),
    ] = None,
) -> Ran:
    """Give an agent a prompt, or run a command, in a new worktree. That is preserved if something changes
    and the run succeeds, and is cleaned up otherwise. If the outcome is "running", use wait_worktrees."""
    deadline = time.monotonic() + wait_seconds
    start = Start(base=base, carry=carry, resume=resume, owner=connection.owner)
    options = RunOptions(test, timeout_seconds, on_failure)
    order = Order(_arguments(command), name or None, start, options, group)
    worktree, started = await call(
        lambda repo: run.run_detached(repo, ask.with_prompt(repo, order, prompt, agent))
    )
    (ran,) = await _wait([worktree], deadline)
    ran.warnings[:0] = started.warnings
    return ran


def _arguments(command: list[str] | str) -> list[str]:
    if isinstance(command, str) and command.strip():
        return supervisor.in_shell(command)
    return list(command)


@tool(READS)
async def wait_worktrees(names: list[str], wait_seconds: Wait = _WAIT_SECONDS) -> Waited:
    """Wait for runs to end, and report each one's outcome. Call it again for any that is still "running"."""
    deadline = time.monotonic() + wait_seconds
    found = await call(lambda repo: [select.one_or_removed(repo, name) for name in names])
    return Waited(await _wait([each.worktree for each in found], deadline))


async def _wait(among: list[Worktree], deadline: float) -> list[Ran]:
    """Sleeps here, not in a thread, so that the client can cancel."""
    while time.monotonic() < deadline and any(map(leases.is_busy, among)):
        await anyio.sleep(0.1)
    return await call(lambda repo: [_ran(Worktree(repo, each.record)) for each in among])


def _ran(worktree: Worktree) -> Ran:
    result = verdict.result_of(worktree)
    return Ran(
        result.worktree,
        result.outcome,
        result.exit_code,
        result.trash_id,
        list(result.warnings),
        output=log_file.tail(worktree, _OUTPUT_BYTES),
        message=_next_step(result) + result.marker,
    )


def _next_step(result: RunResult) -> str:
    if result.outcome == "running":
        return "It is still running: call wait_worktrees.\n"
    if result.outcome == "preserved":
        return "See its changes with diff_worktree, and land them with merge_worktree.\n"
    if result.trash_id:
        return "Its work is in the trash: restore_worktree brings it back.\n"
    return ""


@tool(READS)
async def list_worktrees() -> Listed:
    """List the worktrees, with their state and how much each has changed."""
    return await call(lambda repo: Listed(describe_all(repo), repo.reporter.warnings))


@tool(READS)
async def diff_worktree(
    name: Name,
    other: Annotated[
        str | None, Field(description="Another worktree to compare with, instead of the base.")
    ] = None,
    paths: Annotated[
        list[str] | None, Field(description="Show only these files or folders.")
    ] = None,
) -> Diff:
    """Show all of a worktree's changes, committed or not, as a patch. A long one is cut.
    The name may be NAME:WHEN for a snapshot, or that of a removed worktree."""

    def act(repo: Repo) -> Diff:
        between = diff.sides(repo, name, other or None)
        patch = diff.text(repo, between, paths=paths or ())
        changed = diff.changed_files(repo, between, paths or ())
        truncated = len(patch) > _DIFF_CHARACTERS
        if truncated:
            note = f"truncated at {_DIFF_CHARACTERS} of {len(patch)} characters"
            patch = f"{patch[:_DIFF_CHARACTERS]}\n[{note}: pass paths to see the rest]"
        return Diff(patch, changed[:_DIFF_FILES], truncated, repo.reporter.warnings)

    return await call(act)


@tool(READS)
async def compare_worktrees(names: list[str] | None = None, group: str | None = None) -> Compared:
    """Compare attempts: size, run time, stored test result, conflicts with the target and overlaps. With no
    arguments, the latest group, else all worktrees. It runs no tests; run_agent and merge_worktree can."""

    def act(repo: Repo) -> Compared:
        chosen = compare.choose(repo, names or (), group)
        attempts = compare.compare(repo, chosen, default_test=False)
        compare.require_measured(attempts)
        return Compared(attempts, repo.reporter.warnings)

    return await call(act)


@tool(REMOVES)
async def merge_worktree(
    name: Name,
    into: Annotated[
        str | None, Field(description="A branch, instead of the one it was made from.")
    ] = None,
    squash: bool = False,
    message: str | None = None,
    test: Test = None,
    keep: Annotated[bool, Field(description="Do not remove the worktree afterwards.")] = False,
    discard_others: Annotated[
        bool, Field(description="Also remove the finished attempts of its group.")
    ] = False,
    dry_run: bool = False,
    rebase: Annotated[
        bool | None, Field(description="Put its commits on top of the target, in a straight line.")
    ] = None,
) -> MergeResult:
    """Land all of a worktree's changes, committed or not, on its target branch, then remove the worktree.
    On a conflict or a failed test, nothing is changed. The tool undo takes a merge back."""

    def act(repo: Repo) -> MergeResult:
        options = merge.MergeOptions(
            into, squash, message, test, keep, discard_others, dry_run, rebase, quiet=True
        )
        select.several(repo, select.Selection([name], only_ours=True))
        return merge.merge(repo, name, options, Caller(connection.claim(repo)))

    return await call(act)


@tool(ADDS)
async def restore_worktree(
    name: Annotated[str, Field(description="The removed worktree's name, or its trash id.")],
    new_name: Annotated[str | None, Field(description="Needed if the old name is taken.")] = None,
) -> Entered:
    """Bring back a removed worktree, with its files, commits and index."""

    def act(repo: Repo) -> Entered:
        restored = restore.restore(repo, name, new_name, connection.claim(repo))
        return _entered(repo, restored, "Restored")

    return await call(act)


def serve() -> None:
    """Serves one client on stdin and stdout, until it closes them."""
    try:
        server.run("stdio")
    finally:
        connection.close()
