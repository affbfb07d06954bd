"""`install CLIENT`: registers our server and hooks in an agent client's configuration.

A file is rewritten only if everything else in it survives; otherwise it is left alone.
"""

from __future__ import annotations

import codecs
import copy
import json
import os
import re
import stat
import tomllib
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

from git_agent_wt.installers.result import Installed
from git_agent_wt.repo import files
from git_agent_wt.repo.git import Git
from git_agent_wt.repo.repository import Repo

Settings = dict[str, Any]
Edit = Callable[[str, bool], str]
"""Gives a file's text with our part put in (True) or taken out (False)."""
_EVENTS = ("WorktreeCreate", "WorktreeRemove")
_NAME = "agentwt"
_SERVER = {"command": "git", "args": ["agentwt", "mcp"]}
_HOOK = {"type": "command", "command": "git agentwt hook claude-code"}
_TOML = f'[mcp_servers.{_NAME}]\ncommand = "git"\nargs = ["agentwt", "mcp"]\n'
# Our table and those below it, each up to the next header, comment or blank line.
_TOML_TABLES = rf"(?m)\n?^\[mcp_servers\.{_NAME}[].].*\n(?:[^[#\n].*\n?)*"


def change(client: str, repo: Repo | None, installing: bool) -> list[Installed]:
    """Edits the client's settings in the caller's checkout, or without one the user's own."""
    project = (repo.caller or repo.home) if repo else None
    return [
        _change_file(client, path, edit, installing)
        for path, edit in _files(client, project).items()
    ]


def _files(client: str, project: Path | None) -> dict[Path, Edit]:
    """The client's files, each with the edit that it needs."""

    def folder(name: str, variable: str = "") -> Path:
        if project:
            return project / name
        return Path(os.environ.get(variable) or Path.home() / name)

    if client == "claude-code":
        user = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        servers = project / ".mcp.json" if project else user
        hooks = folder(".claude", "CLAUDE_CONFIG_DIR") / "settings.json"
        return {servers: _edit_json_server, hooks: _edit_json_hooks}
    if client == "codex":
        return {folder(".codex", "CODEX_HOME") / "config.toml": _edit_toml}
    name = "mcp.json" if client == "cursor" else "settings.json"
    return {folder(f".{client}") / name: _edit_json_server}


def _edit_json_server(text: str, installing: bool) -> str:
    return _edit_json(text, _add_server if installing else _remove_server)


def _edit_json_hooks(text: str, installing: bool) -> str:
    return _edit_json(text, _add_hooks if installing else _remove_hooks)


def _add_server(settings: Settings, key: str = "mcpServers") -> None:
    # An entry that the user has adjusted is theirs.
    settings.setdefault(key, {}).setdefault(_NAME, dict(_SERVER))


def _remove_server(settings: Settings, key: str = "mcpServers") -> None:
    if settings.get(key, {}).pop(_NAME, None) is None:
        return
    if not settings[key] and len(settings) > 1:
        del settings[key]


def _add_hooks(settings: Settings) -> None:
    for event in _EVENTS:
        groups = settings.get("hooks", {}).get(event, [])
        if _our_hooks(groups):
            continue
        if event == "WorktreeCreate" and any(group.get("hooks") for group in groups):
            reason = "it already has a WorktreeCreate hook, and two would each make a worktree"
            raise ValueError(reason)
        settings.setdefault("hooks", {})[event] = [*groups, {"hooks": [_HOOK]}]


def _remove_hooks(settings: Settings) -> None:
    """Also removes each container that this leaves empty."""
    for event in _EVENTS:
        groups = settings.get("hooks", {}).get(event, [])
        if not (ours := _our_hooks(groups)):
            continue
        for group in groups:
            group["hooks"] = [hook for hook in group.get("hooks", []) if hook not in ours]
        settings["hooks"][event] = [group for group in groups if group["hooks"]]
        if not settings["hooks"][event]:
            del settings["hooks"][event]
        if not settings["hooks"]:
            del settings["hooks"]


