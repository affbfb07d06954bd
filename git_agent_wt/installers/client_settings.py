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
Edit = Callable[[Settings, bool], None]
_NAME = "agentwt"
_SERVER = {"command": "git", "args": ["agentwt", "mcp"]}
_HOOK = {"type": "command", "command": "git agentwt hook claude-code"}
_TOML = f'[mcp_servers.{_NAME}]\ncommand = "git"\nargs = ["agentwt", "mcp"]\n'


def change(client: str, repo: Repo | None, installing: bool) -> list[Installed]:
    """Edits the client's settings in the caller's checkout, or with no repository the user's own."""
    project = (repo.caller or repo.home) if repo else None
    return [
        _change_file(client, path, edit, installing)
        for path, edit in _files(client, project).items()
    ]


def _files(client: str, project: Path | None) -> dict[Path, Edit | None]:
    """Each file with its JSON edit; None for Codex's TOML."""

    def folder(name: str, variable: str = "") -> Path:
        return project / name if project else Path(os.environ.get(variable) or Path.home() / name)

    if client == "claude-code":
        user = Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        servers = project / ".mcp.json" if project else user
        return {servers: _server, folder(".claude", "CLAUDE_CONFIG_DIR") / "settings.json": _hooks}
    if client == "codex":
        return {folder(".codex", "CODEX_HOME") / "config.toml": None}
    return {folder(f".{client}") / ("mcp.json" if client == "cursor" else "settings.json"): _server}


def _server(settings: Settings, installing: bool, key: str = "mcpServers") -> None:
    if installing:
        # An entry that the user has adjusted is theirs.
        settings.setdefault(key, {}).setdefault(_NAME, dict(_SERVER))
    elif (
        settings.get(key, {}).pop(_NAME, None) is not None
        and not settings[key]
        and len(settings) > 1
    ):
        del settings[key]


def _hooks(settings: Settings, installing: bool) -> None:
    for event in ("WorktreeCreate", "WorktreeRemove"):
        groups = settings.get("hooks", {}).get(event, [])
        present = [hook for group in groups for hook in group.get("hooks", [])]
        mine = [hook for hook in present if hook.get("command") == _HOOK["command"]]
        if installing and not mine:
            if event == "WorktreeCreate" and present:
                raise ValueError(
                    "it already has a WorktreeCreate hook, and two would each make a worktree"
                )
            settings.setdefault("hooks", {})[event] = [*groups, {"hooks": [_HOOK]}]
        elif mine and not installing:
            for group in groups:
                group["hooks"] = [hook for hook in group.get("hooks", []) if hook not in mine]
            settings["hooks"][event] = [group for group in groups if group["hooks"]]
            if not settings["hooks"][event]:
                del settings["hooks"][event]
            if not settings["hooks"]:
                del settings["hooks"]


def _change_file(client: str, path: Path, edit: Edit | None, installing: bool) -> Installed:
    real = path.resolve()  # a link into a dotfiles repository stays a link
    before = real.read_bytes() if real.exists() else b""
    try:
        text = before.decode("utf-8-sig").replace("\r\n", "\n")
        changed = _edit_json(text, edit, installing) if edit else _edit_toml(text, installing)
    except (ValueError, TypeError, AttributeError) as error:
        if not installing and _NAME.encode() not in before.replace(b"\0", b""):
            return Installed(client, "unchanged", path)
        reason = error if isinstance(error, ValueError) else "its settings have an unexpected shape"
        snippet = _edit_json("", edit, True) if edit else _TOML
        verb = "Add this to it" if installing else "Take this out of it"
        return Installed(
            client,
            "manual",
            path,
            f"it cannot be rewritten faithfully ({reason}). {verb}:\n{snippet.rstrip()}",
        )
    if changed == text:
        return Installed(client, "unchanged", path)
    if (
        "".join(changed.split()) in ("", "{}", '{"mcpServers":{}}')
        and not path.is_symlink()
        and not _is_tracked(path)
    ):
        path.unlink()
        files.remove_if_empty(path.parent)
    else:
        ended = changed.replace("\n", "\r\n" if b"\r\n" in before else "\n")
        # Half a surrogate pair goes back to the escape that it came from.
        encoded = ended.encode(errors="backslashreplace")
        mode = stat.S_IMODE(real.stat().st_mode) if real.exists() else None
        files.write_atomically(
            real, codecs.BOM_UTF8 * before.startswith(codecs.BOM_UTF8) + encoded, mode, durable=True
        )
    return Installed(client, "installed" if installing else "removed", path)


def _is_tracked(path: Path) -> bool:
    return bool(Git.at(path.parent)("ls-files", "--", path.name, ok=None).raw)


def _edit_json(text: str, edit: Edit, installing: bool) -> str:
    try:
        settings = json.loads(
            text.strip() and text or "{}", object_pairs_hook=_unique, parse_float=_exact
        )
    except json.JSONDecodeError as error:
        raise ValueError(f"line {error.lineno} is not plain JSON: a comment, perhaps") from None
    edited = copy.deepcopy(settings)
    edit(edited, installing)
    if edited == settings:
        return text
    indent = re.search(r'^([ \t]+)"', text, re.MULTILINE)
    written = json.dumps(edited, indent=indent[1] if indent else 2, ensure_ascii=text.isascii())
    return written + "\n" * (not text.strip() or text.endswith("\n"))


def _unique(pairs: list[tuple[str, Any]]) -> Settings:
    if len(dict(pairs)) != len(pairs):
        raise ValueError("it gives a key twice")
    return dict(pairs)


def _exact(number: str) -> float:
    if Decimal(repr(float(number))) != Decimal(number):
        raise ValueError(f"the number {number} would be rounded")
    return float(number)


def _edit_toml(text: str, installing: bool) -> str:
    """As text, which keeps comments and layout. Parsing the result shows that nothing else changed."""
    settings = tomllib.loads(text)
    wanted = copy.deepcopy(settings)
    _server(wanted, installing, "mcp_servers")
    if wanted == settings:
        return text
    if installing:
        changed = text + "\n" * bool(text) + _TOML
    else:
        changed = re.sub(rf"(?m)\n?^\[mcp_servers\.{_NAME}[].].*\n(?:[^[#\n].*\n?)*", "", text)
    if {"mcp_servers": {}, **tomllib.loads(changed)} != {"mcp_servers": {}, **wanted}:
        raise ValueError("its servers are laid out in an unusual way")
    return changed
