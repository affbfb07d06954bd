"""Running commands and agents, alone or side by side, and following them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from git_agent_wt.verbs.options import (
    ALL,
    FIX,
    GROUP,
    HERE,
    KEEP,
    NAME,
    NAMES,
    TEST,
    Starting,
    Verb,
    argument,
    option,
)

COMMAND = argument("-- CMD [ARG]...", repeatable=True, completes=None)
COUNT = option(
    "-n --count COUNT",
    "Make this many attempts.",
    "They are named GROUP-1, GROUP-2 and so on. For `ask`, this many for each agent.",
    between=(1, 256),
)
DETACH = option(
    "--detach",
    "Return at once; see `wait`, `logs` and `stop`.",
    """It prints the names once the worktrees are checked out, and the runs outlive the caller.
    Set-up is part of the run; if it fails, the exit code is 125.""",
)
JOBS = option(
    "-j --jobs JOBS", "Run at most this many at a time.", "The default is all.", between=(1, None)
)
RUN_NAME = option("--name NAME", "The worktree's name.", completes="worktrees")
TIMEOUT = option(
    "--timeout TIME",
    "Give up after this long (90s, 10m, 2h).",
    "A run's command and its children are ended; `wait` leaves the runs going.",
)


class Running(Starting):
    """The options of each verb that starts runs."""

    group: str | None = GROUP
    test: str | None = TEST
    timeout: float | None = TIMEOUT
    on_failure: Literal["clean", "keep"] | None = option(
        "--on-failure",
        "Whether a failed run's work goes to the trash or is preserved.",
        choices=("clean", "keep"),
    )
    keep: bool = KEEP
    detach: bool = DETACH
    confine: bool = option(
        "--confine",
        "Make other checkouts read-only to CMD (Linux).",
        """That is the main checkout, the other worktrees, and the repository's config and hooks.
        It needs bubblewrap, and refuses to start without. It guards against accidents only.""",
    )
    after: Sequence[str] = option(
        "--after NAME",
        "Start only once this worktree has landed.",
        """It is queued until then, and starts from the new target. If NAME is removed unlanded, or
        its run is killed, it gives up with exit code 125. An unknown name or a cycle is refused.""",
        repeatable=True,
        completes="worktrees",
    )
    here: bool = False
    """The command starts in the counterpart of the caller's subfolder."""
    fix: bool = False
    land: bool = False
    """Only `ask` offers these two."""


class RunRequest(Running):
    """Make a worktree, and run CMD there without a shell. The worktree is preserved if CMD changes
    something and succeeds or is interrupted. Otherwise it is cleaned up, and any work goes to the
    trash.

    VERDICTS has the rules. The terminal, open file descriptors and signals pass through, and the
    terminal's title names the worktree meanwhile. If the worktree cannot be made, CMD never starts.
    Afterwards it warns if the main checkout, the shared config, the hooks or a linked folder
    changed meanwhile, and reverts nothing. It also warns of work that was left on the stash, which
    all checkouts share."""

    parsing = {"allow_interspersed_args": False}
    command: Sequence[str] = COMMAND
    name: str | None = RUN_NAME
    here: bool = HERE


