"""How a function becomes a command."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

from git_agent_wt import verbs


class Command(click.Command):
    """A command with an example in its help."""

    example = ""
    splits = False
    """What follows `--` is kept from click, where an optional NAME would swallow it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if self.splits and "--" in args:
            dashes = args.index("--")
            ctx.meta["after"] = args[dashes + 1 :]
            args = args[:dashes]
        return super().parse_args(ctx, args)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExample:\n  git agentwt {self.name} {self.example}".rstrip() + "\n")


def command(
    name: str, has_json: bool = True, splits: bool = False, **settings: Any
) -> Callable[[Callable[..., Any]], Command]:
    """Defines a command of the catalog. Its function gets the Terminal first."""

    def define(function: Callable[..., Any]) -> Command:
        about = verbs.VERBS[name]
        make = click.command(name, cls=Command, short_help=about.summary, context_settings=settings)
        made = make(click.pass_obj(function))
        made.example = about.example
        made.splits = splits
        if has_json:
            made.params.append(_json_option())
        return made

    return define


def after_dashes() -> list[str]:
    """The words after `--`, for a command that `splits`."""
    words: list[str] = click.get_current_context().meta.get("after", [])
    return words


def _json_option() -> click.Option:
    def use_json(ctx: click.Context, param: click.Parameter, value: bool) -> None:
        ctx.obj.json = value

    return click.Option(
        ["--json"],
        callback=use_json,
        help="Reply with one JSON object.",
        is_flag=True,
        is_eager=True,
        expose_value=False,
    )
