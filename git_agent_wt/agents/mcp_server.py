"""The tools of the MCP server.

No postponed annotations here: the SDK builds the tools' schemas from them.
"""

from dataclasses import asdict
from typing import Annotated, Any, Literal

from pydantic import Field

from git_agent_wt.actions import compare, diff, leave, merge, rewind, sync, timeline, trash, visit
from git_agent_wt.actions.list import as_landed, as_waiting, overview
from git_agent_wt.actions.undo import UndoResult, operations
from git_agent_wt.actions.undo import undo as undo_one
from git_agent_wt.agents import mcp_runs as mcp_runs  # which registers its tools
from git_agent_wt.agents.mcp_connection import (
    ADDS,
    FETCHES,
    READS,
    REMOVES,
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
    Snapshots,
    Synced,
    landing_of,
)
from git_agent_wt.agents.mcp_wording import landing_tool, way_to_deliver
from git_agent_wt.errors import AgentwtError
from git_agent_wt.guard.findings import RefusedError
from git_agent_wt.landing.cross import cross_test
from git_agent_wt.landing.land import land
from git_agent_wt.landing.outcomes import LandResult
from git_agent_wt.landing.publish import MergeResult
from git_agent_wt.state.repository import Repo
from git_agent_wt.status import report
from git_agent_wt.trash.store import how_long_restorable
from git_agent_wt.verbs.cleaning import ExitRequest, RestoreRequest
from git_agent_wt.verbs.history import RewindRequest, SnapshotRequest, TimelineRequest, UndoRequest
from git_agent_wt.verbs.landing import REBASE, LandRequest, MergeRequest, SyncRequest
from git_agent_wt.verbs.running import CompareRequest
from git_agent_wt.verbs.working import EnterRequest
from git_agent_wt.worktrees import select
from git_agent_wt.worktrees.exits import ExitResult

_DIFF_CHARACTERS = 20_000
_DIFF_FILES = 200
_MOST_SNAPSHOTS = 100
_AFTER_STAYING = {
    "conflicts": "For a conflict, pass fix, or call sync_worktree and resolve it there.",
    "failed": "Mend what failed in that worktree, then land it again.",
    "held": "Pass accept only if the user has seen why it is held, and wants it so.",
    "blocked": "Land a blocked worktree together with the one that it is stacked on.",
}
_INSTEAD_OF_FORCE = (
    'Either {delivering}, or keep it with action "keep". '
    "Only if it is not wanted, pass discard_changes: true; restore_worktree can undo that."
)


def _with_warnings(repo: Repo, message: str) -> str:
    warnings = [f"Warning: {warning}" for warning in repo.reporter.warnings]
    return "\n".join([message, *warnings])


def _entered(repo: Repo, worktree: report.Worktree, verb: str) -> Entered:
    connection.watch(repo, worktree.name)
    message = (
        f"{verb} worktree '{worktree.name}' at {worktree.path}, on branch {worktree.branch}. "
        "Read and write files under that absolute path "
        f"until you call {landing_tool(repo)} or exit_worktree."
    )
    return Entered(
        str(worktree.path), worktree.branch, _with_warnings(repo, message), worktree.name
    )


@tool(ADDS, EnterRequest, without="on pr branch sparse")
async def enter_worktree(name: str | None = None, **options: Any) -> Entered:
    """Create a git worktree on a new branch, to work in without touching the user's checkout."""

    def act(repo: Repo) -> Entered:
        request = EnterRequest(name=name or None, owner=connection.claim(repo), **options)
        return _entered(repo, visit.enter(repo, request), "Entered")

    return await call(act)


@tool(REMOVES)
async def exit_worktree(
    name: str,
    action: Literal["keep", "remove"],
    discard_changes: bool = False,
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
            hint = _INSTEAD_OF_FORCE.format(delivering=way_to_deliver(select.one(repo, name)))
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


@tool(READS)
async def list_worktrees() -> Listed:
    """List the worktrees, with their state and changes, and what has lately landed."""

    def listed(repo: Repo) -> Listed:
        found = overview(repo)
        waiting = [asdict(as_waiting(each)) for each in found.waiting]
        landed = [asdict(as_landed(each)) for each in found.landed]
        return Listed(found.worktrees, waiting, repo.reporter.warnings, landed, found.cost_usd)

    return await call(listed)


@tool(READS)
async def diff_worktree(
    name: str,
    other: Annotated[str | None, Field(description="A worktree to compare it with.")] = None,
    paths: list[str] | None = None,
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
    """Compare attempts: size, time, stored test result, conflicts and overlaps. By default the
    latest group, else all. It runs no tests."""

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
    """Land a worktree's changes, committed or not, on its target branch, and remove it. A conflict
    or a failed test changes nothing."""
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
        landings = list(map(landing_of, result.landings))
        message = _after_landing(result)
        warnings = list(result.warnings)
        return Landed(landings, result.operation, result.test_runs, result.flaky, message, warnings)

    return await call(act)


def _after_landing(result: LandResult) -> str:
    if result.target_fails:
        return f"The test fails on {result.target} itself, so nothing landed. Land a fix first."
    steps = [_AFTER_STAYING[each.outcome] for each in result.stayed]
    if len(result.operations) > 1:
        steps.append(f"To take back all that landed, call undo {len(result.operations)} times.")
    elif result.operation:
        steps.append("The tool undo takes back all that landed.")
    return " ".join(dict.fromkeys(steps))


@tool(FETCHES)
async def sync_worktree(name: str, fetch: bool = False) -> Synced:
    """Commit a worktree's work, and merge its target into it. Conflicts are left in its files."""

    def act(repo: Repo) -> Synced:
        select.several(repo, select.Selection([name], only_ours=True))
        request = SyncRequest(name=name, fetch=fetch, owner=connection.claim(repo))
        synced = sync.sync(repo, request)
        message = f"It has all of {synced.source}."
        if synced.conflicts:
            worktree = select.one(repo, name)
            then = way_to_deliver(worktree)
            message = f"Resolve the conflicts under {worktree.folder}, then {then}."
        message += "".join(f" Warning: {each}." for each in repo.reporter.warnings)
        return Synced(
            synced.commit, synced.conflicts, synced.operation, _with_warnings(repo, message)
        )

    return await call(act)


@tool(ADDS, RestoreRequest)
async def restore_worktree(
    name: str,
    **options: Any,
) -> Entered:
    """Bring back a removed worktree, by name or trash id."""

    def act(repo: Repo) -> Entered:
        request = RestoreRequest(name=name, owner=connection.claim(repo), **options)
        return _entered(repo, trash.restore(repo, request), "Restored")

    return await call(act)


@tool(REMOVES, UndoRequest, without="listing")
async def undo(
    name: Annotated[
        str | None,
        Field(description="A worktree, or an operation's id. Default: your latest."),
    ] = None,
    **options: Any,
) -> UndoResult:
    """Undo a landing, sync, rewind or removal, unless what it wrote has changed since. A landed
    worktree returns with its work."""
    request = UndoRequest(name=name, **options)
    return await call(lambda repo: undo_one(repo, request.replace(owner=connection.claim(repo))))


@tool(READS)
async def list_operations() -> Operations:
    """List what undo can reverse, newest first."""
    return await call(lambda repo: Operations(operations(repo), repo.reporter.warnings))


@tool(READS)
async def timeline_worktree(name: str) -> Snapshots:
    """List a worktree's latest snapshots, oldest first.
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
        Field(description="A number, or an age such as 5m. Default: before the last loss."),
    ] = None,
    paths: list[str] | None = None,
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
