"""`git agentwt` itself: makes a Click command of a verb's request type, and lists them all."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

import click

from git_agent_wt import __version__, verbs
from git_agent_wt.wording import did_you_mean

if TYPE_CHECKING:
    from git_agent_wt.verbs.options import Parameter

# What other tools call a command. These only earn a suggestion.
_SYNONYMS = {
    "new": "enter",
    "create": "enter",
    "cd": "switch",
    "checkout": "switch",
    "delete": "rm",
    "mv": "rename",
}


class Command(click.Command):
    """Parses a verb's request, and gives it to `do_VERB` in the module of the verb's subject."""

    def __init__(self, name: str) -> None:
        self.blurb = verbs.VERBS[name]
        self.request_type = verbs.request_type(name)
        self.parameters = self.request_type.parameters()
        parsed = {field: each for field, each in self.parameters.items() if not each.follows_dashes}
        super().__init__(
            name,
            self.request_type.parsing,
            params=[_for_click(field, each) for field, each in parsed.items()],
            help=(self.request_type.__doc__ or "").partition("\n\n")[0].replace("`", ""),
        )

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Keeps the words after `--` from Click, where an optional NAME would swallow them."""
        for field, parameter in self.parameters.items():
            if parameter.follows_dashes and "--" in args:
                dashes = args.index("--")
                ctx.params[field] = args[dashes + 1 :]
                args = args[:dashes]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        out = ctx.obj
        out.json = ctx.params.pop("json", False)
        subject = import_module(f"git_agent_wt.cli.{self.blurb.subject}")
        getattr(subject, f"do_{self.name}")(out, self.request_type(**ctx.params))

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        last = [each.value for each in self.parameters.values() if each.follows_dashes]
        return [*super().collect_usage_pieces(ctx), *last]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        rows = {each.opts[-1]: each.get_help_record(ctx) for each in options}
        everyday = [rows.pop(flag) for flag in self.request_type.everyday]
        rest = list(rows.values())
        sections = {"Options": everyday, "Less common": rest} if everyday else {"Options": rest}
        for heading, section in sections.items():
            with formatter.section(heading):
                formatter.write_dl([row for row in section if row])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        example = f"git agentwt {self.name} {self.blurb.example}".rstrip()
        formatter.write(f"\nExample:\n  {example}\n")


def _for_click(field: str, parameter: Parameter) -> click.Parameter:
    help = parameter.help.replace("`", "")
    if not parameter.value:
        counted = parameter.repeatable
        return click.Option(
            [field, *parameter.flags], is_flag=not counted, count=counted, help=help
        )
    value: dict[str, Any] = {"type": _type_of(parameter), "metavar": parameter.value}
    if not parameter.flags:
        most = -1 if parameter.repeatable else 1
        return click.Argument([field], parameter.required, nargs=most, **value)
    value["envvar"] = parameter.variable
    if parameter.repeatable:
        return click.Option(
            [field, *parameter.flags], multiple=True, help=f"{help} Repeatable.", **value
        )
    return _Single([field, *parameter.flags], parameter.once, help=help, **value)


class _Single(click.Option):
    """An option that has one value. Click would take the last of several, and say nothing."""

    def __init__(self, spellings: list[str], once: bool, **details: Any) -> None:
        super().__init__(spellings, **details)
        self._once = once

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        parser.add_option(obj=self, opts=self.opts, dest=self.name, action="append")

    def consume_value(self, ctx: click.Context, opts: Mapping[str, Any]) -> Any:
        given = opts.get(str(self.name))
        if not isinstance(given, list):
            return super().consume_value(ctx, opts)
        if len(set(given)) > 1:
            problem = f"{self.opts[-1]} takes one value, and was given {len(given)}"
            if self._once:
                raise click.UsageError(problem, ctx)
            ctx.obj.tell("warning", f"{problem}; only the last counts")
        return super().consume_value(ctx, {str(self.name): given[-1]})


def _type_of(parameter: Parameter) -> object:
    if parameter.choices:
        return click.Choice(parameter.choices)
    if parameter.between:
        return click.IntRange(*parameter.between)
    return Duration() if parameter.value == "TIME" else click.STRING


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


class Group(click.Group):
    """Finds commands among the verbs, and lists them by purpose."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(verbs.VERBS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return find(name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (found := find(args[0])):
            near = did_you_mean(_SYNONYMS.get(args[0], args[0]), verbs.VERBS)
            raise click.UsageError(f"'{args[0]}' is not a command{near}", ctx)
        return found.name, found, args[1:]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(overview(everything=False) + "\n")


def overview(everything: bool) -> str:
    """The daily commands, which fit on one screen, or all of them."""
    lines = ["Usage: git agentwt COMMAND [OPTIONS]", "", f"  {root.help}"]
    for title in verbs.SECTIONS if everything else [verbs.DAILY]:
        lines += ["", f"{title}:"]
        for name, blurb in verbs.SECTIONS[title].items():
            lines.append(f"  {name:10} {blurb.summary:35} {name} {blurb.example}".rstrip())
    lines.append("")
    if not everything:
        lines.append("  git agentwt help --all    the other commands")
    lines.append("  git agentwt COMMAND -h    a command's options")
    lines.append("  git agentwt --help        the manual")
    return "\n".join(lines)


def find(name: str) -> Command | None:
    """The command with that name or alias."""
    name = verbs.ALIASES.get(name, name)
    return Command(name) if name in verbs.VERBS else None


@click.group(
    cls=Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 80}
)
@click.version_option(__version__, message="git agentwt %(version)s")
def root() -> None:
    """Give each coding agent a git worktree of its own, and undo what goes wrong."""
