"""Pieces of messages."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_QUESTION = re.compile(r"^(.*\S)(?:\?(?=[\s\"')*_]|$)|\N{FULLWIDTH QUESTION MARK})", re.MULTILINE)
_SEARCHED_CHARACTERS = 4000
_LONGEST_QUESTION = 200


def shell(*words: object) -> str:
    """A command line that can be pasted. Unlike shlex, it does not quote letters beyond ASCII."""
    return " ".join(_quoted(str(word)) for word in words)


def _quoted(word: str) -> str:
    if re.fullmatch(r"[\w@%+=:,./-]+", word):
        return word
    return "'" + word.replace("'", "'\\''") + "'"


def our_command(*words: object) -> str:
    """A `git agentwt` command line that can be pasted."""
    return shell("git", "agentwt", *words)


class Hint(NamedTuple):
    """A suggestion to run one of our commands. As text, it is "purpose: git agentwt verb words"."""

    purpose: str
    verb: str
    words: list[str] = []
    gap: str = ": "
    """What stands between the purpose and the command."""
    after: str = ""

    @property
    def command(self) -> str:
        """The command line alone."""
        return our_command(self.verb, *self.words)

    def __str__(self) -> str:
        return f"{self.purpose}{self.gap}{self.command}{self.after}"


def landing_hint(purpose: str, verb: str, name: str, target: str | None, gap: str = ": ") -> Hint:
    """Suggests landing a worktree. With no target, the user must fill in a branch."""
    return Hint(purpose, verb, [name] if target else [name, "--into", "BRANCH"], gap)


def count(number: int, noun: str) -> str:
    """Such as "1 file" or "2 files"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(items: Sequence[str], most: int = 5) -> str:
    """The first few items on one line, and how many more there are."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]).replace("\n", "\\n") + more


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The end of a message that names the nearest of the known words, if one is near."""
    import difflib

    words = sorted(known)
    near = [each for each in words if word and each.startswith(word)]
    near = near or difflib.get_close_matches(word[:300], words, n=1, cutoff=0.7)
    return f"; did you mean {near[0]}?" if near else ""


def last_question(answer: str) -> str:
    """The last line of an agent's answer that asks something, up to its question mark.

    With no question, it is the last line. A long line loses its first sentences.
    """
    end = answer[-_SEARCHED_CHARACTERS:].strip()
    questions = [match[0] for match in _QUESTION.finditer(end)]
    line = " ".join((questions or end.split("\n"))[-1].split()).lstrip("*-#> ")
    while len(line) > _LONGEST_QUESTION and ". " in line:
        line = line.partition(". ")[2]
    return line if len(line) <= _LONGEST_QUESTION else f"…{line[-_LONGEST_QUESTION:]}"


def test_lines(added: int | None, removed: int | None) -> str:
    """What a worktree does to the tests."""
    return f"adds {count(added or 0, 'line')} of tests and removes {removed}"


def clock(seconds: float) -> str:
    """A moment of the coming days in local time, such as "03:00" or "Mon 09:30"."""
    is_soon = seconds < time.time() + 20 * 3600
    return time.strftime("%H:%M" if is_soon else "%a %H:%M", time.localtime(seconds))
