"""What `install` and `uninstall` share: going through the targets, and saying what was done."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.errors import AgentwtError
from git_agent_wt.setup.targets import needs_repository

if TYPE_CHECKING:
    from git_agent_wt.setup.result import Installed
    from git_agent_wt.state.repository import Repo


def refuse_global_hooks(targets: Sequence[str], for_user: bool) -> None:
    """Raises for `hooks --global`."""
    if for_user and "hooks" in targets:
        raise click.UsageError("hooks are installed in one repository, so --global does not apply")


def change_each(
    out: Terminal,
    change: Callable[[Repo | None, str], list[Installed]],
    targets: Sequence[str],
    for_user: bool,
    show_unchanged: bool = True,
) -> list[Installed]:
    """Installs or uninstalls each target, and reports each as soon as it is done."""
    results: list[Installed] = []
    out.reply["results"] = results
    for target in dict.fromkeys(targets):
        with out.repo() if needs_repository(target, for_user) else nullcontext() as repo:
            done = change(repo, target)
        results += done
        for result in done:
            if show_unchanged or result.outcome != "unchanged":
                _show(out, result)
    return results


def raise_if_left_to_the_user(results: Sequence[Installed]) -> None:
    """Raises if a client's settings could not be edited."""
    for result in results:
        if result.outcome == "manual" and result.target != "hooks":
            raise AgentwtError("not-installed", f"{result.path} has to be edited by hand")


def _show(out: Terminal, result: Installed) -> None:
    outcome = "left alone" if result.outcome == "manual" else result.outcome
    out.line(f"{outcome} {result.path}")
    if result.note:
        for line in result.note.split("\n"):
            out.line(f"  {line}")
