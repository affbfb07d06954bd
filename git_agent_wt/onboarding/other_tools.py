"""Set-up that a project has already written for Cursor, Conductor, Codex or gtr."""

from __future__ import annotations

import json
import os
import shutil
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.onboarding import config_files
from git_agent_wt.onboarding.proposal import Proposal
from git_agent_wt.repo import stored
from git_agent_wt.repo.repository import Repo
from git_agent_wt.wording import shell


class _Found(NamedTuple):
    """What one file asks for."""

    setup: Sequence[str] = ()
    teardown: Sequence[str] = ()
    include: Sequence[str] = ()


def _cursor(path: Path) -> _Found:
    settings = json.loads(config_files.text_of(path))
    setup = settings.get("setup-worktree-unix") or settings.get("setup-worktree") or []
    if not isinstance(setup, str):
        return _Found(setup)
    runner = "" if os.access(path.parent / setup, os.X_OK) else "bash "
    return _Found([f'{runner}"$AGENTWT_MAIN"/{shell(f".cursor/{setup}")}'])


def _conductor(path: Path) -> _Found:
    parse = json.loads if path.suffix == ".json" else tomllib.loads
    scripts = parse(config_files.text_of(path)).get("scripts", {})
    program = "zsh" if shutil.which("zsh") else "bash"
    return _Found(_under(program, scripts.get("setup")), _under(program, scripts.get("archive")))


def _codex(path: Path) -> _Found:
    settings = tomllib.loads(config_files.text_of(path))

    def script(name: str) -> Any:
        table = settings.get(name, {})
        return table.get(sys.platform, {}).get("script") or table.get("script")

    return _Found(_under("bash", script("setup")), _under("bash", script("cleanup")))


def _gtr(path: Path) -> _Found:
    values = config_files.git_config(path).values
    return _Found(
        _under("bash", *values.get("hooks.postcreate", ())),
        _under("bash", *values.get("hooks.preremove", ())),
        [f"/{pattern.removeprefix('./')}" for pattern in values.get("copy.include", ())],
    )


def _under(program: str, *scripts: str | None) -> list[str]:
    """For each script that is not blank, the command that runs it in that shell."""
    return [shell(program, "-c", script.strip()) for script in scripts if script and script.strip()]


class _Tool(NamedTuple):
    name: str
    read: Callable[[Path], _Found]
    variables: dict[str, str]
    """The variables that its scripts expect, each with ours of the same meaning."""


_CONDUCTOR = _Tool(
    "Conductor",
    _conductor,
    {
        "CONDUCTOR_ROOT_PATH": "AGENTWT_MAIN",
        "CONDUCTOR_WORKSPACE_PATH": "AGENTWT_PATH",
        "CONDUCTOR_WORKSPACE_NAME": "AGENTWT_NAME",
        "CONDUCTOR_PORT": "AGENTWT_PORT",
    },
)
_TOOLS = {
    ".cursor/worktrees.json": _Tool("Cursor", _cursor, {"ROOT_WORKTREE_PATH": "AGENTWT_MAIN"}),
    ".conductor/settings.toml": _CONDUCTOR,
    "conductor.json": _CONDUCTOR,
    ".codex/environments/environment.toml": _Tool(
        "Codex",
        _codex,
        {"CODEX_SOURCE_TREE_PATH": "AGENTWT_MAIN", "CODEX_WORKTREE_PATH": "AGENTWT_PATH"},
    ),
    ".gtrconfig": _Tool(
        "gtr",
        _gtr,
        {"REPO_ROOT": "AGENTWT_MAIN", "WORKTREE_PATH": "AGENTWT_PATH", "BRANCH": "AGENTWT_BRANCH"},
    ),
}


def first(repo: Repo, top: Path) -> tuple[str | None, list[Proposal]]:
    """The first of their files that asks for something, and the settings that do the same.

    One that cannot be read is only warned of: it may be of a form that we do not know.
    """
    for name, tool in _TOOLS.items():
        try:
            if (top / name).is_file() and (proposals := _read(tool, top, name)):
                return name, proposals
        except AgentwtError as error:
            repo.reporter.tell("warning", f"{error.message}; its set-up is left out")
    return None, []


def _read(tool: _Tool, top: Path, name: str) -> list[Proposal]:
    path = top / name
    try:
        proposals = list(_proposals(tool, tool.read(path), f"from {tool.name}'s {name}"))
    except ValueError as error:
        raise config_files.unreadable(path, error) from None
    except (TypeError, AttributeError, RecursionError):
        raise config_files.unreadable(path, "its settings have an unexpected shape") from None
    if not stored.are_arguments(*(each.value for each in proposals)):
        raise config_files.unreadable(path, "it holds a NUL, or a character that your locale lacks")
    return proposals


def _proposals(tool: _Tool, found: _Found, why: str) -> Iterator[Proposal]:
    exports = " ".join(f'{theirs}="${ours}"' for theirs, ours in tool.variables.items())
    for key, commands in (("agentwt.setup", found.setup), ("agentwt.teardown", found.teardown)):
        for command in commands:
            yield Proposal(key, f"export {exports}; {command.strip()}", why)
    for pattern in found.include:
        yield Proposal("agentwt.include", pattern, why)
