"""What a caller can ask for: a request type for each verb, in a module for each subject.

The flags, `-h`, completion, the MCP schemas and the manual's commands and options follow from
these. They import nothing else of ours, and `git agentwt -h` needs only this file.

To add the verb `tidy`, give it a row here, a `TidyRequest` in its subject's module, and a function
`do_tidy` in the module of that name in `cli/`. Then run `make man`.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from git_agent_wt.verbs.options import Verb


class Blurb(NamedTuple):
    """A verb's module, and its line in the help. The example follows its name."""

    subject: str
    summary: str
    example: str = ""


DAILY = "Every day"
SECTIONS = {
    DAILY: {
        "init": Blurb("setup", "Get new worktrees ready for work", "--yes"),
        "ask": Blurb("running", "Give agents a prompt or a backlog", "--tasks TODO.md --land"),
        "run": Blurb("running", "Run any command in a new worktree", "-- claude"),
        "list": Blurb("working", "Show which worktrees need you"),
        "ui": Blurb("working", "Watch and steer them all, live"),
        "logs": Blurb("running", "Show what an agent or test wrote", "redis --follow"),
        "diff": Blurb("landing", "Show a worktree's changes", "redis --stat"),
        "review": Blurb("review", "Comment on them, for its agent", "redis"),
        "switch": Blurb("working", "Go to a worktree or a branch", "redis"),
        "land": Blurb("landing", "Test worktrees, merge what passes", "--all --fix"),
        "rm": Blurb("cleaning", "Remove, unless work would be lost", "redis"),
        "undo": Blurb("history", "Take back your last land, rm, etc."),
        "rewind": Blurb("history", "Get back what an agent destroyed", "redis:5m"),
    },
    "Work in a worktree": {
        "enter": Blurb("working", "Make a worktree, print its path", "redis"),
        "exec": Blurb("working", "Run a command or a shell in one", "redis -- make test"),
        "path": Blurb("working", "Print a worktree's path", "redis"),
        "status": Blurb("working", "Show one worktree in detail", "redis"),
        "timeline": Blurb("history", "Show its snapshots", "redis"),
        "snapshot": Blurb("history", "Take one now", "redis -m 'tests pass'"),
        "rename": Blurb("working", "Rename it, folder and branch", "redis cache"),
        "exit": Blurb("cleaning", "Keep a worktree, or remove it", "redis --keep"),
    },
    "Move its changes": {
        "commit": Blurb("landing", "Commit them on its branch", "redis -m 'Add Redis'"),
        "merge": Blurb("landing", "Merge them without a test", "redis --squash"),
        "push": Blurb("landing", "Commit and push them", "redis --pr"),
        "apply": Blurb("landing", "Copy them to your checkout", "redis"),
        "sync": Blurb("landing", "Bring its target's new commits in", "redis --rebase"),
    },
    "Run several at once": {
        "fanout": Blurb("running", "Run several attempts side by side", "-n 3 -- ./try.sh"),
        "compare": Blurb("running", "Compare attempts in a table", "--test 'make test'"),
        "wait": Blurb("running", "Wait for detached runs", "redis --timeout 10m"),
        "stop": Blurb("running", "Stop runs, keeping their changes", "redis"),
    },
    "Clean up": {
        "check": Blurb("cleaning", "Say what a removal would lose", "redis"),
        "gc": Blurb("cleaning", "Remove landed and idle worktrees", "--dry-run"),
        "restore": Blurb("cleaning", "Bring one back from the trash", "redis"),
        "trash": Blurb("cleaning", "Show or empty the trash"),
    },
    "Set up": {
        "install": Blurb("setup", "Add awt, hooks, Tab or a client", "shell claude-code"),
        "uninstall": Blurb("setup", "Take them out again", "all"),
        "doctor": Blurb("setup", "Find problems, and their fixes"),
        "pool": Blurb("setup", "Keep spare checkouts ready", "--size 2"),
        "mcp": Blurb("setup", "Serve agents over MCP on stdio"),
        "hook": Blurb("setup", "Serve a client's hooks", "claude-code"),
        "help": Blurb("setup", "Show all commands, or one in full", "--all"),
    },
}
VERBS = {name: blurb for section in SECTIONS.values() for name, blurb in section.items()}
ALIASES = {"add": "enter", "remove": "rm", "ls": "list"}


def request_type(name: str) -> type[Verb]:
    """That verb's request type. Only the module of its subject is loaded."""
    module = import_module(f"{__name__}.{VERBS[name].subject}")
    found: type[Verb] = getattr(module, f"{name.title()}Request")
    return found
