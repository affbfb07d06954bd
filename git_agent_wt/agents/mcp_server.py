"""The MCP server. Its one stdio connection owns the worktrees that it enters, until it closes.

No postponed annotations here: the SDK builds the tools' schemas from them.
"""

import threading
import time
from collections.abc import Awaitable, Callable
from functools import wraps
from typing import Annotated, Literal, TypeVar

import anyio.to_thread
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from git_agent_wt import __version__
from git_agent_wt.actions import (
    compare,
    detached,
    diff,
    enter,
    exit,
    merge,
    refusal,
    restore,
    run,
    session,
    status,
)
from git_agent_wt.actions.verdict import RunResult
from git_agent_wt.agents.mcp_results import (
    Compared,
    Diff,
    Entered,
    Exited,
    Listed,
    Ran,
    Waited,
    encodable,
)
from git_agent_wt.errors import AgentwtError, ConflictError, explain
from git_agent_wt.guard import findings, inspection, leases
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.repo.locks import Lock
from git_agent_wt.repo.records import Record
from git_agent_wt.repo.reporter import Reporter
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import some
from git_agent_wt.workspace import supervisor

T = TypeVar("T")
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
_OUTPUT_BYTES = 4_000
_INSTEAD_OF_FORCE = (
    'Land the work with merge_worktree, or keep it with action "keep". Only if it is not wanted, pass '
    "discard_changes: true; restore_worktree can undo that."
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_REMOVES = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=False)
_RUNS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

server = MCPServer(
    "agentwt",
    version=__version__,
    log_level="WARNING",
    instructions="Git worktrees for isolated work. Enter one, edit files under its absolute path, then merge it. "
    "A removal that would lose work is refused, and any removal can be undone with restore_worktree.",
)


class _Connection:
    def __init__(self) -> None:
        self.owner: str | None = None
        self._lease: Lock | None = None
        self._mutex = threading.Lock()

    def claim(self, repo: Repo) -> str:
        with self._mutex:
            if not self.owner:
                self.owner, self._lease = leases.new_session(repo)
            return self.owner

    def close(self) -> None:
        if self._lease:
            self._lease.release()


_connection = _Connection()


def _tool(annotations: ToolAnnotations) -> Callable[[Callable[..., Awaitable[object]]], object]:
    def register(tool: Callable[..., Awaitable[object]]) -> object:
        @wraps(tool)
        async def serve(**arguments: object) -> object:
            return encodable(await tool(**arguments))

        return server.tool(annotations=annotations)(serve)

    return register


async def _call(action: Callable[[Repo], T]) -> T:
    def in_thread() -> T:
        try:
            with session.opened(None, Reporter()) as repo:
                return action(repo)
        except Exception as error:  # only a ToolError's text reaches the model
            raise ToolError(encodable(_for_the_model(explain(error)))) from error

    return await anyio.to_thread.run_sync(in_thread)


def _for_the_model(error: AgentwtError) -> str:
    lines = [error.message]
    if isinstance(error, ConflictError) and error.paths:
        lines.append(f"Files: {some(error.paths, 30)}")
    if not isinstance(error, RefusedError):
        return "\n".join([*lines, *error.hints])
    kinds = {finding.kind for finding in error.findings}
    lines += [f"- {finding.kind}: {finding.message}" for finding in error.findings]
    if "running" in kinds:
        lines.append("Call wait_worktrees until its run has ended, then try again.")
    elif kinds - findings.WORK:
        lines.append(
            "It is not yours to remove now, and discard_changes does not override that. Leave it, or ask the user."
        )
    else:
        lines += error.hints
    return "\n".join(lines)


def _with_warnings(repo: Repo, message: str) -> str:
    return "\n".join([message, *(f"Warning: {warning}" for warning in repo.reporter.warnings)])


def _entered(repo: Repo, worktree: status.Worktree, verb: str) -> Entered:
    message = (
        f"{verb} worktree '{worktree.name}' at {worktree.path}, on branch {worktree.branch}. "
        "Read and write files under that absolute path until you call merge_worktree or exit_worktree."
    )
    return Entered(
        str(worktree.path), worktree.branch, _with_warnings(repo, message), worktree.name
    )


