"""Looking back and going back: the journal, and each worktree's timeline."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import DRY_RUN, NAME, OWNER, PATHS, Verb, argument, option


class UndoRequest(Verb):
    """Take back your latest `land`, `merge`, `apply`, `sync`, `commit`, `rewind`, `rename` or `rm`.
    Run it again for the one before. With NAME, or inside a worktree, it is that worktree's latest.
    ID comes from `--list`, and undoing an undo is a redo.

    Your latest is the latest that you asked for under your `--owner`: never an automatic clean-up,
    and a landing of `--land` counts from when you handed its task over. Being inside a
    worktree counts only if the tool made it. A caller that names another owner is refused.

    After `land` or `merge`, the target and its checkout go back, and your own edits stay. The
    worktrees and any discarded attempts return, with their work unlanded. A worktree that held
    nothing does not come back, though its removal counts as one step.

    If something that the command wrote has changed since, or a remote branch has its commit, `undo`
    changes nothing and exits 4. The hint then gives the nearest way back, such as `--revert`."""

    name: str | None = argument("[NAME|ID]")
    listing: bool = option(
        "--list", "Show what was done, newest first, with IDs.", "A `land` is listed as a merge."
    )
    revert: bool = option(
        "--revert",
        "Take only NAME's landing back, with a new commit.",
        """It works whatever has landed since or with it, wherever you stand, and after a push. The
        result must pass the test. A changelog loses just that work's lines; any other conflict
        exits 4. The worktree comes back as `waiting`, with its work on top of the revert and without
        its `--land`. A plain `undo` takes the revert back.""",
    )
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER


class RewindRequest(Verb):
    """Put a worktree back as it was at a snapshot: its files, index and HEAD, or only each PATH.
    WHEN is a number or label from `timeline`, or an age such as `5m`. Without WHEN, it goes to just
    before the latest loss of work, or else one snapshot back.

    It says which snapshot it chose, and passes over a loss that was rewound already. It takes a
    snapshot first, so `undo` reverses it. It deletes only files which that snapshot holds, and none
    that is ignored now or was then. A worktree that is in the trash, or whose folder is missing, is
    restored first.

    It refuses while a run is alive there. During a paused rebase or the like, it needs a PATH.

    It names the commits that it takes off the branch. If the branch is yours and has got commits
    from elsewhere, it leaves the branch alone and detaches HEAD. It also names files that are no
    longer ignored; they count as no change until they are edited or added. See THE TIMELINE."""

    name: str | None = argument("[NAME[:WHEN]]")
    paths: Sequence[str] = PATHS
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER


class TimelineRequest(Verb):
    """Show a worktree's snapshots, oldest first, for `rewind`. `LOST` marks where work vanished.

    Each has its time, its cause, how many files the worktree had changed by then, and what is new
    since the one before. The worktree may be in the trash."""

    name: str | None = NAME


class SnapshotRequest(Verb):
    """Take a snapshot of a worktree now: HEAD, what is staged, and every file that is not ignored.

    If nothing has changed, the newest gets the label, unless it has one."""

    name: str | None = NAME
    label: str | None = option("-m --message MSG", "The snapshot's label.")