def _our_hooks(groups: list[Settings]) -> list[Settings]:
    hooks = [hook for group in groups for hook in group.get("hooks", [])]
    return [hook for hook in hooks if hook.get("command") == _HOOK["command"]]


def _change_file(client: str, path: Path, edit: Edit, installing: bool) -> Installed:
    real = path.resolve()  # a link into a dotfiles repository stays a link
    before = real.read_bytes() if real.exists() else b""
    try:
        text = before.decode("utf-8-sig").replace("\r\n", "\n")
        changed = edit(text, installing)
    except (ValueError, TypeError, AttributeError) as error:
        mentions_us = _NAME.encode() in before.replace(b"\0", b"")  # in UTF-16 too
        if installing or mentions_us:
            return Installed(client, "manual", path, _instructions(error, edit, installing))
        return Installed(client, "unchanged", path)
    if changed == text:
        return Installed(client, "unchanged", path)
    if _can_be_deleted(path, changed):
        path.unlink()
        files.remove_if_empty(path.parent)
    else:
        _rewrite(real, changed, before)
    return Installed(client, "installed" if installing else "removed", path)


def _instructions(error: Exception, edit: Edit, installing: bool) -> str:
    """What to tell a user who must edit the file by hand."""
    reason = error if isinstance(error, ValueError) else "its settings have an unexpected shape"
    request = "Add this to it" if installing else "Take this out of it"
    our_part = edit("", True).rstrip()
    return f"it cannot be rewritten faithfully ({reason}). {request}:\n{our_part}"


def _can_be_deleted(path: Path, text: str) -> bool:
    is_empty = "".join(text.split()) in ("", "{}", '{"mcpServers":{}}')
    return is_empty and not path.is_symlink() and not _is_tracked(path)


def _rewrite(path: Path, text: str, before: bytes) -> None:
    """Writes the text with the line ends, byte order mark and mode that the file had."""
    if b"\r\n" in before:
        text = text.replace("\n", "\r\n")
    # Half a surrogate pair goes back to the escape that it came from.
    data = text.encode(errors="backslashreplace")
    if before.startswith(codecs.BOM_UTF8):
        data = codecs.BOM_UTF8 + data
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else None
    files.write_atomically(path, data, mode, durable=True)


def _is_tracked(path: Path) -> bool:
    return bool(Git.at(path.parent)("ls-files", "--", path.name, ok=None).raw)


def _edit_json(text: str, modify: Callable[[Settings], None]) -> str:
    """Keeps the text's indent, its escaping and its last line end."""
    is_blank = not text.strip()
    source = "{}" if is_blank else text
    try:
        settings = json.loads(source, object_pairs_hook=_unique, parse_float=_exact)
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not plain JSON: a comment, perhaps") from None
    edited = copy.deepcopy(settings)
    modify(edited)
    if edited == settings:
        return text
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    written = json.dumps(edited, indent=indent[1] if indent else 2, ensure_ascii=text.isascii())
    if is_blank or text.endswith("\n"):
        written += "\n"
    return written


def _unique(pairs: list[tuple[str, Any]]) -> Settings:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("it gives a key twice")
    return dict(pairs)


def _exact(number: str) -> float:
    if Decimal(repr(float(number))) != Decimal(number):
        raise ValueError(f"the number {number} would be rounded")
    return float(number)


def _edit_toml(text: str, installing: bool) -> str:
    """Edits it as text, which keeps comments and layout, and checks that nothing else changed."""
    settings = tomllib.loads(text)
    wanted = copy.deepcopy(settings)
    if installing:
        _add_server(wanted, "mcp_servers")
        changed = f"{text}\n{_TOML}" if text else _TOML
    else:
        _remove_server(wanted, "mcp_servers")
        changed = re.sub(_TOML_TABLES, "", text)
    if wanted == settings:
        return text
    if {"mcp_servers": {}, **tomllib.loads(changed)} != {"mcp_servers": {}, **wanted}:
        raise ValueError("its servers are laid out in an unusual way")
    return changed