@_tool(_ADDS)
async def enter_worktree(
    name: NewName = None,
    base: Annotated[
        str | None, Field(description="The commit to start from, instead of HEAD.")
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
        start = enter.Start(base=base, carry=carry, resume=resume, owner=_connection.claim(repo))
        return _entered(repo, enter.enter(repo, name or None, start), "Entered")

    return await _call(act)


@_tool(_REMOVES)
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
        policy = exit.Policy(
            findings.overridden(int(discard_changes)), inspection.Caller(_connection.owner)
        )
        try:
            result = exit.exit_one(repo, session.find(repo, name), action == "remove", policy)
        except RefusedError as error:
            raise RefusedError(error.message, error.findings, _INSTEAD_OF_FORCE) from None
        message = f"Kept worktree '{result.name}' at {result.path}, on branch {result.branch}."
        if action == "remove":
            undo = (
                ""
                if result.untouched
                else f" It is {refusal.restorable(repo)}, with restore_worktree."
            )
            message = f"Removed worktree '{result.name}' and its branch {result.branch}.{undo}"
        return Exited(
            str(result.path), result.branch, _with_warnings(repo, message), result.name, action
        )

    return await _call(act)


@_tool(_RUNS)
async def run_agent(
    command: Annotated[
        list[str] | str, Field(description="A list of arguments, or one shell command line.")
    ],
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
) -> Ran:
    """Run a command in a new worktree, which is preserved if the command changes something and succeeds, and
    is cleaned up otherwise. If the outcome is "running", pick it up with wait_worktrees."""
    deadline = time.monotonic() + wait_seconds
    words = (
        supervisor.in_shell(command)
        if isinstance(command, str) and command.strip()
        else list(command)
    )

    def act(repo: Repo) -> tuple[Record, list[str]]:
        start = enter.Start(base=base, carry=carry, resume=resume, owner=_connection.owner)
        options = run.RunOptions(test, timeout_seconds, on_failure)
        job = run.prepare(repo, words, name or None, start, options, group, detached=True)
        return job.record, list(run.detach(repo, job).warnings)

    record, warnings = await _call(act)
    (ran,) = await _wait([record], deadline)
    ran.warnings[:0] = warnings
    return ran


@_tool(_READS)
async def wait_worktrees(names: list[str], wait_seconds: Wait = _WAIT_SECONDS) -> Waited:
    """Wait for runs to end, and report each one's outcome. Call it again for any that is still "running"."""
    deadline = time.monotonic() + wait_seconds
    return Waited(
        await _wait(
            await _call(lambda repo: [detached.find(repo, name).record for name in names]), deadline
        )
    )


async def _wait(among: list[Record], deadline: float) -> list[Ran]:
    """Sleeps here, not in a thread, so that the client can cancel."""
    repo = await _call(lambda repo: repo)
    while time.monotonic() < deadline and any(detached.is_busy(repo, record) for record in among):
        await anyio.sleep(0.1)
    return await _call(
        lambda repo: [_ran(repo, record, detached.result_of(repo, record)) for record in among]
    )


def _ran(repo: Repo, record: Record, result: RunResult) -> Ran:
    advice = {
        "running": "It is still running: call wait_worktrees.\n",
        "preserved": "See its changes with diff_worktree, and land them with merge_worktree.\n",
        "auto-cleaned": "Its work is in the trash: restore_worktree brings it back.\n"
        if result.trash_id
        else "",
    }
    output, message = (
        detached.log_tail(repo, record, _OUTPUT_BYTES),
        advice[result.outcome] + result.marker,
    )
    return Ran(
        result.worktree,
        result.outcome,
        result.exit_code,
        result.trash_id,
        list(result.warnings),
        output,
        message,
    )


@_tool(_READS)
async def list_worktrees() -> Listed:
    """List the worktrees, with their state and how much each has changed."""
    return await _call(lambda repo: Listed(status.list_worktrees(repo), repo.reporter.warnings))


@_tool(_READS)
async def diff_worktree(
    name: Name,
    other: Annotated[
        str | None, Field(description="Another worktree to compare with, instead of the base.")
    ] = None,
    paths: Annotated[
        list[str] | None, Field(description="Show only these files or folders.")
    ] = None,
) -> Diff:
    """Show all of a worktree's changes, committed or not, as a patch. A long one is cut."""

    def act(repo: Repo) -> Diff:
        between = diff.sides(
            repo, session.find(repo, name), session.find(repo, other) if other else None
        )
        patch, changed = (
            diff.text(repo, between, paths=paths or ()),
            diff.changed(repo, between, paths or ()),
        )
        if truncated := len(patch) > _DIFF_CHARACTERS:
            note = f"[truncated at {_DIFF_CHARACTERS} of {len(patch)} characters: pass paths to see the rest]"
            patch = f"{patch[:_DIFF_CHARACTERS]}\n{note}"
        return Diff(patch, changed[:200], truncated, repo.reporter.warnings)

    return await _call(act)


@_tool(_READS)
async def compare_worktrees(names: list[str] | None = None, group: str | None = None) -> Compared:
    """Compare attempts: size, run time, stored test result, conflicts with the target and overlaps. With no
    arguments, the latest group, else all worktrees. It runs no tests; run_agent and merge_worktree can."""

    def act(repo: Repo) -> Compared:
        attempts = compare.compare(
            repo, compare.select(repo, names or (), group), default_test=False
        )
        compare.require_measured(attempts)
        return Compared(attempts, repo.reporter.warnings)

    return await _call(act)


@_tool(_REMOVES)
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
) -> merge.MergeResult:
    """Land all of a worktree's changes, committed or not, on its target branch, then remove the worktree.
    On a conflict or a failed test, nothing is changed."""

    def act(repo: Repo) -> merge.MergeResult:
        record, caller = session.find(repo, name), inspection.Caller(_connection.owner)
        if owned := [
            each for each in inspection.claims(repo, record, caller) if each.kind == "owned"
        ]:
            raise RefusedError(
                f"worktree '{name}' was not merged: {findings.summary(owned)}", owned
            )
        options = merge.MergeOptions(
            into, squash, message, test, keep, discard_others, dry_run, quiet=True
        )
        return merge.merge(repo, record, options, caller)

    return await _call(act)


@_tool(_ADDS)
async def restore_worktree(
    name: Annotated[str, Field(description="The removed worktree's name, or its trash id.")],
    new_name: Annotated[str | None, Field(description="Needed if the old name is taken.")] = None,
) -> Entered:
    """Bring back a removed worktree, with its files, commits and index."""
    return await _call(
        lambda repo: _entered(
            repo, restore.restore(repo, name, new_name, _connection.claim(repo)), "Restored"
        )
    )


def serve() -> None:
    try:
        server.run("stdio")
    finally:
        _connection.close()
