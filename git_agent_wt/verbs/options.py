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
    everyday: ClassVar[Sequence[str]] = ()
    """The options that `-h` shows first, by their long flags. The rest get a heading of their own."""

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

ALL = option("--all", "Every worktree that the tool made.")
DRY_RUN = option(
    "--dry-run",
    "Say what would happen, and change nothing.",
    "No hook runs. `land` does run the set-up and the test, in a scratch worktree.",
)
FIX = option(
    "--fix",
    "Give a failure back to the agent, and test again.",
    "That happens at most `agentwt.fixRounds` times. See REPAIRS.",
)
GROUP = option(
    "--group G",
    "The group: worktrees that were started together.",
    "Start in it, or act on all of it.",
    completes="groups",
)
FETCH = option("--fetch", "Fetch from the remote first.", "See PULL REQUESTS.")
HERE = option("--here", "Start in the same subfolder that you are in.")
JSON = option("--json", "Write exactly one JSON object to stdout.", "See OUTPUT.")
KEEP = option("--keep", "Keep the worktree until you remove it.")
OWNER = option(
    "--owner ID",
    "Who you are, where several callers share a repository.",
    "Others cannot remove a worktree that you have entered. The default is `AGENTWT_OWNER`.",
    variable="AGENTWT_OWNER",
)
TEST = option(
    "--test CMD",
    "A shell command that must exit 0.",
    """`ask`, `run` and `fanout` run it once the work has succeeded, and `compare` in each attempt.
    It has `CI=true`, and new files that it leaves are no part of the work. `land`, `merge`, `--land`
    and `--fix` run it in a scratch worktree instead; if it fails for `merge`, what it wrote is in the
    trash. Where a lock file has changed, `agentwt.deps` installs again first. Workspace packages and
    editable installs are pointed at the worktree's code, with a warning where the main checkout's
    may load even so.""",
)


class Starting(Verb):
    """The options of each verb that makes a worktree."""

    on: str | None = option(
        "--on BRANCH",
        "Work on an existing branch that no checkout has.",
        """The tool never deletes that branch. The base is its tip, and the worktree is named after
        it; with `ask`, after the prompt. There is no target, so `merge --into` lands the whole
        branch. A remote's branch, as BRANCH or REMOTE/BRANCH, gets a local one that tracks it. A
        local one that is behind its upstream is used as it is, with a warning; REMOTE/BRANCH
        fast-forwards it first, if it can. A failed run that has moved the branch is preserved, and
        a run that drops commits from it warns.""",
        completes="branches",
    )
    base: str | None = option(
        "--base REV",
        "Start from this commit, worktree, or snapshot NAME:WHEN.",
        """With a worktree's NAME, the new one is stacked on it: it starts with that one's work,
        committed or not, and has its branch as the target. If git knows a revision of that name,
        the revision wins. With `NAME:WHEN`, the new one takes NAME's base and target, and the
        snapshot's changes become its own.""",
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
        "Untracked files come along, and your checkout is not touched.",
    )
    branch: str | None = option("--branch B", "The new branch, instead of worktree-NAME.")
    sparse: Sequence[str] = option(
        "--sparse DIR",
        "Check out only this folder, and the files at the top.",
        "Git turns on `extensions.worktreeConfig` for it.",
        repeatable=True,
    )
    resume: bool = option(
        "--resume",
        "Go on in the worktree of that name, or with `ask` alone, with the paused tasks.",
        """The worktree comes from the trash if need be, and gets the included files and the
        dependencies that it lacks. If there is no such worktree, it is made; only then do the
        options for a new one apply. For paused tasks, see BACKLOGS.""",
    )
    owner: str | None = OWNER
