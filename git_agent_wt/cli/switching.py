"""Takes the user to a checkout, as `switch` and the dashboard do."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.wording import our_command

if TYPE_CHECKING:
    from git_agent_wt.actions.switch import Destination
    from git_agent_wt.state.repository import Repo


def go(out: Terminal, repo: Repo, word: str, owner: str | None = None) -> None:
    """Moves the calling shell; else opens one on a terminal; else prints the path."""
    from git_agent_wt.actions import switch

    destination = switch.switch(repo, word, owner)
    out.reply = {"name": destination.name, "path": destination.path, "created": destination.created}
    if out.shell.can_move:
        out.shell.move_to(destination.path)
    elif out.can_ask and sys.stdout.isatty():
        _open_shell(out, repo, destination)
    else:
        out.path(destination.path)


def _open_shell(out: Terminal, repo: Repo, destination: Destination) -> None:
    """A new shell is the nearest that a program can come to `cd`."""
    from git_agent_wt.actions.exec import exec_in
    from git_agent_wt.git.calls import clean_environment

    out.tell("note", f"a new shell in {destination.name or destination.top}; exit it to come back")
    out.tell(
        "hint",
        f"`awt switch` moves this shell instead; it comes with: {our_command('install', 'shell')}",
    )
    program = users_shell()
    if destination.name:
        with out.titled(destination.name):
            raise click.exceptions.Exit(exec_in(repo, str(destination.top), [program], here=True))
    os.chdir(destination.path)
    os.execvpe(program, [program], {**clean_environment(), "PWD": str(destination.path)})


def users_shell() -> str:
    """The program to start for a user who asks for a shell."""
    return os.environ.get("SHELL") or "/bin/sh"
