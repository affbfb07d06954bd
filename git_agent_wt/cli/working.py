"""The commands that make a worktree, show it, and take the user there."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

import click

from git_agent_wt.cli.terminal import Terminal
from git_agent_wt.verbs.working import (
    EnterRequest,
    ExecRequest,
    ListRequest,
    PathRequest,
    RenameRequest,
    StatusRequest,
    SwitchRequest,
    UiRequest,
)
from git_agent_wt.wording import Hint

if TYPE_CHECKING:
    from git_agent_wt.actions.visit import Destination
    from git_agent_wt.state.repository import Repo


def do_enter(out: Terminal, request: EnterRequest) -> None:
    from git_agent_wt.actions import visit

    with out.repo() as repo:
        if out.json:
            out.reply["worktree"] = worktree = visit.enter(repo, request)
            folder = worktree.path
        else:
            folder = visit.obtain(repo, request).worktree.folder
    out.shell.move_to(repo.counterpart_in(folder))
    out.path(folder)


def do_list(out: Terminal, request: ListRequest) -> None:
    from git_agent_wt.actions.list import as_json, overview
    from git_agent_wt.cli import listing

    with out.repo(from_files=True) as repo:
        found = overview(repo, with_sizes=request.size, fetch=request.fetch)
        out.reply = as_json(repo, found)
    listing.show(out, found)


def do_status(out: Terminal, request: StatusRequest) -> None:
    from git_agent_wt.actions.list import status
    from git_agent_wt.cli import listing

    with out.repo() as repo:
        out.reply["worktree"] = worktree = status(repo, request)
    listing.details(out, worktree)


def do_path(out: Terminal, request: PathRequest) -> None:
    from git_agent_wt.actions.visit import path

    with out.repo(from_files=True) as repo:
        out.reply["path"] = folder = path(repo, request)
    out.path(folder)


def do_rename(out: Terminal, request: RenameRequest) -> None:
    from git_agent_wt.actions.rename import rename

    result = out.perform(rename, request)
    out.line(f"renamed {request.old} to {request.new} (branch {result.worktree.branch})")
    out.hint_at_undo(result.operation)


def do_ui(out: Terminal, request: UiRequest) -> None:
    from git_agent_wt.cli import dashboard

    with out.repo() as repo:
        if (chosen := dashboard.choose(out, repo, is_picker=False)) is not None:
            _go(out, repo, chosen)


def do_switch(out: Terminal, request: SwitchRequest) -> None:
    word = request.name
    with out.repo(from_files=True) as repo:
        if word is None:
            from git_agent_wt.cli import dashboard

            word = dashboard.choose(out, repo, is_picker=True)
        if word is not None:
            _go(out, repo, word, request.owner)


def _go(out: Terminal, repo: Repo, word: str, owner: str | None = None) -> None:
    """Moves the calling shell; else opens one on a terminal; else prints the path."""
    from git_agent_wt.actions.visit import switch

    destination = switch(repo, word, owner)
    out.reply = {"name": destination.name, "path": destination.path, "created": destination.created}
    if out.shell.can_move:
        out.shell.move_to(destination.path)
    elif out.can_ask and sys.stdout.isatty():
        _open_shell(out, repo, destination)
    else:
        out.path(destination.path)


def _open_shell(out: Terminal, repo: Repo, destination: Destination) -> None:
    """A new shell is the nearest that a program can come to `cd`."""
    from git_agent_wt.actions.exec import exec_in, users_shell
    from git_agent_wt.git.calls import clean_environment

    out.tell("note", f"a new shell in {destination.name or destination.top}; exit it to come back")
    out.tell(
        "hint",
        Hint("`awt switch` moves this shell instead; it comes with", "install", ["shell"]),
    )
    if destination.name:
        request = ExecRequest(name=str(destination.top), here=True)
        with out.titled(destination.name):
            raise click.exceptions.Exit(exec_in(repo, request))
    program = users_shell()
    os.chdir(destination.path)
    os.execvpe(program, [program], {**clean_environment(), "PWD": str(destination.path)})


def do_exec(out: Terminal, request: ExecRequest) -> None:
    from git_agent_wt.actions.exec import exec_in

    with out.repo() as repo:
        status = exec_in(repo, request)
    raise click.exceptions.Exit(status)
