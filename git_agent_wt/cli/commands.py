"""The table of commands, and its help."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import Any

import click

from git_agent_wt import __version__

# By purpose, the everyday ones first. Each is defined in the module of its section, which is imported
# only when it is needed.
SECTIONS = {
    "everyday": ("Everyday", ("run", "list", "diff", "merge", "rm", "restore")),
    "worktrees": (
        "Work in a worktree",
        ("enter", "exec", "path", "status", "commit", "sync", "apply", "exit"),
    ),
    "attempts": ("Try several things at once", ("fanout", "compare", "wait", "logs", "stop")),
    "cleanup": ("Clean up", ("check", "gc", "trash")),
    "setup": ("Set up", ("install", "uninstall", "doctor", "pool", "mcp", "hook", "help")),
}
ALIASES = {"add": "enter", "remove": "rm", "ls": "list"}
_defined: dict[str, Command] = {}


class Command(click.Command):
    example = ""
    splits = False
    """What follows `--` is kept from click, where an optional NAME would swallow it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self.splits and "--" in args:
            ctx.meta["after"], args = args[args.index("--") + 1 :], args[: args.index("--")]
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExample:\n  git agentwt {self.name} {self.example}".rstrip() + "\n")


class Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for _, names in SECTIONS.values() for name in names]

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return find(name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (found := find(args[0])):
            import difflib

            near = difflib.get_close_matches(args[0], self.list_commands(ctx), 1)
            raise click.UsageError(
                f"'{args[0]}' is not a command" + "".join(f"; did you mean {n}?" for n in near), ctx
            )
        return found.name, found, args[1:]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        lines = ["Usage: git agentwt COMMAND [OPTIONS]", "", f"  {self.help}"]
        for title, names in SECTIONS.values():
            lines += ["", f"{title}:"]
            for each in filter(None, map(find, names)):
                example = f"{each.name} {each.example}".rstrip()
                lines.append(f"  {each.name:10} {each.short_help:34} {example}")
        lines += [
            "",
            "`git agentwt COMMAND -h` lists its options; `git agentwt --help` is the manual.",
        ]
        formatter.write("\n".join(lines) + "\n")


def find(name: str) -> Command | None:
    name = ALIASES.get(name, name)
    for module, (_, names) in SECTIONS.items():
        if name in names:
            import_module(f"git_agent_wt.cli.{module}")
    return _defined.get(name)


def command(
    name: str,
    summary: str,
    example: str = "",
    reports: bool = True,
    splits: bool = False,
    **settings: Any,
) -> Callable[[Callable[..., Any]], Command]:
    """The function gets the Terminal first. One that `reports` has `--json`."""

    def use_json(ctx: click.Context, param: click.Parameter, value: bool) -> None:
        ctx.obj.json = value

    def define(function: Callable[..., Any]) -> Command:
        made = click.command(name, cls=Command, short_help=summary, context_settings=settings)(
            click.pass_obj(function)
        )
        made.example, made.splits = example, splits
        if reports:
            flag: dict[str, Any] = {"is_flag": True, "is_eager": True, "expose_value": False}
            made.params.append(
                click.Option(
                    ["--json"], callback=use_json, help="Reply with one JSON object.", **flag
                )
            )
        _defined[name] = made
        return made

    return define


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80}
)
@click.version_option(__version__, message="git agentwt %(version)s")
def root() -> None:
    """Give each coding agent a git worktree of its own, and never lose its work."""
