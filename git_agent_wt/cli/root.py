"""`git agentwt` itself: finds a command by its name, and lists them all."""

from __future__ import annotations

from importlib import import_module

import click

from git_agent_wt import __version__
from git_agent_wt.cli import catalog
from git_agent_wt.cli.define import Command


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
            raise click.UsageError(_not_a_command(args[0]), ctx)
        return found.name, found, args[1:]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        lines = ["Usage: git agentwt COMMAND [OPTIONS]", "", f"  {self.help}"]
        for title, commands in catalog.SECTIONS.items():
            lines += ["", f"{title}:"]
            for name, about in commands.items():
                lines.append(f"  {name:10} {about.summary:34} {name} {about.example}".rstrip())
        lines.append("")
        lines.append(
            "`git agentwt COMMAND -h` lists its options; `git agentwt --help` is the manual."
        )
        formatter.write("\n".join(lines) + "\n")


def find(name: str) -> Command | None:
    """The command with that name or alias."""
    name = catalog.ALIASES.get(name, name)
    if name not in catalog.COMMANDS:
        return None
    module = import_module(f"git_agent_wt.cli.commands.{name}")
    return next(each for each in vars(module).values() if isinstance(each, Command))


def _not_a_command(word: str) -> str:
    import difflib

    if near := difflib.get_close_matches(word, catalog.COMMANDS, n=1):
        return f"'{word}' is not a command; did you mean {near[0]}?"
    return f"'{word}' is not a command"


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80}
)
@click.version_option(__version__, message="git agentwt %(version)s")
def root() -> None:
    """Give each coding agent a git worktree of its own, and never lose its work."""
