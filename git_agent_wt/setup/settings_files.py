"""Settings in a checkout's files: the team's `.agentwt.gitconfig`, and other tools' set-up.

Those tools are Cursor, Conductor, Codex and gtr. Only `init` adopts them, and nothing in them runs.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from git_agent_wt.errors import AgentwtError
from git_agent_wt.git import config
from git_agent_wt.git.calls import Git
from git_agent_wt.git.config import Config
from git_agent_wt.setup.guesses import Guess
from git_agent_wt.state.repository import Repo
from git_agent_wt.system import stored
from git_agent_wt.wording import shell, some

_LARGEST = 1 << 20
NAME = ".agentwt.gitconfig"
# The settings that belong to a project, and not to a person or a machine.
SHARED = tuple(
    f"agentwt.{name}"
    for name in (
        *("deps", "include", "link", "sparse", "submodules", "disposable", "env"),
        *("setup", "teardown", "setupTimeout", "test", "testTimeout", "testFiles", "mergeStyle"),
    )
)
_GTR = ".gtrconfig"
_GTR_EXCLUSIONS = ("copy.exclude", "copy.excludedirs")
# The files of worktree tools whose settings are not read.
_UNREAD = (
    *(".config/wt.toml", ".wtp.yml", ".workmux.yaml"),
    *(".superset/config.json", "phantom.config.json"),
)
_CHANGES_THE_SHELL = re.compile(r"\s*((cd|export|source|\.) [^;&|]+|\w+=(\S*|\".*\"|'.*'))\s*")

_Settings = dict[str, Any]
"""A file's values, by their dotted keys. A reader takes out those that it takes over."""


class _Found(NamedTuple):
    """What one file asks for."""

    setup: Sequence[str] = ()
    teardown: Sequence[str] = ()
    include: Sequence[str] = ()


def _cursor(settings: _Settings, folder: Path) -> _Found:
    steps = settings.pop("setup-worktree-unix", None) or settings.pop("setup-worktree", None) or []
    if isinstance(steps, str):
        runner = "" if os.access(folder / steps, os.X_OK) else "bash "
        return _Found([f'{runner}"$AGENTWT_MAIN"/{shell(f".cursor/{steps}")}'])
    if any(map(_CHANGES_THE_SHELL.fullmatch, steps)):  # so they are meant to share one
        steps = [" &&\n".join(step.strip(" \n;") for step in steps if step.strip())]
    return _Found(_under("bash", *steps))


def _conductor(settings: _Settings, folder: Path) -> _Found:
    program = "zsh" if shutil.which("zsh") else "bash"
    return _Found(
        _under(program, settings.pop("scripts.setup", None)),
        _under(program, settings.pop("scripts.archive", None)),
    )


def _codex(settings: _Settings, folder: Path) -> _Found:
    def script(name: str) -> list[str]:
        for_this_system = settings.pop(f"{name}.{sys.platform}.script", None)
        return _under("bash", for_this_system or settings.pop(f"{name}.script", None))

    return _Found(script("setup"), script("cleanup"))


def _gtr(settings: _Settings, folder: Path) -> _Found:
    """Reads gtr's settings, but for those that `exclusions` reads. An installation is made anew, not copied."""
    folders = settings.pop("copy.includedirs", [])
    installations = [name for name in folders if re.search(r"node_modules|venv", name)]
    for name in installations:
        settings[f"copy.includedirs = {name}"] = name
    for key in _GTR_EXCLUSIONS:
        settings.pop(key, None)
    return _Found(
        _under("bash", *settings.pop("hooks.postcreate", ())),
        _under("bash", *settings.pop("hooks.preremove", ())),
        [f"/{pattern.removeprefix('./')}" for pattern in settings.pop("copy.include", ())]
        + [
            f"{name.removeprefix('./').rstrip('/')}/"
            for name in folders
            if name not in installations
        ],
    )


def exclusions(repo: Repo, top: Path) -> list[Guess]:
    """What gtr keeps out of worktrees, whichever file the other settings come from.

    It raises if that cannot be known.
    """
    in_file = _values_in(top / _GTR)
    found = []
    for key in _GTR_EXCLUSIONS:
        patterns = [*in_file.get(key, ()), *repo.config.values.get(f"gtr.{key}", ())]
        for pattern in filter(None, patterns):
            # Its `*` also matches a slash.
            pattern = re.sub(r"^\*(?=/)|(?<=/)\*(?!\*)", "**/*", pattern).removeprefix("./")
            found.append(Guess("agentwt.include", f"!{pattern}", f"gtr excludes it ({key})"))
    return found


def _under(program: str, *scripts: str | None) -> list[str]:
    """For each script that is not blank, the command that runs it in that shell."""
    return [shell(program, "-c", script.strip()) for script in scripts if script and script.strip()]


