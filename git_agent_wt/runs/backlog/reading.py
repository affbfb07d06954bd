"""The tasks of a backlog file, each with its prompt, and the line that says what was taken."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.runs import tasks
from git_agent_wt.runs.backlog import items
from git_agent_wt.runs.backlog.items import Item, LeftOut, Why
from git_agent_wt.state.records import digest_of
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.wording import count

MOST = 256
_LARGEST_FILE = 8 << 20
_ONLY_THIS = "Do only this item: other agents get the others. Do not tick it off."
_WHAT_WAS_LEFT: dict[Why, tuple[str, str]] = {
    "done": ("is done already", "are done already"),
    "dropped": ("was dropped", "were dropped"),
    "not-open": ("has another mark", "have other marks"),
    "note": ("is a note", "are notes"),
    "landed": ("has landed", "have landed"),
    "started": ("is in list already", "are in list already"),
}


class Backlog(NamedTuple):
    """A file that has been read."""

    name: str | None
    """What an agent is told that it is called. None for a pipe."""
    path: str | None
    """Where it lies in a checkout, if it does."""
    items: list[Item]
    left_out: list[LeftOut]
    place: str = "-"
    """What tells it from other files."""

    def digests(self) -> list[str]:
        """What each item is known by: its file, its headings, and its first line without a number."""
        seen: Counter[str] = Counter()
        found = []
        for item in self.items:
            key = repr((self.place, item.headings, tasks.unnumbered(tasks.title_of(item.text))))
            seen[key] += 1
            found.append(digest_of(f"{key} {seen[key]}"))
        return found

    def prompt(self, item: Item) -> str:
        """The prompt for an item. The item comes first, since the first line is the worktree's title."""
        if tasks.is_a_command(item.text) or not (self.name or item.context):
            return item.text
        source = f"That task is an item of {self.name or 'a list'}"
        if not item.context:
            return f"{item.text}\n\n{source}."
        return f"{item.text}\n\n{source}, where it stands under this:\n\n{item.context}"


def for_a_built_in_client(prompt: str) -> str:
    """An item's prompt, for an agent that could read the file and go on with the next item."""
    return prompt if tasks.is_a_command(prompt) else f"{prompt}\n\n{_ONLY_THIS}"


def read(repo: Repo, given: str) -> Backlog:
    """Reads a Markdown file, or with `-` stdin. Raises as soon as it has too many tasks."""
    shown = as_shown(given)
    found: list[Item] = []
    left_out: list[LeftOut] = []
    for each in items.read(_text_of(given)):
        if isinstance(each, LeftOut):
            left_out.append(each)
        elif len(found) < MOST:
            found.append(each)
        else:
            raise AgentwtError("usage", f"a backlog has at most {MOST} tasks, and {shown} has more")
    if not found:
        raise AgentwtError("usage", f"{shown} has no open task{what_was_left(left_out)}")
    file = Path(given).resolve()
    if given == "-" or not file.is_file():
        return Backlog(None, None, found, left_out)
    path = _path_in_a_checkout(repo, file)
    return Backlog(path or file.name, path, found, left_out, path or str(file))


def as_shown(given: str) -> str:
    """What a message calls the file that the user has given."""
    return "stdin" if given == "-" else given


def _text_of(path: str) -> str:
    try:
        with sys.stdin.buffer if path == "-" else Path(path).open("rb") as file:
            data = file.read(_LARGEST_FILE + 1)
        if len(data) > _LARGEST_FILE:
            raise AgentwtError("usage", f"{path} is larger than 8 MiB")
        text = data.decode("utf-8-sig")
    except OSError as error:
        raise AgentwtError("usage", f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise _not_text(path) from None
    if "\0" in text:
        raise _not_text(path)
    return text


def _not_text(path: str) -> AgentwtError:
    return AgentwtError("usage", f"{path} is not UTF-8 text; save it as that")


def _path_in_a_checkout(repo: Repo, file: Path) -> str | None:
    for top in (repo.caller, repo.main):
        if top and files.is_within(file, top):
            return str(file.relative_to(top))
    return None


def what_was_left(left_out: Sequence[LeftOut]) -> str:
    """The end of a message, such as "; 3 items are done already, 1 is a note". It may be empty."""
    numbers = Counter(each.why for each in left_out)
    parts: list[str] = []
    for why, (of_one, of_several) in _WHAT_WAS_LEFT.items():
        if number := numbers[why]:
            subject = number if parts else count(number, "item")
            parts.append(f"{subject} {of_one if number == 1 else of_several}")
    return f"; {', '.join(parts)}" if parts else ""
