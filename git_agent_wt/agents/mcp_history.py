"""The MCP tools that look back and go back: the journal and the timeline.

No postponed annotations here: the SDK builds the tools' schemas from them.
"""

from typing import Annotated

from pydantic import Field

from git_agent_wt.actions import rewind, snapshot, timeline
from git_agent_wt.actions.undo import UndoResult, operations
from git_agent_wt.actions.undo import undo as undo_one
from git_agent_wt.agents.mcp_connection import ADDS, READS, REMOVES, call, connection, tool
from git_agent_wt.agents.mcp_results import Operations, Snapshots
from git_agent_wt.guard.inspection import Caller
from git_agent_wt.state.repository import Repo

Name = Annotated[str, Field(description="The worktree's name.")]
_MOST_SNAPSHOTS = 100


@tool(REMOVES)
async def undo(
    name: Annotated[
        str | None,
        Field(description="A worktree's name, or an operation's id. Without it, your latest."),
    ] = None,
    dry_run: bool = False,
) -> UndoResult:
    """Undo a merge, apply, sync, commit or removal. After a merge, the target branch goes back and
    the worktree returns with its work. It is refused if what was written has changed since."""
    return await call(lambda repo: undo_one(repo, name, Caller(connection.claim(repo)), dry_run))


@tool(READS)
async def list_operations() -> Operations:
    """List what undo can reverse, newest first."""
    return await call(lambda repo: Operations(operations(repo), repo.reporter.warnings))


@tool(READS)
async def timeline_worktree(name: Name) -> Snapshots:
    """List a worktree's latest snapshots, oldest first. They are taken within seconds of a change.
    One whose "lost" is not 0 comes just after work vanished."""

    def act(repo: Repo) -> Snapshots:
        found = timeline.timeline(repo, name).snapshots
        return Snapshots(found[-_MOST_SNAPSHOTS:], len(found), repo.reporter.warnings)

    return await call(act)


@tool(ADDS)
async def snapshot_worktree(name: Name, label: str | None = None) -> snapshot.SnapshotResult:
    """Take a snapshot of a worktree now, as before a risky step. rewind_worktree goes back to it."""
    return await call(lambda repo: snapshot.snapshot(repo, name, label))


@tool(REMOVES)
async def rewind_worktree(
    name: Name,
    when: Annotated[
        int | str | None,
        Field(
            description="A snapshot's number, or an age such as 5m. Without it, before the latest loss."
        ),
    ] = None,
    paths: Annotated[
        list[str] | None, Field(description="Rewind only these files or folders.")
    ] = None,
    dry_run: bool = False,
) -> rewind.RewindResult:
    """Put a worktree's files, index and HEAD back as they were at a snapshot. The tool undo reverses it."""
    moment = name if when is None else f"{name}:{when}"

    def act(repo: Repo) -> rewind.RewindResult:
        result = rewind.rewind(repo, moment, Caller(connection.claim(repo)), paths or (), dry_run)
        if result.restored and not dry_run:
            connection.watch(repo, result.name)
        return result

    return await call(act)
