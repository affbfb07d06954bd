"""Seeing a worktree's changes, and getting them onto a branch, a remote or your checkout."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import (
    ALL,
    DRY_RUN,
    FETCH,
    FIX,
    GROUP,
    KEEP,
    NAME,
    NAMES,
    OWNER,
    PATHS,
    TEST,
    Verb,
    argument,
    option,
)

MESSAGE = option("-m --message MSG", "The commit message.")
REBASE = option(
    "--rebase",
    "Put its own commits on top of the target, in a straight line.",
    """That holds after a `sync` too. If one of them conflicts and the whole does not, nothing
    changes and it exits 4. `sync --rebase` leaves any other conflict as a paused merge.""",
)


class DiffRequest(Verb):
    """Show a worktree's changes, committed or not, or how OTHER differs from it, through git's own
    diff, colours and pager.

    Paths are relative to your directory. Like `compare`, it is safe beside a running agent."""

    parsing = {"ignore_unknown_options": True}
    words: Sequence[str] = argument("[NAME[:WHEN] [OTHER]] [GIT-DIFF-OPTION]...", repeatable=True)
    paths: Sequence[str] = PATHS


class Merging(Verb):
    """The options that `merge` and `land` share."""

    names: Sequence[str] = NAMES
    into: str | None = option(
        "--into BRANCH",
        "Land on this branch instead of the target.",
        "What came from the target, as by `sync`, is left out.",
        completes="refs",
    )
    rebase: bool = REBASE
    no_rebase: bool = option("--no-rebase", "Use the style `merge`, whatever the settings say.")
    squash: bool = option(
        "--squash",
        "Land everything as one commit.",
        "Without `-m`, its message is the agent's, and those of the worktree's own commits.",
    )
    message: str | None = MESSAGE
    keep: bool = KEEP
    discard_others: bool = option(
        "--discard-others",
        "Then remove the finished attempts of its group.",
        """Once it has landed, the preserved and crashed ones go to the trash. `land` spares those
        that were asked another prompt.""",
    )
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER
    shell_follows: bool = False
    """The caller's shell will be moved out of the worktree, so it is no reason to leave that."""


class MergeRequest(Merging):
    """Land a worktree's own changes, committed or not, on its target, then remove it. A conflict,
    an edit of yours in the way, or a failed test changes nothing and exits 4. Several land in
    order.

    The result is what git's own merge or rebase would give in the target's checkout, under its
    identity, signing, attributes and hooks. Uncommitted work is committed first, without `-m` as
    COMMIT MESSAGES says, and its new
    files are named. The target's checkout is updated, your other edits stay, and your branch is
    never switched. The style `merge` fast-forwards if the target has not moved, and otherwise makes
    a merge commit. If the target lacks something else that the worktree has, such as its base, only
    the worktree's own commits are replayed. Where those do not add up to its changes, they land as
    one commit.

    Of several, each lands on the result of the last and as an operation of its own. One that
    conflicts, or fails a hook, its set-up or the test, is skipped with those stacked on it, and the
    exit status is then 4. Concurrent merges queue.
    It warns if a test has failed on these very files, and before it commits in a folder that a
    process has open. A merge that landed is a success even if the worktree cannot be removed."""

    test: str | None = TEST
    quiet: bool = False
    """The test's output is for the error's message, since no one sees stderr."""


class LandRequest(Merging):
    """Test worktrees together on top of their target, and land all that pass. The target only ever
    moves to a tree that passed, and one `undo` takes the whole call back.

    It is `merge` for work that you have not tested yourself, with the same commits and hooks. The
    test is `--test`, else `agentwt.test`. It exits 0 if all landed or there was nothing to land,
    and 4 otherwise. It takes at most 256 worktrees, of one target; a stack counts as one. See
    LANDING for the outcomes, and for who is blamed."""

    everything: bool = ALL
    group: str | None = GROUP
    test: str | None = TEST
    no_test: bool = option("--no-test", "Land without a test.")
    timeout: float | None = option(
        "--timeout TIME",
        "Fail a run of the test that takes longer.",
        "The default is `agentwt.testTimeout`.",
    )
    each: bool = option(
        "--each",
        "Test after each worktree, not only after the last.",
        "The target is then green at every step of its history.",
    )
    accept_tests: bool = option(
        "--accept-tests", "Land work that passes only with its changes to existing tests."
    )
    fix: bool = FIX

    def to_repeat(self) -> list[str]:
        """The options that the next `land` needs too, to have the same test, target and owner."""
        given = {"--test": self.test, "--into": self.into, "--owner": self.owner}
        words = [f"{flag}={value}" for flag, value in given.items() if value]
        return [*words, "--no-test"] if self.no_test else words


class ApplyRequest(Verb):
    """Put a worktree's changes, or those to each PATH, in your checkout as unstaged edits, all or
    nothing. The worktree stays.

    A change of a submodule, or a deletion outside your sparse checkout, can only be merged, and
    exits 4."""

    name: str = argument("NAME[:WHEN]", required=True)
    paths: Sequence[str] = PATHS
    owner: str | None = OWNER


class SyncRequest(Verb):
    """Commit uncommitted work, and merge the target into the worktree. It finds the conflicts that
    `merge` would, leaves them there, and exits 4.

    Once each of their files is edited and has no markers, or is given to `git add`, `merge` or
    `commit` concludes the merge. What the target has dropped since, as by an amend, goes from the
    worktree too; what it never had, such as carried work, stays. Clean submodules follow, from your
    own copies, and set-up's edit of a tracked file gives way to the target's."""

    name: str | None = NAME
    rebase: bool = REBASE
    source: str | None = option(
        "--from REV",
        "Bring this commit in instead of the target.",
        "Like all that a sync brings, it does not land with the worktree.",
        completes="refs",
    )
    fetch: bool = FETCH
    message: str | None = MESSAGE
    owner: str | None = OWNER


class CommitRequest(Verb):
    """Commit a worktree's pending work on its branch, ready to push. It needs `-m`, unless its
    agent has given a message or `agentwt.messageCommand` is set.

    After `--carry` the branch also holds what was carried, with a warning."""

    name: str | None = NAME
    message: str | None = MESSAGE
    owner: str | None = OWNER


class PushRequest(Verb):
    """Commit a worktree's pending work, and push its branch: to its upstream, or else under its own
    name. It never forces: if the remote's branch has other commits, it exits 4.

    Without `-m`, the message is as for `merge`, but never the prompt. A commit that `sync`, `merge`
    or `land` has made earlier keeps its message, which may be the prompt's first line. The remote
    is the one that git would push to, else the target's, `origin`, or the only one. It never pushes
    to the target, the default branch or their upstreams. It refuses a branch that holds carried
    work, or that of a worktree which was removed unlanded, also after a rebase, amend or squash. It
    warns of other unpushed commits that go along. `--dry-run` lists the commits that the remote
    lacked at the last fetch. A push cannot be undone."""

    name: str | None = NAME
    message: str | None = MESSAGE
    pr: bool = option(
        "--pr",
        "Then open a pull request, with `gh` or `glab`.",
        "If one is open already, that is its address. See PULL REQUESTS.",
    )
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER
