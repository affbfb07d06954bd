"""Finishing with worktrees, and getting them back from the trash."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import (
    ALL,
    DRY_RUN,
    GROUP,
    KEEP,
    NAMES,
    OWNER,
    Verb,
    argument,
    option,
)


class RmRequest(Verb):
    """Move worktrees and their branches to the trash, unless that would lose work. `restore` brings
    one back. The same as `exit --remove`."""

    names: Sequence[str] = NAMES
    everything: bool = ALL
    group: str | None = GROUP
    older_than: float | None = option(
        "--older-than TIME",
        "Only those idle for this long (2h, 7d).",
        "That is with no command, commit or file change. Alone, it implies `--all`.",
    )
    landed: bool = option(
        "--landed",
        "Only those whose work has all landed.",
        "That includes kept ones. Alone, it implies `--all`.",
    )
    force: int = option(
        "-f --force --discard-changes",
        "Go ahead despite work at risk; twice: also though it is in use.",
        "See THE GUARD.",
        repeatable=True,
    )
    allow: Sequence[str] = option(
        "--allow KIND", "Override just this kind of finding.", repeatable=True, completes="findings"
    )
    no_verify: bool = option(
        "--no-verify", "Skip the `pre-remove` hook, and go on if teardown fails."
    )
    keep_branch: bool = option(
        "--keep-branch", "Remove only the folder.", "Its commits are then no finding."
    )
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER
    remove: bool = True
    """Only `exit` leaves this to its caller."""
    only_ours: bool = False
    """A name or path may not mean a worktree that the tool did not make."""


class ExitRequest(RmRequest):
    """Keep worktrees, which releases them from their owner and shields them from `gc`. With
    `--remove`, move folder and branch to the trash if the guard allows.

    With several it carries on past refusals."""

    keep: bool = KEEP
    remove: bool = option("--remove", "Remove instead of keeping.")


class CheckRequest(Verb):
    """Ask the guard about any linked worktree, ours or not. It exits 3 if there are findings.

    For one that the tool did not make, commits that only its branch has count too, since another
    tool may delete that."""

    name: str | None = argument("[NAME|PATH]")
    owner: str | None = OWNER


class GcRequest(Verb):
    """Remove worktrees that have landed or lain idle, if the tool made them, the guard passes them
    and they were not kept. Also mend interrupted commands, shrink and expire the trash, and expire
    kept dependencies.

    Preserved ones whose changes have all landed on the target or its upstream go at once, and so do
    crashed ones with no changes. The others go after `agentwt.idleDays` with no command, commit or
    file change."""

    dry_run: bool = DRY_RUN
    auto: bool = option(
        "--auto",
        "Run detached, and only if `agentwt.gcInterval` has passed.",
        "`enter`, `run` and the `post-checkout` hook do this.",
    )


class RestoreRequest(Verb):
    """Bring back a removed worktree with its files, modes, index, branch, reflog and any paused
    operation, or rebuild a missing one. Then run set-up again, and print its path.

    NAME means the latest entry of that name that holds something. A missing worktree is rebuilt
    from its branch and the newest snapshot that holds work, without its ignored files."""

    name: str = argument("NAME|ID", required=True, completes="trash")
    new_name: str | None = option(
        "--as NAME",
        "Restore under another name.",
        "Unless its branch is yours, that is named after it too.",
    )
    owner: str | None = OWNER


class TrashRequest(Verb):
    """Show what `restore` can bring back, with sizes."""

    empty: bool = option(
        "--empty",
        "Delete everything in the trash for good.",
        "The journal goes with it. It asks on a terminal, and elsewhere needs `--force`.",
    )
    force: bool = option("-f --force", "Empty it without asking.")
