"""Making a worktree, finding it, and going there."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import FETCH, HERE, NAME, OWNER, Starting, Verb, argument, option


class EnterRequest(Starting):
    """Make a worktree to work in yourself, and print its absolute path once it is ready. As `awt
    enter` it also takes your shell there.

    Your uncommitted changes stay behind, unless you give `--carry`. A note counts them, in a
    checkout of up to about 20,000 files."""

    name: str | None = NAME


class ListRequest(Verb):
    """Show the worktrees, those that need you first, each with a word for how it stands and the
    reason.

    "What list says", above, explains the words. A row also has the changes, the commits behind the
    target, the test result, the last activity, the cost, and the title or command. A wide terminal
    adds the agent. A stack is indented, and placed by its most urgent member.

    An agent that changed nothing has no worktree. If it ran detached or as one of several, was
    denied something or needs you, it is listed as `waiting`, with its question. `ask --name` answers it, and
    `rm` ends its conversation.

    Further down are worktrees that are being made, and those that the tool did not make. Last come
    the past day's runs that wiped their work, or failed and left work or a log, unless the name is
    in use again; and what `--land` has landed in the past three days, the latest twenty in full. The
    last line adds them all up.

    For speed, it does not count edits that index flags hide from git, and does not try a running
    worktree for conflicts. `status` does both."""

    size: bool = option("--size", "Also show the disk space that each takes.")
    fetch: bool = FETCH


class StatusRequest(Verb):
    """Show one worktree in detail, with its agent's answer, tokens and cost. It may be queued, or have
    landed."""

    name: str | None = NAME
    fetch: bool = FETCH


class UiRequest(Verb):
    """Show `list` as a live dashboard, with the selected worktree's summary, diff, log and
    timeline. `?` explains its keys. It needs the extra `git-agentwt[ui]`.

    Tab goes through diff, log and timeline. `[` and `]` go through the changed files, and the right
    arrow into them; below 120 columns they then fill the screen. Enter goes to the worktree as
    `switch` does, `e` opens git's editor, `/` filters, `d` changes between dark and light, and `q`
    quits. It rings the bell when an agent starts waiting.

    `R` reverts a task that has landed, and `g` goes on with those that are paused.
    `v` opens `review`, and `f` does `list --fetch`. `a` attaches to the agent's own screen if it
    has one, and otherwise follows up, after any running turn.

    `n` asks in a new worktree, `t` tests, `m` lands or merges, `M` lands all, `x` removes, `r`
    rewinds, `u` undoes, and `s` stops. These and a follow-up first show their command line and what
    it will do, and wait for `y`. The command runs in the background, and finishes even if you quit.
    `o` shows what the latest ones have said.

    It shows 1,500 lines of a diff at a time, and a file over 1 MiB as binary. Commands, commits and
    agents' work show within a few seconds. An edit by hand shows after 5 seconds, or 40 times the
    processor time of a `list` if that is longer."""

    has_json = False


class SwitchRequest(Verb):
    """Go to a worktree or a branch, back to where you were (`-`), or to the main checkout (`@`).
    With no argument, pick one in `ui`. It opens a new shell there; after `install shell`, `awt
    switch` moves your own.

    Without a terminal it prints the path. You stay in your subfolder, as far as it exists there. A
    branch that no checkout has gets a worktree, as with `enter --on`."""

    name: str | None = argument("[NAME|BRANCH|-|@]")
    owner: str | None = OWNER


class PathRequest(Verb):
    """Print a worktree's absolute path."""

    name: str | None = NAME


class ExecRequest(Verb):
    """Run CMD, or your shell, in an existing worktree. Snapshots are taken meanwhile, and the
    worktree stays however CMD ends."""

    has_json = False
    name: str | None = NAME
    command: Sequence[str] = argument("[-- CMD [ARG]...]", repeatable=True)
    here: bool = HERE


class RenameRequest(Verb):
    """Rename a worktree, its folder and its branch. A branch that was not named after the worktree
    keeps its name.

    The branch keeps its upstream, which `push` follows. It is refused while a run or another
    process is at work there. It warns of what still has the old name: a virtualenv, a pushed
    branch, and an agent's conversation, which some clients find by the folder."""

    old: str = argument("OLD", required=True)
    new: str = argument("NEW", required=True)
    owner: str | None = OWNER
