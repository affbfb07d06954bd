"""The tools of the MCP server.

No postponed annotations here: the SDK builds the tools' schemas from them.
"""

import time
from dataclasses import asdict
from typing import Annotated, Any, Literal

import anyio
from pydantic import Field

from git_agent_wt.actions import compare, diff, leave, merge, rewind, run, timeline, trash, visit
from git_agent_wt.actions.list import overview
from git_agent_wt.actions.undo import UndoResult, operations
from git_agent_wt.actions.undo import undo as undo_one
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
from git_agent_wt.agents.mcp_results import (
    Compared,
    Crossed,
    Diff,
    Entered,
    Exited,
    Landed,
    Listed,
    Operations,
    Ran,
    Snapshots,
    Waited,
)
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard import leases
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.landing.cross import cross_test
from git_agent_wt.landing.land import land
from git_agent_wt.landing.outcomes import LandResult
from git_agent_wt.landing.publish import MergeResult
from git_agent_wt.runs import log_file, verdict
from git_agent_wt.runs.verdict import RunResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.status import report
from git_agent_wt.status.report import Landing
from git_agent_wt.trash.store import how_long_restorable
from git_agent_wt.verbs.cleaning import ExitRequest, RestoreRequest
from git_agent_wt.verbs.history import RewindRequest, SnapshotRequest, TimelineRequest, UndoRequest
from git_agent_wt.verbs.landing import REBASE, LandRequest, MergeRequest
from git_agent_wt.verbs.running import CompareRequest, RunRequest
from git_agent_wt.verbs.working import EnterRequest
from git_agent_wt.workspace import supervisor
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.exits import ExitResult

NewName = Annotated[
    str | None, Field(description="A name for the new worktree; one is made up if omitted.")
]
Wait = Annotated[
    float, Field(ge=0, description="How long to wait, in seconds. Runs go on afterwards.")
]

_WAIT_SECONDS = 45.0  # Codex gives a call 60
_DIFF_CHARACTERS = 20_000
_DIFF_FILES = 200
_OUTPUT_BYTES = 4_000
_MOST_SNAPSHOTS = 100
_AFTER_STAYING = {
    "conflicts": "Resolve a conflict in that worktree's files, then land it again.",
    "failed": "Mend what failed in that worktree, then land it again.",
    "held": "Pass accept_tests only if the user wants the existing tests changed.",
    "blocked": "Land a blocked worktree together with the one that it is stacked on.",
}
_INSTEAD_OF_FORCE = (
    'Land the work with {tool}, or keep it with action "keep". '
    "Only if it is not wanted, pass discard_changes: true; restore_worktree can undo that."
)


def _landing_tool(repo: Repo) -> str:
    return "land_worktrees" if repo.landing_verb == "land" else "merge_worktree"


def _with_warnings(repo: Repo, message: str) -> str:
    return "\n".join([message, *(f"Warning: {warning}" for warning in repo.reporter.warnings)])


def _entered(repo: Repo, worktree: report.Worktree, verb: str) -> Entered:
    connection.watch(repo, worktree.name)
    message = (
        f"{verb} worktree '{worktree.name}' at {worktree.path}, on branch {worktree.branch}. "
        "Read and write files under that absolute path "
        f"until you call {_landing_tool(repo)} or exit_worktree."
    )
    return Entered(
        str(worktree.path), worktree.branch, _with_warnings(repo, message), worktree.name
    )


@tool(ADDS, EnterRequest, without="on pr branch sparse")
async def enter_worktree(name: NewName = None, **options: Any) -> Entered:
    """Create a git worktree on a new branch, to work in without touching the user's checkout."""

    def act(repo: Repo) -> Entered:
        request = EnterRequest(name=name or None, owner=connection.claim(repo), **options)
        return _entered(repo, visit.enter(repo, request), "Entered")

    return await call(act)


@tool(REMOVES)
async def exit_worktree(
    name: str,
    action: Annotated[
        Literal["keep", "remove"], Field(description="Keep its folder and branch, or remove both.")
    ],
    discard_changes: Annotated[
        bool, Field(description="Remove it even though it holds unmerged work.")
    ] = False,
) -> Exited:
    """Leave a worktree. Removing one that holds work found nowhere else is refused, unless discard_changes is set."""

    def act(repo: Repo) -> Exited:
        request = ExitRequest(
            names=[name],
            remove=action == "remove",
            force=int(discard_changes),
            owner=connection.claim(repo),
            only_ours=True,
        )
        (result,) = leave.leave(repo, request)
        try:
            leave.raise_if_refused(repo, request, [result])
        except RefusedError as error:
            hint = _INSTEAD_OF_FORCE.format(tool=_landing_tool(repo))
            raise RefusedError(error.message, error.findings, hint) from None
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