class AskRequest(Running):
    """Give a prompt to an agent, or to several, each in a worktree of its own. The answer goes to
    stdout. With `-` the prompt, of up to 8 MiB, is read from stdin. A `--name` that exists, also in
    the trash, continues that conversation there.

    So does `--on` with a branch that has a worktree. It is a `run`, or with several agents or `-n`
    a `fanout`, for which the tool writes the client's command line. Each tool call and the marker
    go to stderr. The agent starts in your subfolder. Without `--name`, the name comes from the
    prompt's first words that matter. The first prompt is the worktree's title.

    `--task` and `--tasks` hand over a backlog of at most 256 tasks: a worktree for each, all in one
    group, and none a rival of another. A run that has to wait, for `-j`, `agentwt.jobs` or
    `--after`, is queued: `list` says what for, and `stop` or `rm` cancels it. Its worktree is there
    at once, and when its turn comes is moved to where the target is then, and set up. The start
    stays where `--base`, `--pr`, `--carry` or `--on` has put it, and attempts keep their one base.
    `--after` also waits for an agent that is listed as waiting for an answer.

    A conversation outlives its unchanged worktree for `agentwt.trashDays`. A follow-up then gets a
    new worktree, with the earlier target, and the earlier options for where to start unless it
    gives its own.

    A warning names what the client denied the agent, and the worktree is then `waiting` until a
    later turn. A client that fails, as for want of turns, budget, service or a login, or that exits
    in the middle of its turn, was cut short: any work is preserved, and it exits 1. One that has
    lost the conversation starts a new one."""

    words: Sequence[str] = argument("PROMPT|-", repeatable=True)
    name: str | None = option(
        "--name NAME", "The worktree's name.", completes="worktrees", once=True
    )
    tasks: Sequence[str] = option(
        "--task NAME=PROMPT", "A task, with a worktree of its own.", repeatable=True
    )
    task_files: Sequence[str] = option(
        "--tasks FILE",
        "A task for each item of this Markdown list.",
        """That is each top-level item, with the lines under it. Ticked items are skipped. A file
        with no list has a task a line, but for headings. It is UTF-8, and `-` is stdin.""",
        repeatable=True,
    )
    prompts: Sequence[str] | Mapping[str, str] = ()
    """Further tasks, by name, or to be named from their words."""
    queue: bool = option(
        "--queue",
        "Hold a follow-up until the running turn has ended.",
        "Several go in their order. `wait` waits for them too, and `stop` cancels them.",
    )
    agents: Sequence[str] = option(
        "--agent AGENT[:MODEL]",
        "`claude`, `codex`, `gemini`, `qwen` or one of your own.",
        """See `agentwt.agent`. A follow-up keeps the agent, model and access; another agent starts a new
        conversation.""",
        repeatable=True,
    )
    count: int | None = COUNT
    jobs: int | None = JOBS
    access: str | None = option(
        "--access",
        "Let it edit, or run any command.",
        """With `edit`, the agent may edit its worktree unattended. With `full` it is confined
        where that can be had.""",
        choices=("edit", "full"),
    )
    fix: bool = FIX
    land: bool = option(
        "--land",
        "Land each task as it finishes, if it passes.",
        """The test is `--test`, else `agentwt.test`. It lands what `land --all` would, and so
        nothing that was cut short, denied or held. Tasks that finish together share a test run.
        With rivals it is a usage error. It exits 4 if work stays, and `wait` says how it went.""",
    )
    interactive: bool = option(
        "-i --interactive",
        "Open the client's own screen.",
        """The prompt is then optional, and at most 120 kB. With `--detach` the screen is in a
        private session of tmux (3.2 or newer), and `ask --name NAME -i` attaches to it. Ctrl-b d,
        or closing the terminal, leaves it running; `stop` ends it. A screen that has not changed
        for four seconds counts as waiting.""",
    )

    @property
    def is_a_backlog(self) -> bool:
        return bool(self.tasks or self.task_files or self.prompts)


class FanoutRequest(Running):
    """Run several attempts from one base and in one group, then show the comparison. One of
    `--name`, `-n` and `--task` says which. `{name}` in CMD's arguments and in `--branch` becomes
    the attempt's name. Ctrl-C stops them all and preserves their changes.

    Each is an ordinary run, with its own verdict and log, and no input. All worktrees are checked
    out before any attempt starts."""

    parsing = {"allow_interspersed_args": False}
    command: Sequence[str] = COMMAND
    names: Sequence[str] = option(
        "--name NAME", "An attempt's name.", repeatable=True, completes="worktrees"
    )
    count: int | None = COUNT
    tasks: Sequence[str] = option(
        "--task NAME=COMMAND",
        "An attempt with a shell command of its own, in place of CMD.",
        "Use `$AGENTWT_NAME` there: `{name}` is never put into shell code.",
        repeatable=True,
    )
    jobs: int | None = JOBS


class CompareRequest(Verb):
    """Show files, lines, run time, exit status, test result, conflicts with the target, and which
    attempts touch the same files. With no names, the latest group made from your branch, else all
    worktrees. The test defaults to `agentwt.test`.

    Below that come each agent's answer, tokens and cost. Tests run in parallel and write to each
    attempt's log. A stored result is shown only while the content that it tested is unchanged."""

    names: Sequence[str] = NAMES
    everything: bool = ALL
    group: str | None = GROUP
    test: str | None = TEST
    cross: bool = option(
        "--cross",
        "Run the attempts' tests on one another, and recommend one.",
        """Each attempt's test files run on the base and on the other attempts, in a scratch worktree,
        so no attempt changes. An attempt must pass its own tests and the target's. Tests that pass on
        the base prove nothing; the others vote, and a tie recommends nobody. It first says how many
        runs it may take, skips those that cannot change the answer, and takes at most 8 attempts.""",
    )


class WaitRequest(Verb):
    """Wait until runs have ended, and show their verdicts. It exits 0 however they ended."""

    names: Sequence[str] = NAMES
    group: str | None = GROUP
    timeout: float | None = TIMEOUT
    first: bool = option(
        "--any",
        "Return as soon as one of them has ended.",
        """The others read `running`. With no name or group, it takes all that are queued or at
        work now, so that a loop sees each end once.""",
    )


class LogsRequest(Verb):
    """Print what a detached run, an attempt or a compared test wrote, and each turn of an agent.

    A log grows across `--resume`, and stays readable until the trash expires. `--json` refuses one
    of more than 32 MiB."""

    name: str | None = NAME
    follow: bool = option("--follow", "Keep printing until the run ends.")


class StopRequest(Verb):
    """End runs and all that they started, with SIGTERM and five seconds later SIGKILL. Their
    changes are preserved.

    It also ends what a finished run has left, but not Codex's shared daemon."""

    names: Sequence[str] = NAMES
    group: str | None = GROUP
