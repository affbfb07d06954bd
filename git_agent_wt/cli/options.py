"""Options that several commands share, so that each means the same everywhere."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from git_agent_wt.runs.job import RunOptions
    from git_agent_wt.worktrees.starting import Start

F = TypeVar("F", bound=Callable[..., Any])


class Duration(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """An option's value such as `90s` or `2h`, in seconds."""

    name = "TIME"

    def convert(
        self, value: str, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        from git_agent_wt.git.config import duration

        try:
            return duration(value)
        except ValueError as error:
            self.fail(f"'{value}' is not {error}", param, ctx)


def flag(*names: str, help: str) -> Callable[[F], F]:
    """An option that takes no value."""
    return click.option(*names, is_flag=True, help=help)


def together(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    """Several options as one decorator. The help lists them in this order."""

    def decorate(function: F) -> F:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


Option = Callable[[Any], Any]
name: Option = click.argument("name", required=False)
names: Option = click.argument("names", nargs=-1, metavar="[NAME]...")
command: Option = click.argument(
    "command", nargs=-1, type=click.UNPROCESSED, metavar="-- CMD [ARG]..."
)
owner: Option = click.option(
    "--owner",
    envvar="AGENTWT_OWNER",
    metavar="ID",
    help="Who you are; an entered worktree is its owner's.",
)
everything: Option = flag("--all", "everything", help="Every worktree that git agentwt made.")
group: Option = click.option("--group", metavar="G", help="The group of attempts.")
test: Option = click.option("--test", metavar="CMD", help="A shell command that tests the result.")
timeout: Option = click.option(
    "--timeout", type=Duration(), help="Give up after this long (90s, 10m, 2h)."
)
message: Option = click.option(
    "-m", "--message", metavar="MSG", help="The commit message, or a snapshot's label."
)
count: Option = click.option(
    "-n", "--count", type=click.IntRange(1, 256), metavar="COUNT", help="This many attempts."
)
jobs: Option = click.option(
    "-j", "--jobs", type=click.IntRange(1), metavar="JOBS", help="Run at most this many at a time."
)
here: Option = flag("--here", help="Start in the same subfolder as you are in.")
keep: Option = flag("--keep", help="Keep the worktree, and never sweep it.")
rebase: Option = flag("--rebase", help="Put its commits on top, in a straight line.")
dry_run: Option = flag("--dry-run", help="Say what would happen, and change nothing.")
for_user: Option = flag(
    "--global", "for_user", help="For a client: your own settings, not the project's."
)

start: Option = together(
    click.option("--on", metavar="BRANCH", help="Work on this existing branch, local or remote."),
    click.option(
        "--base", metavar="REV", help="Start from this commit, or on top of that worktree."
    ),
    click.option("--pr", type=click.IntRange(1), metavar="N", help="Start from this pull request."),
    flag("--carry", help="Start from your uncommitted work."),
    click.option("--branch", metavar="B", help="The new branch, instead of worktree-NAME."),
    click.option(
        "--sparse", multiple=True, metavar="DIR", help="Check out only this folder; repeatable."
    ),
    flag("--resume", help="Reuse that worktree, from the trash if need be."),
    owner,
)
running: Option = together(
    group,
    test,
    timeout,
    click.option(
        "--on-failure",
        type=click.Choice(["clean", "keep"]),
        help="What becomes of a failed run's work.",
    ),
    keep,
    flag("--detach", help="Return at once; see wait, logs and stop."),
    flag("--confine", help="Make other checkouts read-only to CMD (Linux)."),
)
removing: Option = together(
    everything,
    group,
    click.option("--older-than", type=Duration(), help="Only those idle for this long (2h, 7d)."),
    flag("--landed", help="Only those whose work has all landed."),
    click.option(
        "-f",
        "--force",
        "--discard-changes",
        count=True,
        help="Though it holds work; twice: though it is in use.",
    ),
    click.option(
        "--allow", multiple=True, metavar="KIND", help="Override just this kind of finding."
    ),
    flag("--no-verify", help="Skip the pre-remove hook; ignore a failed teardown."),
    flag("--keep-branch", help="Remove only the folder."),
    dry_run,
    owner,
)


def start_of(given: dict[str, Any]) -> Start:
    """The values of the `start` options, out of all that a command was given."""
    from git_agent_wt.worktrees.starting import Start

    return Start(*(given[field] for field in Start._fields))


def run_options_of(given: dict[str, Any]) -> RunOptions:
    """The values of the `running` options, out of all that a command was given."""
    from git_agent_wt.runs.job import RunOptions

    return RunOptions(**{field: given[field] for field in RunOptions._fields if field in given})
