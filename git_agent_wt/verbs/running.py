"""Running commands and agents, alone or side by side, and following them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from git_agent_wt.verbs.options import (
    ALL,
    DRY_RUN,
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
    "They are named GROUP-1, GROUP-2 and so on. `ask` makes this many for each agent.",
    between=(1, 256),
)
DETACH = option(
    "--detach",
    "Return at once; see `wait`, `logs` and `stop`.",
    """It prints the names, and the runs outlive the caller. A queued run, as each task of a backlog
    is at first, has no folder yet.
    Set-up is part of the run; if it fails, the exit code is 125.""",
)
JOBS = option(
    "-j --jobs JOBS",
    "Run at most this many at a time.",
    "Agents also keep to `agentwt.jobs`.",
    between=(1, None),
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
        "Move a failed run's work to the trash, or keep it.",
        choices=("clean", "keep"),
    )
    keep: bool = KEEP
    detach: bool = DETACH
    confine: bool = option(
        "--confine",
        "Let it write to no other checkout (Linux).",
        """The main checkout, the other worktrees, and the repository's config and hooks are
        read-only. It needs bubblewrap, and guards against accidents only.""",
    )
    after: Sequence[str] = option(
        "--after NAME",
        "Start only once this worktree has landed.",
        """It is queued until then, and starts from the new target. If NAME is removed unlanded, it
        gives up with exit code 125. An unknown name or a cycle is refused.""",
        repeatable=True,
        completes="worktrees",
    )
    here: bool = False
    """The command starts in the counterpart of the caller's subfolder."""
    fix: bool = False
    land: bool = False
    """Only `ask` offers these two."""


class RunRequest(Running):
    """Make a worktree, and run CMD there without a shell. The worktree stays if CMD changes
    something, and succeeds or is interrupted. Otherwise it is cleaned up, and any work goes to the
    trash.

    HOW A RUN ENDS has the rules. The terminal, open file descriptors and signals pass through, and
    the terminal's title names the worktree meanwhile. If the worktree cannot be made, CMD never
    starts.

    Afterwards it warns if the main checkout, the shared config, the hooks or a linked folder has
    changed, but reverts nothing. It also warns of work left on the stash, which all checkouts
    share."""

    parsing = {"allow_interspersed_args": False}
    command: Sequence[str] = COMMAND
    name: str | None = RUN_NAME
    here: bool = HERE


