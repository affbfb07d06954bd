"""Making a worktree, finding it, and going there."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import FETCH, HERE, NAME, OWNER, Starting, Verb, argument, option


class EnterRequest(Starting):
    """Make a worktree, and print its absolute path once it is complete. As `awt enter` it also
    takes your shell there.

    In a checkout of up to about 20,000 files, a note counts your uncommitted changes that stayed
    behind."""

    name: str | None = NAME


class ListRequest(Verb):
    """Show each worktree's attention, changes, commits behind its target, test result, last
    activity, and title or command; a wide terminal adds branch and agent.

    An agent that changed nothing has no worktree. If it ran detached or as one of several, or was
    denied something, it is listed as waiting, with its last line, until `ask --name` answers it or
    `rm` ends its conversation.

    Those that need you come first, and a stack is indented, where its most urgent member would be.
    Below come those that are being made, those that the tool did not make, and the last day's wiped
    runs and failed ones that left work or a log, unless the name is in use again. For speed, its
    counts leave out edits that index flags hide from git, and it tries no merge of a running one;
    `status` does both."""

    size: bool = option("--size", "Also show the disk space that each takes.")
    fetch: bool = FETCH


class StatusRequest(Verb):
    """Show one worktree in detail, with its agent's answer, tokens and cost."""

    name: str | None = NAME
    fetch: bool = FETCH


class UiRequest(Verb):
    """A live dashboard, which needs the extra `git-agentwt[ui]`. It has the rows of `list`, and for
    the selected one why it is or is not ready, its agent's summary, and its diff, log and timeline.
    `?` explains its keys.

    Tab goes through those three, `[` and `]` through the changed files, and the right arrow into
    them, which below 120 columns gives them the whole screen. Enter goes there as `switch` does, `e`
    opens git's editor, `/` filters, `d` changes between dark and light, and `q` quits. It rings the
    bell when an agent starts waiting.

    `v` opens `review`, and `f` does `list --fetch`. `a` attaches to the agent's own screen if it has
    one, and otherwise follows up, after any running turn.

    `n` asks in a new worktree, `t` tests, `m` lands or merges, `M` lands all, `x` removes, `r`
    rewinds, `u` undoes, and `s` stops. These and a follow-up show what will happen and their command
    line, and take `y`. The command runs in the background, and finishes even if you quit. `o` shows
    what the latest ones have said.

    It shows 1,500 lines of a diff at a time, and a file over 1 MiB as binary. Commands, commits and
    agents' work show within a few seconds. An edit by hand shows after 5 seconds, or 40 times the
    processor time of a `list` if that is longer."""

    has_json = False


class SwitchRequest(Verb):
    """Go to a worktree, to the checkout that has BRANCH, back to the one that the last `switch`
    left (`-`), or to the main checkout (`@`). With no argument, `ui` is the picker. Called as
    `awt switch` (see `install`), it moves your shell.

    Otherwise it opens a new shell on a terminal, and elsewhere prints the path. You stay in your
    subfolder, as far as it exists there. A branch that has no worktree gets one, as by
    `enter --on`."""

    name: str | None = argument("[NAME|BRANCH|-|@]")
    owner: str | None = OWNER


class PathRequest(Verb):
    """Print a worktree's absolute path."""

    name: str | None = NAME


class ExecRequest(Verb):
    """Run CMD, or your shell, in a worktree. There is no verdict, but there are snapshots."""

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
