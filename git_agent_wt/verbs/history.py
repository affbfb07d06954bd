"""Looking back and going back: the journal, and each worktree's timeline."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import DRY_RUN, NAME, OWNER, PATHS, Verb, argument, option


class UndoRequest(Verb):
    """Reverse one `merge`, `apply`, `sync`, `commit`, `rewind`, `rename` or `rm`: your latest, that
    of worktree NAME, or operation ID. Again, it is the one before. An undo is recorded too, so
    `undo` with its ID is a redo.

    Inside a worktree that the tool made, it is that worktree's latest. Otherwise it is the latest
    that was asked for under your `--owner`, and never an automatic clean-up. A worktree that held
    nothing does not come back; its `rm` is only passed.

    After a merge, the target and its checkout go back, your own edits stay, and the worktree and
    the discarded attempts return with their work unlanded. If something that the operation wrote
    has changed since, or a remote branch has its commit, nothing changes, it exits 4, and the hint
    gives the `git revert`. A caller that names another owner is refused."""

    name: str | None = argument("[NAME|ID]")
    listing: bool = option("--list", "Show the journal, newest first.")
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER


class RewindRequest(Verb):
    """Put a worktree's files, index and HEAD back as they were at a snapshot, or only the files at
    each PATH. WHEN is a snapshot's number or label, or an age such as `5m`. With no WHEN it goes to
    just before the latest loss of work that has not been rewound, or else one snapshot back, and says
    which.

    See THE TIMELINE. It takes a snapshot first, and `undo` reverses it. It deletes only files which
    that snapshot holds, and none that is ignored, now or by the rules of then. A worktree in the
    trash is restored first, and a missing one rebuilt. It is refused while a run is alive there,
    and without PATH during a paused rebase or its kin.

    It names the commits that it takes off the branch, and the files that are no longer ignored,
    which count as no change until they are edited or added. Rather than take commits that were made
    elsewhere off a branch of yours, it detaches HEAD."""

    name: str | None = argument("[NAME[:WHEN]]")
    paths: Sequence[str] = PATHS
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER


class TimelineRequest(Verb):
    """Show a worktree's snapshots, oldest first: when and why each was taken, how many files its
    changes touched then, and what had changed since the one before. `LOST` marks where work
    vanished. The worktree may be in the trash."""

    name: str | None = NAME


class SnapshotRequest(Verb):
    """Take a snapshot of a worktree now: HEAD, what is staged, and every file that is not ignored.

    If nothing has changed, the newest gets the label, unless it has one."""

    name: str | None = NAME
    label: str | None = option("-m --message MSG", "The snapshot's label.")
