"""A backlog's tasks: how they are read from a file, and how a prompt gets its title and name."""

from __future__ import annotations

import re
import sys
import textwrap
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import Path

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import names
from git_agent_wt.state.repository import Repo
from git_agent_wt.state.worktree import Worktree
from git_agent_wt.system import files
from git_agent_wt.trash import store

MOST = 256
_LARGEST_FILE = 8 << 20
_MARKER = re.compile(r"\s*(?:[-+*]|\d+[.)])\s*(?:\[(?P<tick>[ xX])\](?:\s+|$))?")
_LONGEST_TITLE = 200
_WORDS_IN_A_NAME = 3
_LONGEST_STEM = 24
_FILLER = """
    about all also and any are as at be but by can could d do does for from go have hello help hey hi
    how i if in into is it its just kindly let lets like ll m make me my need needs now of ok okay on
    or our please pls re s should so some sure t thank thanks that the their them then there these
    this those to todo try up us ve want we what when which why will with would you your
    """


def read(path: str) -> list[str]:
    """The open tasks of a Markdown file, or with `-` of stdin."""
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
    if not (found := parse(text)):
        raise AgentwtError("usage", f"{path} has no open task")
    return found


def _not_text(path: str) -> AgentwtError:
    return AgentwtError("usage", f"{path} is not UTF-8 text; save it as that")


def parse(text: str) -> list[str]:
    """A prompt for each top-level list item that is not ticked; with no list, for each line."""
    from markdown_it import MarkdownIt

    text = text.replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a page; Markdown sees no item
    lines = [line.rstrip() for line in re.split(r"\r\n?|\n", text)]
    blocks = MarkdownIt().disable("inline").parse("\n".join(lines))
    items = [each.map for each in blocks if each.type == "list_item_open" and each.level == 1]
    if not items:
        return [line.strip() for line in lines if line and not re.match(r"#+ ", line)]
    prompts = [_of_item(lines[slice(*span)]) for span in items if span]
    return list(filter(None, prompts))


def _of_item(lines: Sequence[str]) -> str | None:
    marker = _MARKER.match(lines[0])
    if not marker or marker["tick"] in ("x", "X"):
        return None
    details = textwrap.dedent("\n".join(lines[1:]))
    return f"{lines[0][marker.end() :]}\n{details}".strip()


def title_of(prompt: str) -> str:
    """Its first line."""
    return re.split(r"[\r\n]", prompt.strip()[:_LONGEST_TITLE])[0].strip()


def started_before(repo: Repo, prompts: Sequence[str]) -> list[str]:
    """The names of the worktrees, live or landed, that have the title of one of these."""
    titles = set(map(title_of, prompts))
    records = [each.record for each in Worktree.load_all(repo)]
    records += [each.stored for each in store.load_all(repo) if each.reason in store.LANDINGS]
    return [record.name for record in records if record.title in titles]


def stem_of(prompt: str) -> str:
    """The first words that matter, of its first line that has any. It may be empty."""
    filler = _FILLER.split()
    for line in prompt[:1000].lower().splitlines():
        said = re.findall(r"[^\W_]+", line)
        words = [word for word in said if word not in filler]
        words = list(dropwhile(lambda word: word in ("a", "an"), words))
        if len(words) == 1:  # too little to go by, so it takes the next one along
            words = said[said.index(words[0]) :][:2]
        if words:
            return "-".join(words[:_WORDS_IN_A_NAME])[:_LONGEST_STEM].strip("-")
    return ""


def free_names(repo: Repo, prompts: Sequence[str], reserved: Sequence[str] = ()) -> list[str]:
    """A name for each, with something added if a worktree is or was named like that."""
    prefix = f"refs/heads/{repo.config.branch_prefix}"
    branches = repo.git("for-each-ref", "--format=%(refname)", f"{prefix}*").lines
    taken = [*reserved, *(each.name for each in Worktree.load_all(repo))]
    taken += [entry.stored.name for entry in store.load_all(repo, "entry", "receipt")]
    taken += [branch.removeprefix(prefix) for branch in branches]
    chosen = []
    for prompt in prompts:
        name = stem_of(prompt) or names.generate()
        if any(names.key(f"{each}-").startswith(names.key(f"{name}-")) for each in taken):
            name = f"{name}-{files.token(4)}"
        chosen.append(name)
        taken.append(name)
    return chosen
