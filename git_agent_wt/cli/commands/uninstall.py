"""`git agentwt uninstall`."""

from __future__ import annotations

from collections.abc import Sequence

import click

from git_agent_wt.cli import installing, options
from git_agent_wt.cli.define import command
from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.setup.targets import TARGETS


@command("uninstall")
@click.argument(
    "targets", nargs=-1, required=True, type=click.Choice((*TARGETS, "all")), metavar="TARGET..."
)
@options.for_user
def uninstall(out: Terminal, targets: Sequence[str], for_user: bool) -> None:
    """Undo install. The TARGET all also releases our git locks and drops the pool. It keeps all
    work, and says what remains."""
    from git_agent_wt.actions import uninstall

    if "all" not in targets:
        installing.refuse_global_hooks(targets, for_user)
        results = installing.change_each(out, uninstall.uninstall, targets, for_user)
        installing.raise_if_left_to_the_user(results)
        return
    with out.repo() as repo:
        out.reply["remains"] = remains = uninstall.let_go(repo)
    try:
        results = installing.change_each(
            out, uninstall.uninstall, TARGETS, for_user, show_unchanged=False
        )
    finally:
        _show_remains(out, remains)
    installing.raise_if_left_to_the_user(results)


def _show_remains(out: Terminal, remains: Sequence[str]) -> None:
    out.line("released our git locks, and dropped the pool")
    if remains:
        out.line("what remains:")
    for line in remains:
        out.line(f"  {line}")
