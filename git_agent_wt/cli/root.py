"""`git agentwt` itself: finds a command by its name, and lists them all."""

from __future__ import annotations

from importlib import import_module

import click

from git_agent_wt import __version__
from git_agent_wt.cli import catalog
from git_agent_wt.cli.define import Command
from git_agent_wt.wording import did_you_mean


class Group(click.Group):
    """Finds commands through the catalog, and lists them by purpose."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(catalog.COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return find(name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (found := find(args[0])):
            near = did_you_mean(catalog.SYNONYMS.get(args[0], args[0]), catalog.COMMANDS)
            raise click.UsageError(f"'{args[0]}' is not a command{near}", ctx)
        return found.name, found, args[1:]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(overview(everything=False) + "\n")


def overview(everything: bool) -> str:
    """The daily commands, which fit on one screen, or all of them."""
    lines = ["Usage: git agentwt COMMAND [OPTIONS]", "", f"  {root.help}"]
    for title in catalog.SECTIONS if everything else [catalog.DAILY]:
        lines += ["", f"{title}:"]
        for name, about in catalog.SECTIONS[title].items():
            lines.append(f"  {name:10} {about.summary:35} {name} {about.example}".rstrip())
    lines.append("")
    if not everything:
        lines.append("  git agentwt help --all    the other commands")
    lines.append("  git agentwt COMMAND -h    a command's options")
    lines.append("  git agentwt --help        the manual")
    return "\n".join(lines)


def find(name: str) -> Command | None:
    """The command with that name or alias."""
    name = catalog.ALIASES.get(name, name)
    if name not in catalog.COMMANDS:
        return None
    module = import_module(f"git_agent_wt.cli.commands.{name}")
    return next(each for each in vars(module).values() if isinstance(each, Command))


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80}
)
@click.version_option(__version__, message="git agentwt %(version)s")
def root() -> None:
    """Give each coding agent a git worktree of its own, and undo what goes wrong."""