@tool(RUNS, RunRequest, without="on pr branch sparse timeout keep detach confine here after")
async def run_agent(
    command: Annotated[
        list[str] | str, Field(description="A list of arguments, or one shell command line.")
    ] = "",
    name: NewName = None,
    isolation: Literal["worktree"] = "worktree",
    timeout_seconds: Annotated[
        float | None, Field(gt=0, description="Ends the command after this long.")
    ] = None,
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
    **options: Any,
) -> Ran:
    """Give an agent a prompt, or run a command, in a new worktree. That is preserved if something changes
    and the run succeeds, and is cleaned up otherwise. If the outcome is "running", use wait_worktrees."""
    deadline = time.monotonic() + wait_seconds
    request = RunRequest(
        command=_arguments(command),
        name=name or None,
        timeout=timeout_seconds,
        owner=connection.owner,
        **options,
    )
    worktree, started = await call(
        lambda repo: run.run_detached(repo, run.command_or_prompt(repo, request, prompt, agent))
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
        message=_next_step(worktree.repo, result) + result.marker,
    )


def _next_step(repo: Repo, result: RunResult) -> str:
    if result.outcome == "running":
        return "It is still running: call wait_worktrees.\n"
    if result.outcome == "preserved":
        return f"See its changes with diff_worktree, and land them with {_landing_tool(repo)}.\n"
    if result.trash_id:
        return "Its work is in the trash: restore_worktree brings it back.\n"
    return ""


@tool(READS)
async def list_worktrees() -> Listed:
    """List the worktrees, with their state and how much each has changed."""

    def listed(repo: Repo) -> Listed:
        found = overview(repo)
        waiting = [asdict(each) for each in found.waiting]
        return Listed(found.worktrees, waiting, repo.reporter.warnings)

    return await call(listed)


