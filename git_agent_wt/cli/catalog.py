"""Every command's name, summary and example, by purpose. `-h` needs nothing else."""

from __future__ import annotations

from typing import NamedTuple


class About(NamedTuple):
    """A command's line in the help. The example follows its name."""

    summary: str
    example: str = ""


SECTIONS = {
    "Every day": {
        "init": About("Get new worktrees ready for work", "--yes"),
        "ask": About("Give an agent a prompt", "-n 3 'Add a cache'"),
        "run": About("Run a command in a new worktree", "-- claude"),
        "list": About("Show which worktrees need you"),
        "ui": About("Watch and steer them all, live"),
        "switch": About("Go to a worktree or a branch", "redis"),
        "diff": About("Show a worktree's changes", "redis --stat"),
        "merge": About("Land a worktree's changes", "redis --squash"),
        "rm": About("Remove, unless work would be lost", "redis"),
        "undo": About("Undo a merge, rewind, rm and more"),
        "rewind": About("Get back what an agent destroyed", "redis:5m"),
    },
    "Work in a worktree": {
        "enter": About("Make a worktree, print its path", "redis"),
        "exec": About("Run a command or a shell in one", "redis -- make test"),
        "path": About("Print a worktree's path", "redis"),
        "status": About("Show one worktree in detail", "redis"),
        "commit": About("Commit its pending work", "redis -m 'Add Redis'"),
        "push": About("Commit and push its branch", "redis --pr"),
        "sync": About("Bring the target into it", "redis --rebase"),
        "apply": About("Copy its changes to your checkout", "redis"),
        "timeline": About("Show its snapshots", "redis"),
        "snapshot": About("Take one now", "redis -m 'tests pass'"),
        "rename": About("Rename it, folder and branch", "redis cache"),
        "exit": About("Keep a worktree, or remove it", "redis --keep"),
    },
    "Try several things at once": {
        "fanout": About("Run several attempts side by side", "-n 3 -- ./try.sh"),
        "compare": About("Compare attempts in a table", "--test 'make test'"),
        "wait": About("Wait for detached runs", "redis --timeout 10m"),
        "logs": About("Show a detached run's output", "redis --follow"),
        "stop": About("Stop runs, keeping their changes", "redis"),
    },
    "Clean up": {
        "check": About("Say what a removal would lose", "redis"),
        "gc": About("Sweep up landed and idle ones", "--dry-run"),
        "restore": About("Bring one back from the trash", "redis"),
        "trash": About("Show or empty the trash"),
    },
    "Set up": {
        "install": About("Add awt, hooks, Tab or a client", "shell claude-code"),
        "uninstall": About("Take them out again", "all"),
        "doctor": About("Find problems, and their fixes"),
        "pool": About("Keep spare checkouts ready", "--size 2"),
        "mcp": About("Serve agents over MCP on stdio"),
        "hook": About("Serve a client's hooks", "claude-code"),
        "help": About("Show all commands, or one in full", "--all"),
    },
}
DAILY = "Every day"
COMMANDS = {name: about for section in SECTIONS.values() for name, about in section.items()}
ALIASES = {"add": "enter", "remove": "rm", "ls": "list"}


SYNONYMS = {
    "new": "enter",
    "create": "enter",
    "cd": "switch",
    "checkout": "switch",
    "delete": "rm",
    "mv": "rename",
}
"""What other tools call a command. These only earn a suggestion."""
