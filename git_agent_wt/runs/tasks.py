"""How a task gets its title and its name from its prompt."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from git_agent_wt.git import names
from git_agent_wt.state import tables
from git_agent_wt.state.records import digest_of
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import files
from git_agent_wt.worktrees import select

_LONGEST_TITLE = 200
_WORDS_IN_A_NAME = 3
_MOST_WORDS_IN_A_NAME = 5
_LETTERS_FOR_A_WORD = 10
_ARTICLES = ("a", "an", "the")
_LEADING_IDS = re.compile(
    r"""(?x)^(?:[\W_]*?(?:
        \[[^\]\s]{1,12}\](?!\()                # [P] [US1]
      | T\d{3,}[a-z]?\b                        # T012
      | \d+(?:\.\d+)+\.?\s | \d+[.)]\s         # 1.2 and 3.
      | (?:[A-Z]+-?|(?i:task|step)\ )[\d.]+(?=\**:)  # FR-001: and Task 3:
    ))+"""
)
_ADDRESSES = re.compile(r"\]\([^)]*\)|(?:[\w.:-]*/){2,}")
"""A link's target, and the folders of a long path."""
_WORD = re.compile(r"(?:[^\W_]|(?<=\d)\.(?=\d))+")
_FILLER = """
    about all also and any are as at be but by can could d do does for from go have hello help hey hi
    how i if in into is it its just kindly let lets like ll m make me my need needs now of ok okay on
    or our please pls re s should so some sure t thank thanks that the their them then there these
    this those to todo try up us ve want we what when which why will with would you your
    """


def title_of(prompt: str) -> str:
    """The prompt's first line, cut to the length of a title."""
    return re.split(r"[\r\n]", prompt.strip()[:_LONGEST_TITLE])[0].strip()


def unnumbered(line: str) -> str:
    """The line without the ids that it starts with, such as `T002` or `1.2`, unless that is all of it."""
    return " ".join(_LEADING_IDS.sub("", line).split()) or line


def is_a_command(prompt: str) -> bool:
    """Whether the prompt is a client's command, like `/review`, which would take more text as arguments."""
    return bool(re.match(r"/[\w:-]+(\s|$)", prompt))


def started_before(repo: Repo, prompts: Sequence[str]) -> list[str]:
    """The names of the worktrees, live or landed, that have the title of one of these."""
    if not prompts:
        return []
    digests = {digest_of(title_of(prompt)) for prompt in prompts}
    present = [each.record for each in select.with_planned(repo)]
    removed = tables.removed_ever(repo.database)
    landed = [each for each in removed if each.removal and each.removal.is_a_landing]
    return [each.name for each in (*present, *landed) if each.digest in digests]


def stem_of(prompt: str, length: int = _WORDS_IN_A_NAME) -> str:
    """The first few words that matter, of its first line that has any. It may be empty."""
    for line in names.composed(prompt[:1000]).splitlines():
        if words := _main_words(line)[:length]:
            room = length * _LETTERS_FOR_A_WORD
            while len(words) > 2 and len("-".join(words)) > room:
                words.pop(1 if words[1] in _ARTICLES else -1)
            return "-".join(words)[:room].strip("-.")
    return ""


def _main_words(line: str) -> list[str]:
    said = _WORD.findall(_ADDRESSES.sub(" ", _LEADING_IDS.sub("", line)).lower())
    filler = {*_FILLER.split(), *_ARTICLES}
    main = [word for word in said if word not in filler]
    if not main:
        return []
    first, *rest = said[said.index(main[0]) :]
    if len(main) == 1:  # too little to go by, so it takes the next word along
        return [first, *(word for word in rest if word not in _ARTICLES)][:2]
    is_a_short_phrase = rest[0] in ("a", "an") and rest[1] == main[1] and filler >= {*rest[2:3]}
    return [first, rest[0], *main[1:]] if is_a_short_phrase else main  # as in "Add a cache to …"


def free_names(repo: Repo, prompts: Sequence[str], reserved: Sequence[str] = ()) -> list[str]:
    """A name for each, which no worktree has or had."""
    prefix = f"refs/heads/{repo.config.branch_prefix}"
    branches = repo.git("for-each-ref", "--format=%(refname)", f"{prefix}*").lines
    taken = [*reserved, *(each.name for each in select.with_planned(repo))]
    taken += [each.name for each in tables.removed(repo.database)]
    taken += [branch.removeprefix(prefix) for branch in branches]
    unavailable = {each for name in taken for each in _beginnings(name)}
    chosen = []
    for prompt in prompts:
        name = next(each for each in _names_for(prompt) if names.key(each) not in unavailable)
        chosen.append(name)
        unavailable.update(_beginnings(name))
    return chosen


def _names_for(prompt: str) -> Iterator[str]:
    """Ever longer ones: with more of its words, and then with random letters."""
    stem = stem_of(prompt)
    if stem:
        for length in range(_WORDS_IN_A_NAME, _MOST_WORDS_IN_A_NAME + 1):
            yield stem_of(prompt, length)
    while True:
        yield f"{stem}-{files.token(4)}" if stem else names.generate()


def _beginnings(name: str) -> Iterator[str]:
    """The name, and each NAME that it begins with as `NAME-`, since attempts would need those too."""
    return accumulate(names.key(name).split("-"), "{}-{}".format)
