"""What may come next on a command line. The scripts of `install completion` ask this."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import click

from git_agent_wt.cli import commands
from git_agent_wt.errors import AgentwtError


def candidates(words: Sequence[str]) -> list[str]:
    """`words` follow `git agentwt`. The last is the one being typed, which may be empty."""
    *before, typed = words or [""]
    return [word for word in _possible(before, typed) if word.startswith(typed)]


def _possible(before: Sequence[str], typed: str) -> Sequence[str]:
    names = [name for _, section in commands.SECTIONS.values() for name in section]
    if not before or list(before) == ["help"]:
        return ["--version", "--help"] if typed.startswith("-") else names
    if not (command := commands.find(before[0])) or "--" in before:
        return []
    options = {
        name: each
        for each in command.params
        if isinstance(each, click.Option)
        for name in each.opts
    }
    if (option := options.get(before[-1])) and not option.is_flag and not option.count:
        return _values(
            option,
            {"--name": "worktrees", "--group": "groups", "--base": "refs", "--into": "refs"}.get(
                before[-1]
            ),
        )
    if typed.startswith("-"):
        return [name for name in options if name.startswith("--")]
    arguments = [
        each
        for each in command.params
        if isinstance(each, click.Argument) and each.name != "command"
    ]
    return (
        _values(arguments[0], "trash" if command.name == "restore" else "worktrees")
        if arguments
        else []
    )


def _values(parameter: click.Parameter, kind: str | None) -> Sequence[str]:
    if isinstance(parameter.type, click.Choice):
        return [str(choice) for choice in parameter.type.choices]
    if parameter.name == "allow":
        from git_agent_wt.guard.findings import OVERRIDABLE

        return sorted(OVERRIDABLE)
    with suppress(AgentwtError, OSError):
        return _from_repository(kind) if kind else []
    return []


def _from_repository(kind: str) -> Sequence[str]:
    from git_agent_wt.repo import records
    from git_agent_wt.repo.reporter import Reporter
    from git_agent_wt.repo.repository import Repo
    from git_agent_wt.trash import store

    repo = Repo(None, Reporter())
    if kind == "refs":
        return repo.git(
            "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/remotes", "refs/tags"
        ).lines
    found = (
        [entry.worktree for entry in store.load_all(repo)]
        if kind == "trash"
        else records.load_all(repo)
    )
    return sorted(
        {(record.group or "") if kind == "groups" else record.name for record in found} - {""}
    )