class _Tool(NamedTuple):
    name: str
    read: Callable[[_Settings, Path], _Found]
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
    _GTR: _Tool(
        "gtr",
        _gtr,
        {"REPO_ROOT": "AGENTWT_MAIN", "WORKTREE_PATH": "AGENTWT_PATH", "BRANCH": "AGENTWT_BRANCH"},
    ),
}


def of_other_tools(repo: Repo, top: Path) -> tuple[str | None, list[Guess]]:
    """The first file of another tool that asks for something, and our settings that do the same.

    One that cannot be read is only warned of: it may be of a form that we do not know.
    """
    for name, tool in _TOOLS.items():
        try:
            if (top / name).is_file() and (proposals := _read(repo, tool, top, name)):
                return name, proposals
        except AgentwtError as error:
            repo.reporter.tell("warning", f"{error.message}; its set-up is left out")
    return None, []


def name_those_not_read(repo: Repo, top: Path, source: str | None) -> None:
    """Says which files were passed over, because `source` came first or their form is unknown."""
    order = [NAME, *_TOOLS]
    later = order[order.index(source) + 1 :] if source else []
    for name in (*later, *_UNREAD):
        if (top / name).is_file():
            why = f"{source} comes first" if name in later else "init cannot read that tool's files"
            repo.reporter.tell("note", f"the set-up in {name} is not taken over: {why}")


def _read(repo: Repo, tool: _Tool, top: Path, name: str) -> list[Guess]:
    path = top / name
    try:
        settings = _settings_in(path)
        found = tool.read(settings, path.parent)
        proposals = list(_proposals(tool, found, f"from {tool.name}'s {name}"))
    except ValueError as error:
        raise _unreadable(path, error) from None
    except (TypeError, AttributeError, RecursionError):
        raise _unreadable(path, "its settings have an unexpected shape") from None
    if not stored.are_arguments(*(each.value for each in proposals)):
        raise _unreadable(path, "it holds a NUL, or a character that your locale lacks")
    if left := [key for key, value in settings.items() if value]:
        repo.reporter.tell("note", f"not taken over from {name}: {some(left, 20)}")
    return proposals


def _settings_in(path: Path) -> _Settings:
    if path.name == _GTR:
        return _git_config(path).values
    parse = json.loads if path.suffix == ".json" else tomllib.loads
    return dict(_flattened(parse(_text_of(path))))


def _flattened(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _proposals(tool: _Tool, found: _Found, why: str) -> Iterator[Guess]:
    exports = " ".join(f'{theirs}="${ours}"' for theirs, ours in tool.variables.items())
    for key, commands in (("agentwt.setup", found.setup), ("agentwt.teardown", found.teardown)):
        for command in commands:
            yield Guess(key, f"export {exports}; {command.strip()}", why)
    for pattern in found.include:
        yield Guess("agentwt.include", pattern, why)


def _text_of(path: Path) -> str:
    """The file's text, with plain line ends."""
    if path.stat().st_size > _LARGEST:
        raise _unreadable(path, "it is larger than 1 MiB")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise _unreadable(path, "it is not UTF-8") from None
    if "\0" in text:
        raise _unreadable(path, "it is not UTF-8")
    return text


def _values_in(path: Path) -> dict[str, list[str]]:
    """The settings in a file of git's syntax, if it is there."""
    return _git_config(path).values if path.is_file() else {}


def _git_config(path: Path) -> Config:
    """A file in git's config syntax, without what it would include."""
    reading = ("config", "--file", "-", "--no-includes", "--list", "-z")
    listed = Git.at(Path("/"))(*reading, input=_text_of(path).encode(), ok=None)
    if listed.status:
        reason = listed.stderr.strip().removeprefix("fatal: ").removesuffix(" in standard input")
        raise _unreadable(path, reason)
    return Config(listed.fields)


def _unreadable(path: Path, reason: object) -> AgentwtError:
    """The error for a file that cannot be used."""
    return AgentwtError("bad-config", f"{path} cannot be read: {reason}")


def read_team_file(repo: Repo, top: Path) -> Iterator[Guess]:
    """Each value of our settings in it. Any other key is ignored."""
    spellings = {key.lower(): key for key in config.settings()}
    for key, values in _git_config(top / NAME).values.items():
        if key not in spellings:
            repo.reporter.tell("note", f"{key} in {NAME} is none of our settings, and is ignored")
            continue
        for value in config.in_effect(spellings[key], values):
            yield Guess(spellings[key], value, f"from {NAME}")


def in_team_file(top: Path) -> dict[str, list[str]]:
    """The values of the settings in it that `--share` writes."""
    values = _values_in(top / NAME)
    return {key: config.in_effect(key, values.get(key.lower(), [])) for key in SHARED}


def write_team_file(repo: Repo, top: Path, settings: Mapping[str, Sequence[str]]) -> None:
    """Sets these keys in the team's settings file, and leaves the rest of it alone."""
    if (top / NAME).is_symlink():
        raise AgentwtError("bad-config", f"{top / NAME} is a link, so it was not written")
    for key, values in settings.items():
        repo.store_setting(key, values, top / NAME)
