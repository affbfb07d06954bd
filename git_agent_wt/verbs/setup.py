"""Setting the tool up for a project, a shell and the agents' clients, and serving those."""

from __future__ import annotations

from collections.abc import Sequence

from git_agent_wt.verbs.options import Verb, argument, option

CLIENTS = ("claude-code", "qwen", "codex", "gemini", "cursor")
TARGETS = ("hooks", "completion", "shell", "man", *CLIENTS)
GLOBAL = option("--global", "Edit your own client settings, not the project's.")


class InitRequest(Verb):
    """Find what a new worktree needs here. Show the settings for that, each with its reason, ask
    once, and write them to the repository's own config.

    It finds the project's dependencies, ignored `.env` files, test command and best place for
    worktrees, the installed agents, and set-up that was written for Cursor, Conductor, Codex or
    gtr. It says what it sees and does not take over. Without a terminal or `--yes` it only shows
    the settings. Run again, it shows what would change. What a file spells out replaces a setting
    of yours, whose old value is shown; a guess never does."""

    yes: bool = option("-y --yes", "Write the plan without asking.")
    check: bool = option(
        "--check",
        "Then set up a scratch worktree, and run the test.",
        """`init` does that as `land` would, on the commit that a new worktree would get, and within
        `agentwt.setupTimeout` and `agentwt.testTimeout`. Only saved settings are run, never a plan
        that was not agreed to. A failure names the setting to change, and exits 1 for the set-up
        or 4 for the test.""",
    )
    share: bool = option(
        "--share", "Also write the project's settings to the team's `.agentwt.gitconfig`."
    )
    inside: bool = option(
        "--inside", "Keep the worktrees inside the checkout, and stop warning of that."
    )


class InstallRequest(Verb):
    """Install each TARGET. `shell` adds `awt`, which is `git agentwt` with the power to `cd`.
    `completion` and `man` go to your home, and `hooks` to this repository. An agent client, such as
    `claude-code`, gets the MCP server. It is safe to repeat.

    The clients are `claude-code`, `qwen`, `codex`, `gemini` and `cursor`. Each gets the MCP server
    and the tool's hooks in the project's client settings, and no other line there changes. A file
    that cannot be rewritten faithfully is left alone: the snippet to paste is printed, and it exits
    1.

    `shell` and `completion` serve bash, zsh and fish. `shell` sets up those that are installed,
    with a line in `.bashrc` and `.zshrc`, and on macOS in bash's login file. `awt` has its own
    completion, and with it `merge`, `rm` and `rename` take you out of a folder that goes. For
    `hooks`, see HOOKS."""

    targets: Sequence[str] = argument("TARGET...", required=True, repeatable=True, choices=TARGETS)
    for_user: bool = GLOBAL


class UninstallRequest(Verb):
    """Take out what `install` put in. It keeps all work, and says what remains.

    The TARGET `all` includes the completion and the manual in your home. It also releases the
    tool's git locks, and deletes the pool and the cached dependencies."""

    targets: Sequence[str] = argument(
        "TARGET...", required=True, repeatable=True, choices=(*TARGETS, "all")
    )
    for_user: bool = GLOBAL


class DoctorRequest(Verb):
    """Say what is wrong with the installation, hooks, settings or state, and which command mends
    it. Advice alone exits 0.

    It rebuilds a damaged database itself."""


class PoolRequest(Verb):
    """Show or set how many spare checkouts wait to become worktrees. They make a new worktree quick
    in a large repository, and each takes the disk space of a checkout.

    It also shows the size of the dependencies that are cached for reuse."""

    size: int | None = option(
        "--size N",
        "Keep this many spares; 0 drops them.",
        "It sets `agentwt.poolSize`, and returns once they are ready.",
        between=(0, 64),
    )


class McpRequest(Verb):
    """Serve the Model Context Protocol on stdin and stdout. Agent clients start this; see
    `install`. It needs the extra `git-agentwt[mcp]`."""

    has_json = False


class HookRequest(Verb):
    """Serve an agent client's hook, which sends JSON on stdin. Clients call this; see `install`.

    `snapshot` takes one of the worktree at `cwd`. `agent` does that before a tool call, and notes
    from each event whether the agent works or waits. Both label the snapshot from `tool_name` and
    `tool_input`, and always exit 0.

    `claude-code` makes and removes that client's worktrees, on `WorktreeCreate`, `WorktreeRemove`
    and `SessionEnd`. The name `pr-N` is fetched as with `--pr`."""

    has_json = False
    kind: str = argument("", required=True, choices=("agent", "claude-code", "snapshot"))


class HelpRequest(Verb):
    """List the daily commands, or one command's options, as `-h` does.

    `git agentwt --version` prints the version."""

    has_json = False
    topic: str | None = argument("[COMMAND]")
    everything: bool = option("--all", "Every command, not only the daily ones.")