@tool(READS)
async def diff_worktree(
    name: str,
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
        with diff.sides(repo, name, other or None) as between:
            patch = diff.text(between, paths=paths or ())
            changed = diff.changed_files(between, paths or ())
        truncated = len(patch) > _DIFF_CHARACTERS
        if truncated:
            note = f"truncated at {_DIFF_CHARACTERS} of {len(patch)} characters"
            patch = f"{patch[:_DIFF_CHARACTERS]}\n[{note}: pass paths to see the rest]"
        return Diff(patch, changed[:_DIFF_FILES], truncated, repo.reporter.warnings)

    return await call(act)


@tool(READS, CompareRequest, without="everything test cross")
async def compare_worktrees(names: list[str] | None = None, **options: Any) -> Compared:
    """Compare attempts: size, run time, stored test result, conflicts with the target and overlaps. With no
    arguments, the latest group, else all worktrees. It runs no tests; run_agent and merge_worktree can."""

    def act(repo: Repo) -> Compared:
        chosen = compare.choose(repo, CompareRequest(names=names or (), **options))
        attempts = compare.compare(repo, chosen, default_test=False)
        compare.require_measured(attempts)
        return Compared(attempts, repo.reporter.warnings)

    return await call(act)


@tool(ADDS, CompareRequest, without="everything cross")
async def cross_test_worktrees(names: list[str] | None = None, **options: Any) -> Crossed:
    """Run attempts' tests on one another, and recommend one."""
    request = CompareRequest(names=names or (), **options)

    def act(repo: Repo) -> Crossed:
        result = cross_test(repo, compare.choose(repo, request), request.test)
        why = "; ".join([result.why, *result.remarks])
        return Crossed(result.cross, result.recommended, why, repo.reporter.warnings)

    return await call(act)


@tool(REMOVES, MergeRequest, without="no_rebase")
async def merge_worktree(
    name: str,
    rebase: Annotated[bool | None, Field(description=REBASE.help)] = None,
    **options: Any,
) -> MergeResult:
    """Land all of a worktree's changes, committed or not, on its target branch, then remove the worktree.
    On a conflict or a failed test, nothing is changed. The tool undo takes a merge back."""
    request = MergeRequest(
        names=[name], rebase=bool(rebase), no_rebase=rebase is False, quiet=True, **options
    )

    def act(repo: Repo) -> MergeResult:
        select.several(repo, select.Selection([name], only_ours=True))
        return merge.merge(repo, request.replace(owner=connection.claim(repo)))

    return await call(act)


@tool(REMOVES, LandRequest, without="everything rebase no_rebase no_test each timeout")
async def land_worktrees(
    names: Annotated[
        list[str] | None, Field(description="Without names or a group, all finished ones.")
    ] = None,
    **options: Any,
) -> Landed:
    """Test worktrees together on their target, land those that pass, and say why the rest stayed."""
    everything = names is None and options.get("group") is None
    request = LandRequest(names=names or (), everything=everything, **options)

    def act(repo: Repo) -> Landed:
        if names == [] and request.group is None:
            raise AgentwtError("usage", "names is empty; leave it out to land all finished ones")
        if not (request.test or repo.config.test).strip():
            raise AgentwtError("usage", "no test is configured: pass test, or use merge_worktree")
        if names:
            select.several(repo, select.Selection(names, only_ours=True))
        result = land(repo, request.replace(owner=connection.claim(repo)))
        landings = list(map(_landing, result.landings))
        message = _after_landing(result)
        warnings = list(result.warnings)
        return Landed(landings, result.operation, result.test_runs, result.flaky, message, warnings)

    return await call(act)


def _landing(landing: Landing) -> dict[str, Any]:
    """As in `land --json`, but for the hint, which is a command line."""
    return {key.rstrip("_"): value for key, value in vars(landing).items() if key != "hint"}


def _after_landing(result: LandResult) -> str:
    if result.target_fails:
        return f"The test fails on {result.target} itself, so nothing landed. Land a fix first."
    steps = [_AFTER_STAYING[each.outcome] for each in result.stayed]
    if len(result.operations) > 1:
        steps.append(f"To take back all that landed, call undo {len(result.operations)} times.")
    elif result.operation:
        steps.append("The tool undo takes back all that landed.")
    return " ".join(dict.fromkeys(steps))


@tool(ADDS, RestoreRequest)
async def restore_worktree(
    name: Annotated[str, Field(description="The removed worktree's name, or its trash id.")],
    **options: Any,
) -> Entered:
    """Bring back a removed worktree, with its files, commits and index."""

    def act(repo: Repo) -> Entered:
        request = RestoreRequest(name=name, owner=connection.claim(repo), **options)
        return _entered(repo, trash.restore(repo, request), "Restored")

    return await call(act)


@tool(REMOVES, UndoRequest, without="listing")
async def undo(
    name: Annotated[
        str | None,
        Field(description="A worktree's name, or an operation's id. Without it, your latest."),
    ] = None,
    **options: Any,
) -> UndoResult:
    """Undo a merge, apply, sync, commit or removal. After a merge, the target branch goes back and
    the worktree returns with its work. It is refused if what was written has changed since."""
    request = UndoRequest(name=name, **options)
    return await call(lambda repo: undo_one(repo, request.replace(owner=connection.claim(repo))))


@tool(READS)
async def list_operations() -> Operations:
    """List what undo can reverse, newest first."""
    return await call(lambda repo: Operations(operations(repo), repo.reporter.warnings))


@tool(READS)
async def timeline_worktree(name: str) -> Snapshots:
    """List a worktree's latest snapshots, oldest first. They are taken within seconds of a change.
    One whose "lost" is not 0 comes just after work vanished."""

    def act(repo: Repo) -> Snapshots:
        found = timeline.timeline(repo, TimelineRequest(name=name)).snapshots
        return Snapshots(found[-_MOST_SNAPSHOTS:], len(found), repo.reporter.warnings)

    return await call(act)


@tool(ADDS, SnapshotRequest)
async def snapshot_worktree(name: str, **options: Any) -> timeline.SnapshotResult:
    """Take a snapshot of a worktree now, as before a risky step. rewind_worktree goes back to it."""
    return await call(lambda repo: timeline.snapshot(repo, SnapshotRequest(name=name, **options)))


@tool(REMOVES, RewindRequest)
async def rewind_worktree(
    name: str,
    when: Annotated[
        int | str | None,
        Field(
            description="A snapshot's number, or an age such as 5m. Without it, before the latest loss."
        ),
    ] = None,
    paths: Annotated[
        list[str] | None, Field(description="Rewind only these files or folders.")
    ] = None,
    **options: Any,
) -> rewind.RewindResult:
    """Put a worktree's files, index and HEAD back as they were at a snapshot. The tool undo reverses it."""
    moment = name if when is None else f"{name}:{when}"
    request = RewindRequest(name=moment, paths=paths or (), **options)

    def act(repo: Repo) -> rewind.RewindResult:
        result = rewind.rewind(repo, request.replace(owner=connection.claim(repo)))
        if result.restored and not request.dry_run:
            connection.watch(repo, result.name)
        return result

    return await call(act)


def serve() -> None:
    """Serves one client on stdin and stdout, until it closes them."""
    try:
        server.run("stdio")
    finally:
        connection.close()
