"""`git agentwt init`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from git_agent_wt.cli import options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.wording import our_command

if TYPE_CHECKING:
    from git_agent_wt.actions.init import Plan


@command("init")
@options.flag("-y", "--yes", help="Write the plan without asking.")
@options.flag("--share", help="Also write the team's .agentwt.gitconfig.")
@options.flag("--inside", help="Keep the worktrees inside the checkout.")
def init(out: Terminal, yes: bool, share: bool, inside: bool) -> None:
    """Find what a new worktree needs here, show the settings for that, and ask before writing
    them to this repository's config."""
    from git_agent_wt.actions import init

    with out.repo() as repo:
        plan = init.plan(repo, share, inside)
        out.reply = {"settings": plan.settings, "applied": False}
        _show(out, plan)
        has_changes = bool(plan.settings or plan.shared)
        if has_changes and not yes and not _is_confirmed(out, share, inside):
            return
        init.apply(repo, plan)
    out.reply["applied"] = has_changes
    out.line("saved" if has_changes else "nothing to change", "good")


def _show(out: Terminal, plan: Plan) -> None:
    """A value is never cut short: it may be a command that the user is about to trust."""
    for each in plan.settings:
        first, *more = each.value.split("\n")
        out.line(f"{each.key} = {first}", "bold")
        for line in more:
            out.line(f"    {line}", "bold")
        out.line(f"  {each.why}", "dim")
    if plan.shared:
        out.line(f"for the team, in .agentwt.gitconfig: {', '.join(plan.shared)}")


def _is_confirmed(out: Terminal, share: bool, inside: bool) -> bool:
    if not out.can_ask:
        given = [flag for flag, is_on in (("--share", share), ("--inside", inside)) if is_on]
        out.tell("hint", f"nothing was written; to do so: {our_command('init', *given, '-y')}")
        return False
    if not click.confirm("Save these settings?", err=True):
        raise AgentwtError("interrupted", "nothing was written")
    return True
