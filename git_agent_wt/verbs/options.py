"""How a request is declared, and the options that several subjects share.

Text is plain, with `backticks` around what the manual shows in bold.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar, Self, dataclass_transform


class Parameter:
    """An option or an argument: one field of a request."""

    def __init__(
        self,
        spelling: str,
        help: str = "",
        manual: str = "",
        *,
        required: bool = False,
        repeatable: bool = False,
        choices: Sequence[str] = (),
        between: tuple[int, int | None] | None = None,
        variable: str | None = None,
        completes: str | None = None,
        once: bool = False,
    ) -> None:
        """The spelling is as in `-m --message MSG`, `--dry-run` or `[NAME]`.

        `help` is for `-h` and MCP, and the manual goes on with `manual`. An option without a value
        is a flag, which is counted if it is `repeatable`. A value is text, but for a number
        `between` two others, and a TIME, which becomes seconds. `variable` holds its default, and
        `completes` is one of the kinds in `cli/completion.py`. Of two values for an option that
        is not repeatable the last counts, with a warning; `once` refuses them.
        """
        words = spelling.split()
        self.flags = [word for word in words if word.startswith("-")] if help else []
        self.value = " ".join(words[len(self.flags) :]) or "|".join(choices)
        self.help = help
        self.manual = manual
        self.required = required
        self.repeatable = repeatable
        self.choices = choices
        self.between = between
        self.variable = variable
        self.completes = completes
        self.once = once

    @property
    def follows_dashes(self) -> bool:
        """Whether it is the words after `--`, and no others."""
        return self.value.startswith("[-- ")

    @property
    def default(self) -> object:
        if not self.value:
            return 0 if self.repeatable else False
        return () if self.repeatable else None

    def __get__(self, request: object, owner: type) -> object:
        """The field's value in a request that was not given one."""
        return self.default


option: Any = Parameter
"""Untyped, so that a field can have the type of its value."""


def argument(spelling: str, completes: str | None = "worktrees", **details: Any) -> Any:
    """A parameter that has no flag. The request's docstring explains it."""
    return Parameter(spelling, completes=completes, **details)


@dataclass_transform(kw_only_default=True)
class Verb:
    """The base of all requests. To mypy they are dataclasses; real ones are slow to define.

    A request's docstring is its entry in the manual, and the first paragraph is its `-h`. A field
    with a plain default is for the faces, and is not offered to their callers.
    """

    has_json: ClassVar[bool] = True
    parsing: ClassVar[dict[str, bool]] = {}
    """Settings for Click's parser."""

    def __init__(self, **given: object) -> None:
        if unknown := [name for name in given if not hasattr(self, name)]:
            raise TypeError(f"{type(self).__name__} has no field {unknown[0]}")
        vars(self).update(given)

    def replace(self, **changes: object) -> Self:
        """A copy with these fields changed."""
        return type(self)(**vars(self) | changes)

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        """Its own by their fields' names, then those that it inherits, then `--json`."""
        fields = [field for base in cls.__mro__ for field in vars(base).items()]
        found = {name: each for name, each in fields if isinstance(each, Parameter)}
        return found | ({"json": JSON} if cls.has_json else {})


NAME = argument("[NAME]")
NAMES = argument("[NAME]...", repeatable=True)
PATHS = argument("[-- PATH...]", repeatable=True)

ALL = option("--all", "Every worktree that the tool made.", "`land` takes only the finished ones.")
DRY_RUN = option(
    "--dry-run",
    "Say what would happen, and change nothing.",
    "No hook runs. `land` does run the set-up and the test, in scratch.",
)
FIX = option(
    "--fix",
    "Give a failure back to the agent, and test again.",
    "That happens at most `agentwt.fixRounds` times. See REPAIRS.",
)
GROUP = option(
    "--group G", "The group of attempts.", "The one to start in, or to act on.", completes="groups"
)
FETCH = option("--fetch", "Ask the remote first.", "See PULL REQUESTS.")
HERE = option("--here", "Start in the worktree's counterpart of your subfolder.")
JSON = option("--json", "Write exactly one JSON object to stdout.", "See OUTPUT.")
KEEP = option("--keep", "Keep the worktree, and never sweep it.")
OWNER = option(
    "--owner ID",
    "Who you are; an entered worktree is its owner's.",
    "The default is `AGENTWT_OWNER`.",
    variable="AGENTWT_OWNER",
)
TEST = option(
    "--test CMD",
    "A shell command that must exit 0.",
    """Files that it leaves in a worktree count as changes, unless they are ignored. `run` and
    `fanout` run it after CMD succeeds, `compare` in each attempt, and `merge` and `land` in a scratch
    worktree with the merged result. Where a lock file has changed, `agentwt.deps` installs again
    first. If it fails for `merge`, what it wrote is in the trash. Workspace packages and
    editable installs are led to the worktree's code, with a warning where the main checkout's may
    load even so.""",
)


class Starting(Verb):
    """The options of each verb that makes a worktree."""

    on: str | None = option(
        "--on BRANCH",
        "Work on an existing branch that no checkout has.",
        """A remote's branch, as BRANCH or REMOTE/BRANCH, gets a local one that tracks it. A local
        one that is behind its upstream is used as it is, with a warning; REMOTE/BRANCH
        fast-forwards it first, if it can. The tool never deletes the branch, and a failed run that
        has moved it is preserved. A run that leaves it without commits that it came with warns of
        that. The base is its tip at the start, and the name by default its name; with `ask`, the
        prompt's first words. There is no target; `merge --into` lands the whole branch.""",
        completes="branches",
    )
    base: str | None = option(
        "--base REV",
        "Start from this commit, worktree, or snapshot NAME:WHEN.",
        """A worktree's NAME, where git knows no such revision, stacks on that worktree: its
        uncommitted work is carried, and its branch is the target. `NAME:WHEN` forks that snapshot:
        the new worktree takes NAME's base and target, with the snapshot's changes as its own.""",
        completes="refs",
    )
    pr: int | None = option(
        "--pr N",
        "Fetch this pull request, and start from it.",
        """It is one of GitHub's, or a merge request of GitLab's. The remote `upstream` is tried
        first, then your branch's, then the others.""",
        between=(1, None),
    )
    carry: bool = option(
        "--carry",
        "Start from the checkout's uncommitted work.",
        "It takes a snapshot, untracked files included, and touches nothing.",
    )
    branch: str | None = option("--branch B", "The new branch, instead of worktree-NAME.")
    sparse: Sequence[str] = option(
        "--sparse DIR",
        "Check out only this folder and the top's files.",
        "Git turns on `extensions.worktreeConfig` for it.",
        repeatable=True,
    )
    resume: bool = option(
        "--resume",
        "Reuse the worktree of that name, from the trash if need be.",
        """It gets the included files and the dependencies that it lacks. If there is none, make
        it; only then do the options for a new worktree apply.""",
    )
    owner: str | None = OWNER