class AskRequest(Running):
    """Give a prompt to an agent in a new worktree, and print its answer. With the `--name` of an
    earlier one, continue that conversation. `-n` makes several attempts at one prompt, and
    `--tasks` hands over a backlog, with a worktree for each task.

    It is a `run`, or with several agents or `-n` a `fanout`, for which the tool writes the agent's
    command line. The agent starts in your subfolder, and its tool calls go to stderr. With `-`, the
    prompt is read from stdin, up to 8 MiB. The first prompt is the worktree's title, and without
    `--name` its main words are the name.

    `--name` also continues a conversation that is in the trash, and `--on` that of the branch's
    worktree. An agent that changes nothing leaves no worktree, but its conversation stays for
    `agentwt.trashDays`. A follow-up then gets a new worktree with the earlier target, and the
    earlier options for where to start unless you give others.

    `--dry-run` shows each task's name and prompt, and the items that are left out.

    A backlog has at most 256 tasks, all in one group. `--resume` with no prompt goes on with the
    tasks that are paused, and so does the same file again. BACKLOGS has the rules.

    With `--land`, `--fix` or `--test`, a built-in client may run that test. If it denies the agent
    anything else, a warning names it. HOW AN AGENT'S TURN ENDS says which work counts as finished.
    A turn that is cut short exits 1. A client that has lost the conversation starts a new one."""

    everyday = (
        *("--name", "--tasks", "--land", "--fix", "--detach"),
        *("--dry-run", "--resume", "--agent", "--count", "--carry"),
    )

    words: Sequence[str] = argument("PROMPT|-", repeatable=True)
    name: str | None = option(
        "--name NAME", "The worktree to make, or to follow up in.", completes="worktrees", once=True
    )
    tasks: Sequence[str] = option(
        "--task NAME=PROMPT", "A task, with a worktree of its own.", repeatable=True
    )
    task_files: Sequence[str] = option(
        "--tasks FILE",
        "A task for each open item of this Markdown list.",
        """If the file has checkboxes, those are the outermost blank ones, each with the lines under
        it. Otherwise they are the top-level items, or with no list the lines, but for those that are
        struck through, have a check mark, or stand under a heading such as Done. A prompt also has
        the headings and the prose above its item. A box that the agent ticks in the file is no part
        of the work. It is UTF-8, and `-` is stdin.""",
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
        "Let it only edit, or also run any command.",
        """With `edit`, the agent may edit its worktree unattended. `full` also means `--confine`,
        where bubblewrap works.""",
        choices=("edit", "full"),
    )
    fix: bool = FIX
    land: bool = option(
        "--land",
        "Land each task as it finishes, if it passes.",
        """The test is `--test`, else `agentwt.test`. It lands what `land --all` would, and so
        nothing that is unfinished or held. Tasks that finish together share a test run.
        It cannot pick among several attempts at one prompt. It exits 4 if a task stays or waits, and `wait`
        says how it went.""",
    )
    interactive: bool = option(
        "-i --interactive",
        "Open the agent's own screen.",
        """The prompt is then optional, and at most 120 kB. With `--detach` the screen is in a
        private session of tmux (3.2 or newer), and `ask --name NAME -i` attaches to it. Ctrl-b d,
        or closing the terminal, leaves it running; `stop` ends it. A screen that has not changed
        for four seconds counts as waiting.""",
    )
    dry_run: bool = DRY_RUN

    @property
    def only_resumes(self) -> bool:
        return self.resume and not (self.words or self.interactive or self.is_a_backlog)

    @property
    def is_a_backlog(self) -> bool:
        return bool(self.tasks or self.task_files or self.prompts)


class FanoutRequest(Running):
    """Run a command several times side by side, each in a worktree of its own, and then compare the
    attempts. Say which attempts with `-n`, `--name` or `--task`.

    `{name}` in CMD's arguments and in `--branch` becomes the attempt's name. Each is an ordinary
    `run`, with its own log and no input. They share one base and one group, and all are checked out
    before any starts. Ctrl-C stops them all and preserves their changes."""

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
    """Show attempts side by side: their size, run time, test result and conflicts, and which touch
    the same files. With no names, it takes the latest group made from your branch, or else all
    worktrees.

    Below that come each agent's answer, tokens and cost. The test defaults to `agentwt.test`. Tests
    run in parallel, and write to each attempt's log. An earlier result is shown only while the
    files that it tested are unchanged."""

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
    """Wait until runs have ended, and show how each one did. It exits 0 however they ended.

    A group includes those that their runs have cleaned up or landed. It waits through a usage limit,
    and returns for a task that is paused until you go on."""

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
    """Print a worktree's log: each turn of its agent, and what a detached run, an attempt, a test
    by `compare` or a failed test by `land` wrote.

    A log grows across `--resume`, and stays readable until the trash expires. Beyond 48 MiB it loses
    its middle. `--json` refuses one
    of more than 32 MiB."""

    name: str | None = NAME
    follow: bool = option("--follow", "Keep printing until the run ends.")


class StopRequest(Verb):
    """End runs and all that they started, with SIGTERM and five seconds later SIGKILL. Their
    changes are preserved.

    It also ends what a finished run has left, but not Codex's shared daemon. A task that `--all`
    has stopped goes on with `ask --resume`; any other needs its `--name` or `--group` there."""

    names: Sequence[str] = NAMES
    everything: bool = ALL
    group: str | None = GROUP
