"""Seeing a worktree's changes, and getting them onto a branch, a remote or your checkout."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import (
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
    """That holds after a `sync` too. If one commit conflicts though their sum does not, nothing
    changes and it exits 4. `sync --rebase` leaves any other conflict as a paused merge.""",
)
ACCEPT = option(
    "--accept",
    "Take work that would be held, since you have looked at it.",
    "It never takes work that fails the test. See WHAT IS HELD.",
)


class DiffRequest(Verb):
    """Show a worktree's changes, committed or not, or how OTHER differs from it. It takes the
    options of `git diff`, and uses its colours and pager.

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
    no_rebase: bool = option("--no-rebase", "Merge as git does, whatever the settings say.")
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
        """Once it has landed, those whose run has ended or was killed go to the trash, unless you
        chose to keep them. `land` spares those that were given another prompt.""",
    )
    accept: bool = ACCEPT
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER
    shell_follows: bool = False
    """The caller's shell will be moved out of the worktree, so it is no reason to leave that."""


class MergeRequest(Merging):
    """Merge a worktree's changes, committed or not, into its target, the branch that it was made
    from. Then remove the worktree. Nothing is tested unless you give `--test`.

    A conflict, an edit of yours in the way, or a failed test changes nothing and exits 4.

    The result is what git's own merge or rebase would give in the target's checkout, with the same
    identity, signing, attributes and hooks. Uncommitted work is committed first (see COMMIT
    MESSAGES), and its new files are named. The target's checkout is updated, your other edits stay,
    and your branch is never switched.

    By default it fast-forwards if it can, and otherwise makes a merge commit. If the worktree has
    other commits that the target lacks, such as its base, only its own are copied over. If those
    no longer apply one by one, as after a conflict was resolved in a merge, they land as one.

    Several worktrees land in order, each with an `undo` of its own. One that conflicts, or fails a
    hook, its set-up or the test, is skipped with those stacked on it, and the exit status is then
    4. Merges that run at once take turns.

    It warns if a test has failed on these very files, and before it commits in a folder that a
    process has open. A merge that has landed is a success even if the worktree cannot be
    removed."""

    test: str | None = TEST
    quiet: bool = False
    """The test's output is for the error's message, since no one sees stderr."""


class LandRequest(Merging):
    """Test worktrees together on top of their target, the branch that they were made from. Merge
    and remove all that pass, and say why the rest stayed. The test is `--test`, else
    `agentwt.test`.

    The target only ever moves to code that passed, and one `undo` takes the whole call back; with
    `--fix` it can take more. The commits and hooks are those of `merge`. It exits 0 if all landed
    or there was nothing to land, and 4 otherwise. It takes at most 256 worktrees, all with one
    target; in a stack, the lowest one's target counts. See LANDING."""

    everything: bool = option("--all", "Every finished worktree.", "See LANDING.")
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
        "--accept-tests", "Like `--accept`, but only for changes to tests and to how they are run."
    )
    fix: bool = FIX
    is_unattended: bool = False
    """It is for `ask --land`, which makes a straight line."""

    def to_repeat(self) -> list[str]:
        """The options that the next `land` needs too, to have the same test, target and owner."""
        given = {"--test": self.test, "--into": self.into, "--owner": self.owner}
        words = [f"{flag}={value}" for flag, value in given.items() if value]
        return [*words, "--no-test"] if self.no_test else words


class ApplyRequest(Verb):
    """Copy a worktree's changes, or only those to each PATH, into your checkout as unstaged edits.
    Either all apply or none does. The worktree stays.

    It cannot apply a change to a submodule, or a deletion outside your sparse checkout, and then
    exits 4. Use `merge` for those."""

    name: str = argument("NAME[:WHEN]", required=True)
    paths: Sequence[str] = PATHS
    owner: str | None = OWNER


class SyncRequest(Verb):
    """Bring a worktree up to date: commit its work, and merge its target into it. Conflicts are
    left there for you or an agent to resolve, and it exits 4.

    They are the conflicts that `merge` would meet. Edit each file until it has no markers, or give
    it to `git add`; `land`, `merge` or `commit` then concludes the merge.

    What the target has dropped since, as by an amend, goes from the worktree too. What it never
    had, such as carried work, stays. Clean submodules follow, from your own copies. If set-up has
    edited a tracked file, the target's version wins."""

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
    """Commit a worktree's uncommitted work on its branch. It needs `-m`, unless its agent has given
    a message or `agentwt.messageCommand` is set.

    After `--carry` the branch also holds what was carried, with a warning."""

    name: str | None = NAME
    message: str | None = MESSAGE
    owner: str | None = OWNER


class PushRequest(Verb):
    """Commit a worktree's uncommitted work, and push its branch. It never forces, and never pushes
    to the target. A push cannot be undone.

    The branch goes to its upstream, or else under its own name. The remote is the one that git
    would push to, else the target's, `origin`, or the only one. The default branch, and its
    upstream and the target's, are never pushed to either. If the remote's branch has other commits,
    it exits 4.

    It refuses a branch that holds work from `--carry`, or from a worktree that was removed without
    landing, even after a rebase, amend or squash. It warns of other unpushed commits that go along.
    `--dry-run` lists the commits that the remote lacked at the last fetch. What goes out is the
    commit that was checked, so a `pre-push` hook gets its id as the local ref.

    It also refuses commits that hold a secret from an env file; see WHAT IS HELD. Without `-m`,
    the message is as COMMIT MESSAGES says."""

    name: str | None = NAME
    message: str | None = MESSAGE
    pr: bool = option(
        "--pr",
        "Then open a pull request, with `gh` or `glab`.",
        "If one is open already, it prints that one's address. See PULL REQUESTS.",
    )
    accept: bool = ACCEPT
    dry_run: bool = DRY_RUN
    owner: str | None = OWNER
