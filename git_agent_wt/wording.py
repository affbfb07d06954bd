"""Pieces of messages."""

from __future__ import annotations

import re
from collections.abc import Sequence


def shell(*words: object) -> str:
    """A command line that can be pasted. Unlike shlex, it leaves names in other scripts unquoted."""
    return " ".join(
        word if re.fullmatch(r"[\w@%+=:,./-]+", word) else "'" + word.replace("'", "'\\''") + "'"
        for word in map(str, words)
    )


def our_command(*words: object) -> str:
    return shell("git", "agentwt", *words)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[str], most: int = 5) -> str:
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]).replace("\n", "\\n") + more


def merge_command(name: str, target: str | None) -> str:
    """The command that lands a worktree. With no target, the user must fill in a branch."""
    if target:
        return our_command("merge", name)
    return f"{our_command('merge', name, '--into')} BRANCH"
