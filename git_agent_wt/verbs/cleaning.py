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
    one back.

    It is the same as `exit --remove`. See THE GUARD for what it refuses."""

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
        "Remove it even with work in it; given twice, even if it is in use.",
        "See THE GUARD.",
        repeatable=True,
    )
    allow: Sequence[str] = option(
        "--allow KIND",
        "Override only this kind of refusal.",
        "See THE GUARD.",
        repeatable=True,
        completes="findings",
    )
    no_verify: bool = option(
        "--no-verify", "Skip the `pre-remove` hook, and go on if teardown fails."
    )
    keep_branch: bool = option(
        "--keep-branch", "Remove only the folder.", "Its commits are then not at risk."
    )
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER
    remove: bool = True
    """Only `exit` leaves this to its caller."""
    only_ours: bool = False
    """A name or path may not mean a worktree that the tool did not make."""


class ExitRequest(RmRequest):
    """Finish with worktrees that you have entered. They are kept: they lose their owner, and `gc`
    leaves them alone. With `--remove`, it does what `rm` does.

    If one of several is refused, it goes on with the rest."""

    keep: bool = KEEP
    remove: bool = option("--remove", "Remove instead of keeping.")


class CheckRequest(Verb):
    """Say what removing a worktree would lose, and remove nothing. It exits 3 if `rm` would refuse.

    It takes any linked worktree. For one that the tool did not make, commits that only its branch
    has count too, since another tool may delete that branch."""

    name: str | None = argument("[NAME|PATH]")
    owner: str | None = OWNER


class GcRequest(Verb):
    """Move worktrees that have landed or lain idle to the trash. It never takes one that holds work
    found nowhere else, that you chose to keep, or that the tool did not make.

    One that a run left goes at once if all its changes are on the target or its upstream. So does
    one with no changes whose run was killed. The others go after `agentwt.idleDays` with no
    command, commit or file change. One whose folder is missing stays, since its disk may only be
    away.

    It also mends interrupted commands, shrinks the trash, and deletes expired trash and cached
    dependencies."""

    dry_run: bool = DRY_RUN
    auto: bool = option(
        "--auto",
        "Run detached, and only if `agentwt.gcInterval` has passed.",
        "`enter`, `run` and the `post-checkout` hook do this.",
    )


class RestoreRequest(Verb):
    """Bring back a removed worktree as it was, and print its path. If its folder was deleted
    without the tool, rebuild it from its snapshots.

    From the trash come its files, modes, index, branch, reflog and any paused rebase or merge.
    Set-up then runs again. NAME means the latest entry of that name that holds something.

    A deleted folder is rebuilt from its branch and the newest snapshot that holds work, without its
    ignored files."""

    name: str = argument("NAME|ID", required=True, completes="trash")
    new_name: str | None = option(
        "--as NAME",
        "Restore under another name.",
        "A branch that the tool made gets that name too.",
    )
    owner: str | None = OWNER


class TrashRequest(Verb):
    """Show what `restore` can bring back, with sizes."""

    empty: bool = option(
        "--empty",
        "Delete everything in the trash for good.",
        "Nothing earlier can then be undone. It asks on a terminal, and elsewhere needs `--force`.",
    )
    force: bool = option("-f --force", "Empty it without asking.")
