"""What may come next on a command line. The scripts of `install completion` ask this."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress

import click

from git_agent_wt.cli import catalog, root
from git_agent_wt.errors import AgentwtError

_KINDS_OF_VALUE = {
    "--name": "worktrees",
    "--group": "groups",
    "--on": "branches",
    "--base": "refs",
    "--into": "refs",
    "--from": "refs",
}


def candidates(words: Sequence[str]) -> list[str]:
    """`words` follow `git agentwt`. The last is the one being typed, which may be empty."""
    *before, typed = words or [""]
    return [word for word in _possible(before, typed) if word.startswith(typed)]


def _possible(before: Sequence[str], typed: str) -> Sequence[str]:
    if not before or list(before) == ["help"]:
        return ["--version", "--help"] if typed.startswith("-") else list(catalog.COMMANDS)
    command = root.find(before[0])
    if not command or "--" in before:
        return []
    options = _options_of(command)
    option = options.get(before[-1])
    if option and not option.is_flag and not option.count:
        return _values(option, _KINDS_OF_VALUE.get(before[-1]))
    if typed.startswith("-"):
        return [name for name in options if name.startswith("--")]
    found = _first_argument(command)
    if command.name == "switch" and not any(word.startswith(typed) for word in found):
        return _from_repository_if_any("branches")
    return found


def _options_of(command: click.Command) -> dict[str, click.Option]:
    options = [each for each in command.params if isinstance(each, click.Option)]
    return {name: option for option in options for name in option.opts}


def _first_argument(command: click.Command) -> Sequence[str]:
    for parameter in command.params:
        if isinstance(parameter, click.Argument) and parameter.name != "command":
            return _values(parameter, "trash" if command.name == "restore" else "worktrees")
    return []


def _values(parameter: click.Parameter, kind: str | None) -> Sequence[str]:
    if isinstance(parameter.type, click.Choice):
        return [str(choice) for choice in parameter.type.choices]
    if parameter.name == "allow":
        from git_agent_wt.guard.findings import OVERRIDABLE

        return sorted(OVERRIDABLE)
    return _from_repository_if_any(kind) if kind else []


def _from_repository_if_any(kind: str) -> Sequence[str]:
    with suppress(AgentwtError, OSError):
        return _from_repository(kind)
    return []


def _from_repository(kind: str) -> Sequence[str]:
    from git_agent_wt.state.repository import Repo
    from git_agent_wt.state.worktree import Worktree
    from git_agent_wt.system.reporter import Reporter
    from git_agent_wt.worktrees import select

    repo = Repo(None, Reporter(), from_files=True)
    if kind == "refs":
        places = ("refs/heads", "refs/remotes", "refs/tags")
        return repo.git("for-each-ref", "--format=%(refname:short)", *places).lines
    if kind == "branches":
        from git_agent_wt.worktrees import borrowing

        return borrowing.known(repo)
    if kind == "trash":
        from git_agent_wt.trash import store

        return sorted({entry.stored.name for entry in store.load_all(repo)})
    if kind == "groups":
        return sorted({each.record.group for each in Worktree.load_all(repo) if each.record.group})
    return select.all_names(repo)
